"""The commands with which any user's cards read the results. Prompts are for admins."""

from functools import partial

from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.analytics.profit import ATTRIBUTION
from ..engine.analytics.trades import TRADE_TOTALS
from ..engine.analytics.views import LEADERBOARD
from ..engine.model.json import Json
from ..engine.model.time import DAY
from ..runtime import Runtime
from ..services.reading import (
    DIARY_FIELDS,
    TRADE_FIELDS,
    async_diary_page,
    async_folded_page,
    trade_filter,
    trader_id,
)
from .command import Command
from .curves import async_curves

MAX_DAYS = 36_500

_DIARY = {str(key): validator for key, validator in DIARY_FIELDS.items()}
# A message has an `id` of its own, and prompts come one row at a time.
_FILTERS = {
    probatio.Optional(name): _DIARY[name] for name in _DIARY if name not in ("id", "prompts")
}
_DAYS = {probatio.Optional("days"): probatio.All(int, probatio.Range(1, MAX_DAYS))}
_TRADER = {probatio.Required("trader"): cv.string}


async def _curves(runtime: Runtime, message: Json) -> Json:
    return await async_curves(runtime, message.get("days"), record=message.get("record", False))


async def _leaderboard(runtime: Runtime, message: Json) -> Json:
    opened = trader_id(runtime, message["trader"]) if "trader" in message else None
    traders, days = runtime.coordinator.data.portfolio.everyone, message.get("days", MAX_DAYS)
    board = await runtime.analytics.leaderboards.over(traders, days, opened)
    return dict(LEADERBOARD.encode(board))


async def _profit(runtime: Runtime, message: Json) -> Json:
    start = runtime.portfolio.clock.now() - message["days"] * DAY if "days" in message else 0
    trader = trader_id(runtime, message["trader"])
    return dict(ATTRIBUTION.encode(await runtime.analytics.profits.attribution(trader, start)))


async def _diary(runtime: Runtime, message: Json) -> Json:
    filters = {name: message[name] for name in map(str, _FILTERS) if name in message}
    read = async_folded_page if message.get("fold") else async_diary_page
    page = await read(runtime, filters)
    for row in page["rows"]:
        # It can be large, and only an opened row shows it.
        del row["detail"]
    return page


async def _row(runtime: Runtime, message: Json, *, prompts: bool = False) -> Json:
    request = {"id": message["row_id"], "prompts": prompts}
    page = await async_diary_page(runtime, request)
    return {"row": next(iter(page["rows"]), None)}


async def _trades(runtime: Runtime, message: Json) -> Json:
    wanted, trades = trade_filter(runtime, message), runtime.analytics.trades
    page = await trades.page(wanted)
    return page | {"totals": TRADE_TOTALS.encode(await trades.totals(wanted.trader))}


async def _trade_chart(runtime: Runtime, message: Json) -> Json:
    return await runtime.analytics.trades.chart(message["trade_id"])


async def _scorecard(runtime: Runtime, message: Json) -> Json:
    card = await runtime.analytics.scorecards.of(trader_id(runtime, message["trader"]))
    return card.as_json()


_open = partial(Command, for_anyone=True)
COMMANDS = (
    _open("curves", _curves, {**_DAYS, probatio.Optional("record"): bool}),
    _open("leaderboard", _leaderboard, {**_DAYS, probatio.Optional("trader"): cv.string}),
    _open("diary", _diary, {**_FILTERS, probatio.Optional("fold"): bool}),
    _open(
        "row",
        _row,
        {probatio.Required("row_id"): _DIARY["id"]},
        for_admins=partial(_row, prompts=True),
    ),
    _open("scorecard", _scorecard, _TRADER),
    _open("profit", _profit, {**_TRADER, **_DAYS}),
    _open("trades", _trades, TRADE_FIELDS),
    _open("trade_chart", _trade_chart, {probatio.Required("trade_id"): _DIARY["id"]}),
)
