"""Actions that sum up how the traders have done: reviews, summaries, digests and exports."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.util import slugify
import probatio

from ..downloads import async_link, export_name
from ..engine.accounting.trader import Role
from ..engine.adapters.sqlite.exports import EXPORTS, Selection, write_csv
from ..engine.adapters.sqlite.files import opened
from ..engine.analytics.profit import ATTRIBUTION
from ..engine.analytics.state import trader_names
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.time import DAY
from ..engine.strategies.lessons import MAX_CHARACTERS
from ..helpers import translated, venue_of
from ..notifications.digest import async_digest
from ..notifications.queue import TEST, async_get_queue
from ..notifications.targets import NotifyTarget, targets_in
from ..runtime import Runtime
from ..storage import export_path, stamp
from .action import Action
from .reading import PERIOD_FIELDS, period_in, trader_id

# No digest comes near it.
_WHOLE = 100_000


async def _review(runtime: Runtime, call: ServiceCall) -> Json:
    wanted = trader_id(runtime, call.data["trader"]) if "trader" in call.data else None
    return {"reviews": list(map(asdict, await runtime.analytics.reviews.run_now(wanted)))}


async def _set_lessons(runtime: Runtime, call: ServiceCall) -> Json:
    trader = trader_id(runtime, call.data.get("trader", Role.BRAIN))
    await runtime.analytics.reviews.set_lessons(trader, call.data["lessons"])
    return {"lessons": call.data["lessons"] or None}


async def _get_scorecard(runtime: Runtime, call: ServiceCall) -> Json:
    trader = trader_id(runtime, call.data.get("trader", Role.BRAIN))
    return (await runtime.analytics.scorecards.of(trader)).as_json()


async def _get_profit(runtime: Runtime, call: ServiceCall) -> Json:
    trader = trader_id(runtime, call.data.get("trader", runtime.portfolio.brain.id))
    start, end, _ = period_in(call.data, runtime.portfolio.clock.now())
    return dict(ATTRIBUTION.encode(await runtime.analytics.profits.attribution(trader, start, end)))


async def _weekly_summary(runtime: Runtime, call: ServiceCall) -> Json:
    wanted = trader_id(runtime, call.data["trader"]) if "trader" in call.data else None
    if not (councils := runtime.portfolio.jobs.commands(call.service, wanted)):
        raise RefusalError("no_council")
    if not runtime.portfolio.risk.may_run_jobs:
        raise RefusalError("summary_paused")
    return {"summaries": [await summarise() for summarise in councils]}


def _targets(runtime: Runtime) -> list[NotifyTarget]:
    if not (targets := targets_in(runtime.entry.options)):
        raise RefusalError("no_targets")
    return targets


async def _digest(runtime: Runtime, call: ServiceCall) -> Json:
    entry = runtime.entry
    targets = _targets(runtime) if call.data["send"] else []
    digest = await async_digest(runtime, runtime.portfolio.clock.now() - DAY)
    (await async_get_queue(call.hass, entry)).post(digest, targets)
    return {
        "title": digest.title(entry),
        "text": digest.body(entry, _WHOLE),
        "short": digest.short(entry),
    }


async def _test_notification(runtime: Runtime, call: ServiceCall) -> Json:
    targets = _targets(runtime)
    queue = await async_get_queue(call.hass, runtime.entry)
    if failures := await queue.async_send_now(TEST, targets):
        raise translated(HomeAssistantError, "test_failed", failures=failures)
    return {"sent": [target.name for target in targets]}


async def async_export(runtime: Runtime, asked: Mapping[str, Any]) -> Json:
    """Write the file that EXPORT_FIELDS ask for, and link to it. The caller checks for an admin."""
    hass, portfolio, records = runtime.hass, runtime.portfolio, asked["records"]
    if records == "fills" and not venue_of(runtime.entry).real_money:
        raise RefusalError("no_real_fills")
    if "trader" in asked and records not in ("trades", "ledger"):
        raise RefusalError("export_not_by_trader")
    usual = f"{slugify(runtime.entry.title)[:80]}-{records}-{stamp()}.csv"
    start, end, _ = period_in(asked, portfolio.clock.now())
    trader = trader_id(runtime, asked.get("trader", Role.BRAIN))
    wanted = Selection(trader, trader_names(portfolio.state), start, end)

    def write() -> tuple[Path, str, int]:
        path = export_path(hass, asked.get("path", usual), ".csv")
        # A connection of its own, so that no order waits for a long file.
        with opened(runtime.database.path) as connection:
            try:
                rows = write_csv(path, EXPORTS[records](connection, wanted))
            except OSError as error:
                raise translated(HomeAssistantError, "cannot_write", error=str(error)) from error
        return path, export_name(hass, path), rows

    path, name, rows = await hass.async_add_executor_job(write)
    return {"path": str(path), "rows": rows} | async_link(hass, name)


async def _export(runtime: Runtime, call: ServiceCall) -> Json:
    return await async_export(runtime, call.data)


_TRADER = {probatio.Optional("trader"): cv.string}
_LESSONS = probatio.All(cv.string, str.strip, probatio.Length(max=MAX_CHARACTERS))
EXPORT_FIELDS = {
    probatio.Optional("records", default="diary"): probatio.In(list(EXPORTS)),
    **_TRADER,
    probatio.Optional("path"): cv.string,
    **PERIOD_FIELDS,
}
ACTIONS = (
    Action("review", _review, _TRADER),
    Action(
        "set_lessons", _set_lessons, {**_TRADER, probatio.Optional("lessons", default=""): _LESSONS}
    ),
    Action("get_scorecard", _get_scorecard, _TRADER, read_only=True),
    Action(
        "get_profit",
        _get_profit,
        {**_TRADER, **PERIOD_FIELDS},
        read_only=True,
    ),
    Action("weekly_summary", _weekly_summary, _TRADER),
    Action("digest", _digest, {probatio.Optional("send", default=True): cv.boolean}),
    Action("test_notification", _test_notification),
    Action("export", _export, EXPORT_FIELDS),
)
