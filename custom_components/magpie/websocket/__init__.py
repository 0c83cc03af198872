"""The websocket commands behind the cards. Any user may read; prompts are for admins."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from homeassistant.components import websocket_api
from homeassistant.components.websocket_api import ActiveConnection
from homeassistant.const import ATTR_CONFIG_ENTRY_ID
from homeassistant.core import HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError, Unauthorized
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.service import async_get_config_entry
import probatio

from ..const import DOMAIN
from ..engine.analytics.profit import ATTRIBUTION
from ..engine.analytics.trades import TRADE_TOTALS
from ..engine.analytics.views import LEADERBOARD
from ..engine.model.json import Json
from ..engine.model.time import DAY
from ..helpers import user_errors
from ..runtime import Runtime
from ..services.reading import (
    DIARY_FIELDS,
    TRADE_FIELDS,
    async_diary_page,
    async_folded_page,
    trade_filter,
    trader_id,
)
from .auditions import AUDITION_COMMANDS
from .backtests import BACKTEST_COMMANDS, require_admin
from .curves import async_curves
from .files import FILE_COMMANDS
from .subscription import Subscription

type Reader = Callable[[Runtime, ActiveConnection, Json], Awaitable[Json]]

MAX_DAYS = 36_500

_ENTRY: dict[Any, Any] = {probatio.Optional(ATTR_CONFIG_ENTRY_ID): cv.string}
_DIARY = {str(key): validator for key, validator in DIARY_FIELDS.items()}
# A message has an `id` of its own, and prompts come one row at a time.
_FILTERS = [name for name in _DIARY if name not in ("id", "prompts")]


@callback
def async_set_up_websocket(hass: HomeAssistant) -> None:
    """Register every command, whether or not a portfolio is loaded."""
    websocket_api.async_register_command(hass, _portfolios)
    websocket_api.async_register_command(hass, _subscribe)
    period = {probatio.Optional("days"): probatio.All(int, probatio.Range(1, MAX_DAYS))}
    _register(hass, "curves", _curves, {**period, probatio.Optional("record"): bool})
    _register(hass, "leaderboard", _leaderboard, {**period, probatio.Optional("trader"): cv.string})
    filters = {probatio.Optional(name): _DIARY[name] for name in _FILTERS}
    _register(hass, "diary", _diary, {**filters, probatio.Optional("fold"): bool})
    _register(hass, "row", _row, {probatio.Required("row_id"): _DIARY["id"]})
    _register(hass, "scorecard", _scorecard, {probatio.Required("trader"): cv.string})
    _register(
        hass,
        "profit",
        _profit,
        {probatio.Required("trader"): cv.string, **period},
    )
    _register(hass, "rank", _rank, {})
    _register(hass, "trades", _trades, TRADE_FIELDS)
    _register(hass, "trade_chart", _trade_chart, {probatio.Required("trade_id"): _DIARY["id"]})
    for command in (*AUDITION_COMMANDS, *BACKTEST_COMMANDS, *FILE_COMMANDS):
        _register(hass, *command)


def _register(hass: HomeAssistant, name: str, read: Reader, fields: Mapping[Any, Any]) -> None:
    @websocket_api.websocket_command({"type": f"{DOMAIN}/{name}", **_ENTRY, **fields})
    @websocket_api.async_response
    async def handle(hass: HomeAssistant, connection: ActiveConnection, message: Json) -> None:
        try:
            entry = async_get_config_entry(hass, DOMAIN, message.get(ATTR_CONFIG_ENTRY_ID))
            with user_errors():
                result = await read(entry.runtime_data, connection, message)
        except Unauthorized:
            raise
        except HomeAssistantError as error:
            # The card shows it. A mistyped date, or a read that met a reload, is not for the log.
            connection.send_error(
                message["id"],
                websocket_api.ERR_HOME_ASSISTANT_ERROR,
                str(error),
                error.translation_key,
                error.translation_domain,
                error.translation_placeholders,
            )
        else:
            connection.send_result(message["id"], result)

    websocket_api.async_register_command(hass, handle)


@websocket_api.websocket_command({"type": f"{DOMAIN}/portfolios"})
@callback
def _portfolios(hass: HomeAssistant, connection: ActiveConnection, message: Json) -> None:
    entries = hass.config_entries.async_entries(DOMAIN, include_disabled=False)
    found = [{ATTR_CONFIG_ENTRY_ID: entry.entry_id, "name": entry.title} for entry in entries]
    connection.send_result(message["id"], {"portfolios": found})


@websocket_api.websocket_command({"type": f"{DOMAIN}/subscribe", **_ENTRY})
@callback
def _subscribe(hass: HomeAssistant, connection: ActiveConnection, message: Json) -> None:
    subscription = Subscription(
        hass,
        message.get(ATTR_CONFIG_ENTRY_ID),
        lambda event: connection.send_event(message["id"], event),
    )
    connection.subscriptions[message["id"]] = subscription.close
    connection.send_result(message["id"])
    subscription.follow()


async def _curves(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    return await async_curves(runtime, message.get("days"), record=message.get("record", False))


async def _leaderboard(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    opened = trader_id(runtime, message["trader"]) if "trader" in message else None
    traders, days = runtime.coordinator.data.portfolio.everyone, message.get("days", MAX_DAYS)
    board = await runtime.analytics.leaderboards.over(traders, days, opened)
    return dict(LEADERBOARD.encode(board))


async def _profit(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    start = runtime.portfolio.clock.now() - message["days"] * DAY if "days" in message else 0
    trader = trader_id(runtime, message["trader"])
    return dict(ATTRIBUTION.encode(await runtime.analytics.profits.attribution(trader, start)))


async def _diary(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    filters = {name: message[name] for name in _FILTERS if name in message}
    read = async_folded_page if message.get("fold") else async_diary_page
    page = await read(runtime, filters)
    for row in page["rows"]:
        # It can be large, and only an opened row shows it.
        del row["detail"]
    return page


async def _row(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    request = {"id": message["row_id"], "prompts": connection.user.is_admin}
    page = await async_diary_page(runtime, request)
    return {"row": next(iter(page["rows"]), None)}


async def _rank(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    await runtime.async_run_to_end(runtime.analytics.rankings.run_now())
    runtime.coordinator.publish()
    return {}


async def _trades(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    wanted, trades = trade_filter(runtime, message), runtime.analytics.trades
    page = await trades.page(wanted)
    return page | {"totals": TRADE_TOTALS.encode(await trades.totals(wanted.trader))}


async def _trade_chart(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    return await runtime.analytics.trades.chart(message["trade_id"])


async def _scorecard(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    card = await runtime.analytics.scorecards.of(trader_id(runtime, message["trader"]))
    return card.as_json()
