"""Gives a portfolio its register of experiments, and writes its reports."""

from dataclasses import replace
from math import inf
from pathlib import Path

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.util.file import WriteError, write_utf8_file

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
from ..downloads import download_name, export_name
from ..engine.accounting.trader import PROFILE
from ..engine.adapters.sqlite.diary import DiaryPeriod
from ..engine.adapters.sqlite.files import opened
from ..engine.kernel import Portfolio
from ..engine.lab.experiments import Experiment, ExperimentRegister, settings_in_force
from ..engine.lab.reports import PeriodReport, ReportInputs, TraderReport, document, trader_reports
from ..helpers import translated
from ..runtime import Runtime
from ..storage import export_path

# Named one by one, because other options hold keys.
_RECORDED = (
    *(CONF_STRATEGY, CONF_PROVIDER, CONF_FALLBACKS, CONF_BUDGET, CONF_MAKER_FEE, CONF_TAKER_FEE),
    *(CONF_PAIRS, CONF_PINNED, CONF_DYNAMIC, CONF_TOP, CONF_SELL_FLOOR),
)


async def async_open_experiments(entry: ConfigEntry, portfolio: Portfolio) -> ExperimentRegister:
    """Return a portfolio's register, having noted what has changed since the last start."""
    settings = settings_in_force(
        portfolio.traders, {key: entry.options.get(key) for key in _RECORDED}
    )
    register = ExperimentRegister(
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


async def async_save_report(hass: HomeAssistant, path: Path, text: str) -> str:
    """Write a report to a file from `export_path`, and return the name by which it is served."""

    def save() -> str:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_utf8_file(str(path), text)
        except (OSError, WriteError) as error:
            raise translated(HomeAssistantError, "cannot_write", error=str(error)) from error
        return export_name(hass, path)

    return await hass.async_add_executor_job(save)


async def async_save_page(runtime: Runtime, report: PeriodReport) -> str:
    """Write a report as a web page to be fetched, and return the name by which it is served."""
    hass, experiment = runtime.hass, report.experiment
    ending = f"experiment-{experiment.id}.html" if experiment else "report.html"
    name = download_name(runtime.entry, ending)
    path = await hass.async_add_executor_job(export_path, hass, name, ".html")
    return await async_save_report(hass, path, document(report).html())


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
