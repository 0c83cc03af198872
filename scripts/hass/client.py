"""One signed-in user of a running Home Assistant."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import ClientSession, ClientWebSocketResponse

USERNAME = PASSWORD = "demo"  # noqa: S105 - for an instance that listens on loopback alone

type Json = dict[str, Any]


class ApiError(Exception):
    """Home Assistant refused a request."""


async def eventually[T](check: Callable[[], Awaitable[T | None]], seconds: float = 60) -> T:
    """Return the first result of `check` that is true."""
    async with asyncio.timeout(seconds):
        while not (result := await check()):  # noqa: ASYNC110 - another process has no event
            await asyncio.sleep(0.1)
    return result


class Client:
    """Speaks the REST and websocket APIs."""

    def __init__(self, session: ClientSession, url: str) -> None:
        self.session = session
        self.url = url
        self.client_id = f"{url}/"
        self.tokens: Json = {}

    async def rest(self, method: str, path: str, **options: Any) -> Any:
        """Send a request, and return its JSON."""
        token = self.tokens.get("access_token")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = self.session.request(method, self.url + path, headers=headers, **options)
        async with request as response:
            if not response.ok:
                raise ApiError(f"{path}: {response.status} {await response.text()}")
            return await response.json()

    async def sign_in(self, username: str = USERNAME, password: str = PASSWORD) -> None:
        """Log in, creating the owner if Home Assistant has none. It lasts 30 minutes."""
        account = {"client_id": self.client_id, "username": username, "password": password}
        async with self.session.get(f"{self.url}/api/onboarding") as response:
            new = response.ok and {"step": "user", "done": False} in await response.json()
        if new:
            owner = {**account, "name": "Demo", "language": "en"}
            code = (await self.rest("POST", "/api/onboarding/users", json=owner))["auth_code"]
        else:
            start = {"client_id": self.client_id, "redirect_uri": self.client_id}
            start_flow = {**start, "handler": ["homeassistant", None]}
            code = (await self.flow("/auth/login_flow", start_flow, account))["result"]
        grant = {"client_id": self.client_id, "grant_type": "authorization_code", "code": code}
        self.tokens = await self.rest("POST", "/auth/token", data=grant)

    async def ordinary_user(self, name: str = "guest") -> Client:
        """Create a user who is not an admin, and return a client signed in as that user."""
        created = await self.command("config/auth/create", name=name, group_ids=["system-users"])
        login = {"user_id": created["user"]["id"], "username": name, "password": PASSWORD}
        await self.command("config/auth_provider/homeassistant/create", **login)
        client = Client(self.session, self.url)
        await client.sign_in(name)
        return client

    async def flow(self, path: str, start: Json, *answers: Json) -> Json:
        """Start a flow, answer its steps in turn, and return where it ends up."""
        step: Json = await self.rest("POST", path, json=start)
        for answer in answers:
            step = await self.rest("POST", f"{path}/{step['flow_id']}", json=answer)
            if step.get("errors"):
                raise ApiError(f"{step['errors']} {step.get('description_placeholders')}")
        return step

    async def add_portfolio(self, venue: str, *answers: Json) -> str:
        """Set up a portfolio, and return its entry id."""
        start, menu = {"handler": "magpie"}, {"next_step_id": venue}
        done = await self.flow("/api/config/config_entries/flow", start, menu, *answers)
        if done["type"] != "create_entry":
            raise ApiError(f"The flow stopped at {done.get('step_id') or done}")
        return str(done["result"]["entry_id"])

    async def state(self, entity_id: str) -> Json | None:
        """Return an entity's state, if it exists."""
        states = await self.rest("GET", "/api/states")
        return next((state for state in states if state["entity_id"] == entity_id), None)

    async def until_state(self, entity_id: str, *values: str, seconds: float = 60) -> Json:
        """Wait until an entity has one of the values, or with none given, any known one."""

        async def check() -> Json | None:
            state = await self.state(entity_id)
            value = state["state"] if state else "unknown"
            reached = value in values if values else value not in ("unknown", "unavailable")
            return state if reached else None

        return await eventually(check, seconds)

    async def action(self, name: str, /, **data: Any) -> Any:
        """Call `domain.action`, and return its response if it is one of Magpie's."""
        domain, service = name.split(".")
        call = {"domain": domain, "service": service, "service_data": data}
        result = await self.command("call_service", return_response=domain == "magpie", **call)
        return result.get("response")

    async def command(self, kind: str, /, **fields: Any) -> Any:
        """Send one websocket command, and return its result."""
        async with self.socket(kind, fields) as (_, result):
            return result

    @asynccontextmanager
    async def subscribe(self, kind: str, /, **fields: Any) -> AsyncIterator[AsyncIterator[Any]]:
        """Open a websocket subscription, and give its events."""
        async with self.socket(kind, fields) as (socket, _):
            yield (message.json()["event"] async for message in socket)

    @asynccontextmanager
    async def socket(
        self, kind: str, fields: Json
    ) -> AsyncIterator[tuple[ClientWebSocketResponse, Any]]:
        """Send one websocket command, and give the open socket with the result."""
        async with self.session.ws_connect(f"{self.url}/api/websocket", max_msg_size=0) as socket:
            await socket.receive_json()
            await socket.send_json({"type": "auth", "access_token": self.tokens["access_token"]})
            await socket.receive_json()
            await socket.send_json({**fields, "id": 1, "type": kind})
            reply = await socket.receive_json()
            if not reply["success"]:
                raise ApiError(reply["error"])
            yield socket, reply["result"]
