"""Gives a portfolio its register of experiments, and writes its reports."""

from copy import deepcopy
from dataclasses import replace

from ..const import (
    CONF_BUDGET,
    CONF_FALLBACKS,
    CONF_MAKER_FEE,
    CONF_PAIRS,
    CONF_PROVIDER,
    CONF_STRATEGY,
    CONF_TAKER_FEE,
    CONF_VENUE,
)
from ..engine.adapters.sqlite.diary import DiaryPeriod
from ..engine.adapters.sqlite.files import opened
from ..engine.lab.experiments.register import Experiment, Register, settings_in_force
from ..engine.lab.experiments.report import Brief, trader_reports
from ..engine.model.json import Json
from ..engine.model.time import iso
from ..engine.trading.roster import profiles
from ..factory import CONF_DYNAMIC, CONF_PINNED, CONF_SELL_FLOOR, CONF_TOP
from ..runtime import Runtime

# Named one by one, because other options hold keys.
_RECORDED = (
    *(CONF_STRATEGY, CONF_PROVIDER, CONF_FALLBACKS, CONF_BUDGET, CONF_MAKER_FEE, CONF_TAKER_FEE),
    *(CONF_PAIRS, CONF_PINNED, CONF_DYNAMIC, CONF_TOP, CONF_SELL_FLOOR),
)


async def async_set_up_experiments(runtime: Runtime) -> None:
    """Note what has changed since the last start, and add `experiment` to the state."""
    options = {key: runtime.entry.options.get(key) for key in _RECORDED}
    settings = settings_in_force(runtime.portfolio, options)
    runtime.experiments = register = Register(runtime.portfolio, settings)
    await register.note_changes()
    runtime.coordinator.contributors.append(lambda state: state.update(experiment=register.running))


async def async_report(runtime: Runtime, subject: Experiment | DiaryPeriod) -> Json:
    """Report on an experiment or a period."""
    entry, portfolio, brief = runtime.entry, runtime.portfolio, _brief(runtime, subject)
    if brief.closing is None and brief.period.end > brief.now:
        brief = replace(brief, closing=await runtime.experiments.growths())

    def read() -> list[Json]:
        # A connection of its own, so that no order waits for a long period.
        with opened(runtime.database.path) as connection:
            return trader_reports(connection, brief)

    return {
        "name": entry.title,
        "venue": entry.data[CONF_VENUE],
        "currency": portfolio.setup.currency,
        "start": iso(max(brief.period.start, brief.profiles[portfolio.brain.id]["joined"])),
        "end": iso(min(brief.period.end, brief.now)),
        "experiment": subject.view() if isinstance(subject, Experiment) else None,
        "traders": await runtime.hass.async_add_executor_job(read),
    }


def _brief(runtime: Runtime, subject: Experiment | DiaryPeriod) -> Brief:
    portfolio, opening, closing = runtime.portfolio, None, None
    if isinstance(subject, Experiment):
        started, _, ended = subject
        subject, opening = (
            DiaryPeriod(started.time, experiment=started.subject),
            started.data["growths"],
        )
        if ended:
            # Times are whole seconds, and the last one is the experiment's too.
            subject, closing = subject._replace(end=ended.time + 1), ended.data["growths"]
    horizons = {
        trader: {sleeve: mark.horizon for sleeve, mark in record.bookmarks.items()}
        for trader, record in runtime.performance.records.items()
    }
    known, now = deepcopy(profiles(portfolio.journal)), portfolio.clock.now()
    return Brief(subject, now, known, horizons, portfolio.market.pairs, opening, closing)
