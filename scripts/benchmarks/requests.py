"""What the cards and the read actions ask for, and a stopwatch for any request."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from time import perf_counter
from typing import Any, NamedTuple

from aiohttp import ClientWebSocketResponse
import orjson

from scripts.hass.client import ApiError, Client, Json

LONG_AGO = "2001-01-01T00:00:00Z"


class Timed(NamedTuple):
    """How long a reply took to come, and its size."""

    seconds: float
    size: int
    result: Any


class Browser:
    """One websocket that stays open, as a browser's does."""

    def __init__(self, socket: ClientWebSocketResponse) -> None:
        self._socket = socket
        self._ids = count(2)

    async def ask(self, message: Json) -> Timed:
        """Send a message, and wait for its result or, if it subscribes, its first event."""
        number, started = next(self._ids), perf_counter()
        wanted = "event" if message["type"].endswith("subscribe") else "result"
        await self._socket.send_json({**message, "id": number})
        while True:
            text = await self._socket.receive_str()
            seconds, reply = perf_counter() - started, orjson.loads(text)
            if reply.get("error"):
                raise ApiError(f"{message}: {reply['error']}")
            if (reply["id"], reply["type"]) == (number, wanted):
                return Timed(seconds, len(text.encode()), reply[wanted])


@asynccontextmanager
async def browser_of(api: Client) -> AsyncIterator[Browser]:
    """Sign in over a websocket."""
    async with api.socket("get_config", {}) as (socket, _):
        yield Browser(socket)


def action(name: str, /, **data: Any) -> Json:
    """Return the message that calls one of Magpie's actions."""
    call = {"domain": "magpie", "service": name, "service_data": data}
    return {"type": "call_service", "return_response": True, **call}


def command(name: str, /, **fields: Any) -> Json:
    """Return the message of one of Magpie's websocket commands."""
    return {"type": f"magpie/{name}", **fields}


async def card_requests(browser: Browser) -> dict[str, Json]:
    """Return all that the cards may ask, each at its largest."""
    trade = action("get_diary", trader="brain", outcome="traded", limit=1)
    row = (await browser.ask(trade)).result["response"]["rows"][0]
    closed = (await browser.ask(action("get_trades", limit=1))).result["response"]["trades"][0]
    return {
        "trades": command("trades", limit=50),
        "trades, none fits": command("trades", origin="liquidation"),
        "trade chart": command("trade_chart", trade_id=closed["id"]),
        "experiments": command("experiments"),
        "portfolios": command("portfolios"),
        "subscribe": command("subscribe"),
        **{f"curves {days} d": command("curves", days=days) for days in (7, 30, 365)},
        "curves": command("curves"),
        **{f"leaderboard {n} d": command("leaderboard", days=n, trader="brain") for n in (7, 365)},
        "leaderboard": command("leaderboard"),
        "folded diary": command("diary", trader="brain", limit=50, fold=True),
        "diary": command("diary", limit=50),
        "diary of a trader": command("diary", trader="brain", limit=50),
        "diary of a rare sleeve": command("diary", sleeve="vault", limit=50),
        "diary of a rare outcome": command("diary", outcome="unfilled", limit=50),
        "diary, all filters": command("diary", trader="brain", sleeve="swing", outcome="failed"),
        "row": command("row", row_id=row["id"]),
        "scorecard": command("scorecard", trader="brain"),
        **{f"profit {days} d": command("profit", trader="brain", days=days) for days in (7, 365)},
        **{f"profit of {name}": command("profit", trader=name) for name in ("brain", "hodler")},
        "audition choices": command("audition/choices"),
        "audition runs": command("audition/runs"),
        "backtest choices": command("backtest/choices"),
        "backtest runs": command("backtest/runs"),
    }


READ_ACTIONS = {
    "get_state": action("get_state"),
    "get_diary": action("get_diary"),
    "get_diary, largest page": action("get_diary", limit=200),
    "get_diary, page of trades": action("get_diary", outcome="traded", limit=200),
    "get_diary with prompts": action("get_diary", prompts=True),
    "get_diary, unknown pair": action("get_diary", pair="DOGE"),
    "get_diary, unknown sleeve": action("get_diary", sleeve="gone"),
    "get_diary, unknown experiment": action("get_diary", experiment="gone"),
    "get_diary, long ago": action("get_diary", end=LONG_AGO),
    "get_diary, far ahead": action("get_diary", start="2100-01-01T00:00:00Z"),
    "get_diary, nothing fits": action("get_diary", sleeve="swing", outcome="held", pair="BTC"),
    "get_trades, largest page": action("get_trades", limit=200),
    "get_scorecard": action("get_scorecard"),
    "get_profit": action("get_profit"),
    "get_probes": action("get_probes"),
}
