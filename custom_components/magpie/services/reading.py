"""Actions that change nothing."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from math import inf
from typing import Any

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util
import probatio

from ..engine.accounting.trader import Role
from ..engine.adapters.sqlite.diary import (
    MAX_PAGE,
    DiaryFilter,
    DiaryPeriod,
    attempts_of,
    diary_lines,
    diary_rows,
    note_at,
)
from ..engine.adapters.sqlite.trades import TradeFilter
from ..engine.analytics.diary import attempt_view, row_view
from ..engine.analytics.state import trader_names
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.market import pair_named
from ..engine.model.outcomes import Origin, Outcome
from ..engine.model.time import iso
from ..engine.strategies.base import sleeve_subject
from ..engine.strategies.briefing import tradable_pairs
from ..engine.strategies.catalog import BULKY_NOTES
from ..engine.strategies.preview import questions_for
from ..helpers import async_require_admin
from ..runtime import Runtime
from .action import Action

MAX_PAGE_WITH_PROMPTS = 20


def _timestamp(moment: datetime) -> float:
    # Converting to UTC first would overflow in the years 1 and 9999.
    zone = moment.tzinfo or dt_util.get_default_time_zone()
    return max(0, moment.replace(tzinfo=zone).timestamp())


_ROW_ID = probatio.All(probatio.Coerce(int), probatio.Range(1, 2**62))
_MOMENT = probatio.All(cv.datetime, _timestamp)
# What `period_in` reads.
PERIOD_FIELDS = {probatio.Optional("start"): _MOMENT, probatio.Optional("end"): _MOMENT}
DIARY_FIELDS = {
    probatio.Optional("id"): _ROW_ID,
    probatio.Optional("trader"): cv.string,
    probatio.Optional("sleeve"): cv.string,
    probatio.Optional("outcome"): probatio.In(list(map(str, Outcome))),
    probatio.Optional("pair"): cv.string,
    probatio.Optional("experiment"): cv.string,
    **PERIOD_FIELDS,
    probatio.Optional("before"): _ROW_ID,
    probatio.Optional("limit"): probatio.All(probatio.Coerce(int), probatio.Range(1, MAX_PAGE)),
    probatio.Optional("prompts"): cv.boolean,
}
TRADE_FIELDS = {
    probatio.Optional("trader"): cv.string,
    probatio.Optional("sleeve"): cv.string,
    probatio.Optional("pair"): cv.string,
    probatio.Optional("origin"): probatio.In(list(map(str, Origin))),
    **PERIOD_FIELDS,
    probatio.Optional("before"): _ROW_ID,
    probatio.Optional("limit"): probatio.All(probatio.Coerce(int), probatio.Range(1, MAX_PAGE)),
}


def period_in(request: Mapping[str, Any], now: float = inf) -> DiaryPeriod:
    """Return the period from `start` to `end`. Refuse one that is empty, or begins after `now`."""
    period = DiaryPeriod(request.get("start", 0), request.get("end", inf))
    if period.start >= min(period.end, now):
        raise RefusalError("empty_period")
    return period


def trader_id(runtime: Runtime, wanted: str) -> str:
    """Find a trader by id or by name, a running one before a retired one of the same name."""
    names = trader_names(runtime.portfolio.state)
    for key in (*(trader.id for trader in runtime.portfolio.traders), *names):
        if wanted.casefold() in (key.casefold(), names[key].casefold()):
            return key
    raise RefusalError("unknown_trader", trader=wanted, traders=", ".join(names.values()))


def _diary_filter(runtime: Runtime, request: Mapping[str, Any]) -> DiaryFilter:
    period_in(request)
    fields = {key: request[key] for key in map(str, DIARY_FIELDS) if key in request}
    if fields.pop("prompts", False):
        fields["limit"] = min(fields.get("limit", MAX_PAGE), MAX_PAGE_WITH_PROMPTS)
    if "trader" in fields:
        fields["trader"] = trader_id(runtime, fields["trader"])
    if "pair" in fields:
        fields["pair"] = pair_named(fields["pair"], runtime.portfolio.setup.currency)
    return DiaryFilter(**fields)


async def async_folded_page(runtime: Runtime, request: Mapping[str, Any]) -> Json:
    """Return a page of the diary on which each run of holds is one row, with `holds`."""
    wanted, names = _diary_filter(runtime, request), trader_names(runtime.portfolio.state)
    views, last = [], None
    for row, run in await runtime.database.read(diary_lines, wanted):
        holds = run and run._asdict() | {"since": iso(run.since)}
        views.append(row_view(row, names) | {"holds": holds})
        last = run.first_id if run else row.id
    return {"rows": views, "next": last if len(views) == wanted.limit else None}


async def async_diary_page(runtime: Runtime, request: Mapping[str, Any]) -> Json:
    """Return the rows that DIARY_FIELDS ask for. The caller checks who may see `prompts`."""
    wanted = _diary_filter(runtime, request)
    rows = await runtime.database.read(diary_rows, wanted)
    names = trader_names(runtime.portfolio.state)
    views = [row_view(row, names) for row in rows]
    if request.get("prompts"):
        for row, view in zip(rows, views, strict=True):
            attempts = await runtime.database.read(attempts_of, row.decision or row.id)
            view["attempts"] = list(map(attempt_view, attempts))
            subject = sleeve_subject(row.trader, row.sleeve)
            for kind in BULKY_NOTES:
                view[kind] = await runtime.database.read(note_at, kind, subject, row.time)
    return {"rows": views, "next": rows[-1].id if len(rows) == wanted.limit else None}


def trade_filter(runtime: Runtime, request: Mapping[str, Any]) -> TradeFilter:
    """Return the filter that TRADE_FIELDS describe."""
    period_in(request)
    fields = {key: request[key] for key in map(str, TRADE_FIELDS) if key in request}
    fields["trader"] = trader_id(runtime, fields.get("trader", Role.BRAIN))
    if "pair" in fields:
        fields["pair"] = pair_named(fields["pair"], runtime.portfolio.setup.currency)
    return TradeFilter(**fields)


async def _get_trades(runtime: Runtime, call: ServiceCall) -> Json:
    return await runtime.analytics.trades.page(trade_filter(runtime, call.data))


async def _get_state(runtime: Runtime, call: ServiceCall) -> Json:
    runtime.coordinator.publish()
    return runtime.coordinator.data.json


async def _get_diary(runtime: Runtime, call: ServiceCall) -> Json:
    if call.data.get("prompts"):
        await async_require_admin(call.hass, call.context)
    return await async_diary_page(runtime, call.data)


async def _preview_prompt(runtime: Runtime, call: ServiceCall) -> Json:
    portfolio, wanted = runtime.portfolio, trader_id(runtime, call.data.get("trader", Role.BRAIN))
    trader = next((each for each in portfolio.traders if each.id == wanted), None)
    if not (trader and trader.asks_model and (models := trader.config.models)):
        raise RefusalError("no_prompt")
    sleeves = portfolio.schedules[wanted].sleeves
    if (name := call.data.get("sleeve", next(iter(sleeves)))) not in sleeves:
        raise RefusalError("unknown_sleeve", sleeve=name, sleeves=", ".join(sleeves))
    context, unasked = await portfolio.runner.preview(trader, sleeves[name])
    if not tradable_pairs(context):
        raise RefusalError("no_prices")
    return {
        "trader": trader.config.name,
        "sleeve": name,
        "not_asked": unasked and {"cause": unasked.cause, "message": unasked.message},
        "prompts": [
            {"model": model, **asdict(question)}
            for model, question in await questions_for(trader.strategy, models, context)
        ],
    }


ACTIONS = (
    # It changes nothing, but prompts are for admins.
    Action(
        "preview_prompt",
        _preview_prompt,
        {probatio.Optional("trader"): cv.string, probatio.Optional("sleeve"): cv.string},
    ),
    Action("get_state", _get_state, read_only=True),
    Action("get_diary", _get_diary, DIARY_FIELDS, read_only=True),
    Action("get_trades", _get_trades, TRADE_FIELDS, read_only=True),
)
