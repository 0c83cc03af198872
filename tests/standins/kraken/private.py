"""The door to the private endpoints, where keys are checked and faults strike."""

import asyncio
from contextlib import suppress
import re
from typing import NamedTuple
from urllib.parse import parse_qsl

from aiohttp import web

from .faults import Fault, Faults
from .keys import Keys
from .reading import Reading
from .replies import Refused, answer, bad_gateway, refuse
from .trading import Trading


class Call(NamedTuple):
    time: float
    name: str
    params: dict


class PrivateSide:
    """With `down` set, every call gets a 502. `refusals` lists the error strings given out."""

    def __init__(self, matching):
        self.matching, self.now = matching, matching.now
        self.keys = Keys(matching.now, matching.quirks)
        self.faults = Faults()
        self.trading, self.reading = Trading(matching), Reading(matching)
        self.down = False
        self.calls = []
        self.refusals = []
        self.routes = [web.post("/0/private/{name}", self._handle)]
        self._late = []

    def catch_up(self):
        """Let the requests that were held up arrive, and orders expire."""
        while self._late and self._late[0][0] <= self.now():
            with suppress(Refused):
                self._run(*self._late.pop(0)[1:])
        self.matching.catch_up()

    async def _handle(self, request):
        name, body = request.match_info["name"], await request.text()
        params = dict(parse_qsl(body))
        self.calls.append(Call(self.now(), name, params))
        self.catch_up()
        fault = Fault.ERROR_BEFORE if self.down else self.faults.strike(name)
        if isinstance(fault, str):
            return refuse(fault)
        if fault in (Fault.DROP_REQUEST, Fault.ERROR_BEFORE):
            return await self._spoil(request, fault, None)

        def work():
            try:
                key = self.keys.admit(name, request.headers, body, params.get("nonce", ""))
                if fault is Fault.LATE_REQUEST:
                    return self._late.append((self.now() + self.faults.delay, name, params, key))
                if fault is Fault.FILL_FIRST:
                    self.matching.fill(self.trading.named(params))
                return self._run(name, params, key)
            except Refused as refusal:
                self.refusals.append(str(refusal))
                raise

        return await self._spoil(request, fault, answer(work))

    def _run(self, name, params, key):
        side = self.trading if name.endswith("Order") else self.reading
        return getattr(side, re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower())(params, key)

    async def _spoil(self, request, fault, reply):
        match fault:
            case Fault.DROP_REQUEST | Fault.DROP_REPLY | Fault.LATE_REQUEST:
                if request.transport:
                    request.transport.abort()
                return web.Response()
            case Fault.ERROR_BEFORE | Fault.ERROR_AFTER:
                return bad_gateway()
            case Fault.BUSY_AFTER:
                return refuse("EService:Busy")
            case Fault.GARBLED_REPLY:
                return web.Response(body=reply.body[:20], content_type="application/json")
            case Fault.NO_REPLY:
                await asyncio.Event().wait()
        return reply
