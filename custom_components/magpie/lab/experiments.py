"""Gives a portfolio its register of experiments, and writes its reports."""

from dataclasses import replace
from math import inf

from homeassistant.config_entries import ConfigEntry

from ..const import (
    CONF_BUDGET,
    CONF_DYNAMIC,
    CONF_FALLBACKS,
    CONF_MAKER_FEE,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_PROVIDER,
    CONF_SELL_FLOOR,
    CONF_STRATEGY,
    CONF_TAKER_FEE,
    CONF_TOP,
    CONF_VENUE,
)
from ..engine.accounting.trader import PROFILE
from ..engine.adapters.sqlite.diary import DiaryPeriod
from ..engine.adapters.sqlite.files import opened
from ..engine.kernel import Portfolio
from ..engine.lab.experiments import Experiment, Register, settings_in_force
from ..engine.lab.reports import PeriodReport, ReportInputs, TraderReport, trader_reports
from ..runtime import Runtime

# Named one by one, because other options hold keys.
_RECORDED = (
    *(CONF_STRATEGY, CONF_PROVIDER, CONF_FALLBACKS, CONF_BUDGET, CONF_MAKER_FEE, CONF_TAKER_FEE),
    *(CONF_PAIRS, CONF_PINNED, CONF_DYNAMIC, CONF_TOP, CONF_SELL_FLOOR),
)


async def async_open_experiments(entry: ConfigEntry, portfolio: Portfolio) -> Register:
    """Return a portfolio's register, having noted what has changed since the last start."""
    settings = settings_in_force(
        portfolio.traders, {key: entry.options.get(key) for key in _RECORDED}
    )
    register = Register(
        settings,
        portfolio.valuer,
        portfolio.market,
        portfolio.setup.journal,
        portfolio.journal,
        portfolio.state.of(),
        portfolio.clock,
    )
    await register.note_changes()
    return register


async def async_report(runtime: Runtime, subject: Experiment | DiaryPeriod) -> PeriodReport:
    """Report on an experiment or a period."""
    entry, portfolio, inputs = runtime.entry, runtime.portfolio, _inputs(runtime, subject)
    if inputs.closing is None and inputs.period.end > inputs.now:
        inputs = replace(inputs, closing=await runtime.experiments.growths())

    def read() -> list[TraderReport]:
        # A connection of its own, so that no order waits for a long period.
        with opened(runtime.database.path) as connection:
            return trader_reports(connection, inputs)

    return PeriodReport(
        name=entry.title,
        venue=entry.data[CONF_VENUE],
        currency=portfolio.setup.currency,
        start=max(inputs.period.start, inputs.profiles[portfolio.brain.id].joined),
        end=min(inputs.period.end, inputs.now),
        experiment=subject if isinstance(subject, Experiment) else None,
        traders=await runtime.hass.async_add_executor_job(read),
    )


def _inputs(runtime: Runtime, subject: Experiment | DiaryPeriod) -> ReportInputs:
    portfolio, opening, closing = runtime.portfolio, None, None
    if isinstance(subject, Experiment):
        opening, closing = subject.start.growths, subject.end.growths if subject.end else None
        # Times are whole seconds, and the last one is the experiment's too.
        end = inf if subject.ended is None else subject.ended + 1
        subject = DiaryPeriod(subject.started, end, subject.id)
    horizons = {
        trader: {sleeve: mark.horizon for sleeve, mark in record.bookmarks.items()}
        for trader, record in runtime.analytics.performance.records.items()
    }
    known, now = portfolio.state.every(PROFILE), portfolio.clock.now()
    return ReportInputs(subject, now, known, horizons, portfolio.market.pairs, opening, closing)
