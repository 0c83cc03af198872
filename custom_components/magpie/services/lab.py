"""The lab's actions: backtests, downloads, experiments, probes and connection checks."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
import json
from typing import Any

from homeassistant.const import CONF_MODEL
from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..const import CONF_DEEP_MODEL, CONF_PROVIDER, CONF_STRATEGY
from ..downloads import async_link, run_file_name
from ..engine.accounting.trader import Role, Trader
from ..engine.adapters.llm.providers import choice_named
from ..engine.adapters.sqlite.diary import DiaryPeriod
from ..engine.adapters.sqlite.performance import latest_notes
from ..engine.lab.connections import CONNECTION_REPORT
from ..engine.lab.experiments import Experiment, ExperimentPlan
from ..engine.lab.feed_history import DOWNLOADABLE
from ..engine.lab.probes.prober import PROBE, Prober
from ..engine.lab.probes.scenarios import SCENARIOS
from ..engine.lab.reports import PeriodReport, document
from ..engine.model.decisions import Sleeve
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.llm import Models
from ..engine.model.strategy import Strategy
from ..engine.strategies.catalog import needs_model
from ..helpers import venue_of
from ..lab.backtests import REQUEST_FIELDS, async_estimate, async_start
from ..lab.candle_files import DOWNLOAD_FIELDS, downloads, outcome
from ..lab.experiments import async_report, async_save_page, async_save_report
from ..lab.feed_files import async_download_feed
from ..lab.fields import MODE_FIELDS, NAME
from ..runtime import Runtime
from ..storage import export_path
from ..traders import async_find_strategy, models_of
from .action import Action
from .reading import PERIOD_FIELDS, period_in, trader_id

MAX_NAME = 80
MAX_TEXT = 2_000
MAX_ITEMS = 20
_SUFFIXES = {"markdown": ".md", "json": ".json", "html": ".html"}
_WRITERS: Mapping[str, Callable[[PeriodReport], str]] = {
    "markdown": lambda report: document(report).markdown(),
    "json": lambda report: json.dumps(report.as_json(), indent=2, ensure_ascii=False),
    "html": lambda report: document(report).html(),
}
ALL = "all"
MAX_RESULTS = 100


async def _backtest(runtime: Runtime, call: ServiceCall) -> Json:
    if call.data.get("estimate"):
        return await async_estimate(runtime, call.data)
    started, running = await async_start(runtime, call.data)
    folder = running.worker.run.folder
    result = await asyncio.shield(running.task) if call.data.get("wait") else started
    link = async_link(call.hass, run_file_name(call.hass, folder / "report.html"))
    return {"folder": str(folder)} | result | link


async def _cancel_backtest(runtime: Runtime, call: ServiceCall) -> Json:
    return await runtime.backtests.async_cancel()


async def _download_feed(runtime: Runtime, call: ServiceCall) -> Json:
    return await async_download_feed(call.hass)


async def _download_candles(runtime: Runtime, call: ServiceCall) -> Json:
    task = downloads(call.hass).start(runtime, call.data)
    if call.data["wait"]:
        await asyncio.wait([task])
    return outcome(task) if task.done() else {}


async def _check_connections(runtime: Runtime, call: ServiceCall) -> Json:
    return dict(CONNECTION_REPORT.encode(await runtime.connections.check()))


def _text(limit: int) -> Callable[[Any], Any]:
    return probatio.All(cv.string, str.strip, probatio.Length(1, limit))


async def _start(runtime: Runtime, call: ServiceCall) -> Json:
    plan = ExperimentPlan(**{key: call.data[key] for key in map(str, _PLAN)})
    return (await runtime.experiments.start(plan)).view()


async def _end(runtime: Runtime, call: ServiceCall) -> Json:
    return (await runtime.experiments.end(call.data.get("conclusion", ""))).view()


async def _report(runtime: Runtime, call: ServiceCall) -> Json:
    hass, asked = runtime.hass, call.data
    kind, path = asked["format"], None
    if "path" in asked:
        path = await hass.async_add_executor_job(export_path, hass, asked["path"], _SUFFIXES[kind])
    report = await async_report(runtime, await _subject(runtime, asked))
    if path is None and kind == "json":
        return report.as_json()
    text = _WRITERS[kind](report)
    if path is None:
        return {kind: text} | async_link(hass, await async_save_page(runtime, report))
    return {"path": str(path)} | async_link(hass, await async_save_report(hass, path, text))


async def _subject(runtime: Runtime, asked: Mapping[str, Any]) -> Experiment | DiaryPeriod:
    """With nothing named it is the running experiment, or else the portfolio's whole life."""
    register, period = runtime.experiments, period_in(asked, runtime.portfolio.clock.now())
    if period == DiaryPeriod():
        wanted = "experiment" in asked or register.running
        return await register.find(asked.get("experiment")) if wanted else period
    if "experiment" in asked:
        raise RefusalError("experiment_or_period")
    return period


async def _probe(runtime: Runtime, call: ServiceCall) -> Json:
    asked = call.data
    if asked["orders"] and venue_of(runtime.entry).real_money:
        raise RefusalError("probe_orders_live")
    trader = _running_trader(runtime, asked.get("trader", Role.BRAIN))
    strategy = trader.strategy
    if CONF_STRATEGY in asked:
        strategy = await async_find_strategy(runtime.hass, asked[CONF_STRATEGY])
    elif fault := trader.config.fault:
        raise RefusalError("probe_fault", error=fault.message)
    models = _models(runtime, trader, asked) if needs_model(strategy) else None
    prober = Prober(
        runtime.portfolio, trader, strategy, models, _sleeve(strategy, asked), asked["orders"]
    )
    results = [
        await prober.run(scenario, reflection=asked["reflect"], prompts=asked["prompts"])
        for name, scenario in SCENARIOS.items()
        if asked["scenario"] in (ALL, name)
    ]
    verdicts = Counter(result["verdict"] for result in results)
    return {
        "trader": trader.config.name,
        **{name: verdicts[name] for name in ("passed", "failed", "no_answer", "not_shown")},
        "results": results,
    }


async def _get_probes(runtime: Runtime, call: ServiceCall) -> Json:
    trader = trader_id(runtime, call.data.get("trader", Role.BRAIN))
    notes = await runtime.database.read(latest_notes, PROBE, trader, call.data["limit"])
    return {"results": [result for _, result in notes]}


def _running_trader(runtime: Runtime, wanted: str) -> Trader:
    key, traders = trader_id(runtime, wanted), runtime.portfolio.traders
    if found := next((trader for trader in traders if trader.id == key), None):
        return found
    names = ", ".join(trader.config.name for trader in traders)
    raise RefusalError("unknown_trader", trader=wanted, traders=names)


def _models(runtime: Runtime, trader: Trader, asked: Mapping[str, Any]) -> Models:
    """Return the trader's models or the one named. No fallback may answer in their place."""
    entry, registry = runtime.entry, runtime.registry
    arm = entry.subentries.get(trader.id)
    settings: Mapping[str, Any] = arm.data if arm else entry.options
    if CONF_MODEL in asked:
        usual = settings.get(CONF_PROVIDER) or next(iter(registry.connections), "")
        provider, model = choice_named(asked[CONF_MODEL], usual, registry.connections)
        if not provider:
            raise RefusalError("model_needed")
        settings = {CONF_PROVIDER: provider, CONF_MODEL: model, CONF_DEEP_MODEL: model}
    return models_of(registry, settings, brain=trader.config.role is Role.BRAIN)


def _sleeve(strategy: Strategy, asked: Mapping[str, Any]) -> Sleeve:
    sleeves = {sleeve.name: sleeve for sleeve in strategy.sleeves}
    if (name := asked.get("sleeve", strategy.sleeves[0].name)) not in sleeves:
        raise RefusalError("unknown_sleeve", sleeve=name, sleeves=", ".join(sleeves))
    return sleeves[name]


def _count(low: int, high: int) -> Callable[[Any], Any]:
    return probatio.All(probatio.Coerce(int), probatio.Range(low, high))


_LIST = probatio.All(cv.ensure_list, probatio.Length(max=MAX_ITEMS), [_text(MAX_TEXT)])
_PLAN = {
    probatio.Required("name"): _text(MAX_NAME),
    probatio.Required("hypothesis"): _text(MAX_TEXT),
    probatio.Optional("assumptions", default=list): _LIST,
    probatio.Optional("failure_modes", default=list): _LIST,
}
ACTIONS = (
    Action("backtest", _backtest, REQUEST_FIELDS | MODE_FIELDS),
    Action("cancel_backtest", _cancel_backtest),
    Action(
        "download_feed", _download_feed, {probatio.Optional("feed"): probatio.In([DOWNLOADABLE])}
    ),
    Action(
        "download_candles",
        _download_candles,
        {**DOWNLOAD_FIELDS, probatio.Optional("wait", default=True): cv.boolean},
    ),
    Action("check_connections", _check_connections),
    Action("start_experiment", _start, _PLAN),
    Action("end_experiment", _end, {probatio.Optional("conclusion"): _text(MAX_TEXT)}),
    Action(
        "report",
        _report,
        {
            probatio.Optional("experiment"): _text(MAX_NAME),
            **PERIOD_FIELDS,
            probatio.Optional("format", default="markdown"): probatio.In(list(_SUFFIXES)),
            probatio.Optional("path"): cv.string,
        },
    ),
    Action(
        "probe",
        _probe,
        {
            probatio.Optional("scenario", default=ALL): probatio.In([ALL, *SCENARIOS]),
            probatio.Optional("trader"): NAME,
            probatio.Optional("sleeve"): NAME,
            probatio.Optional(CONF_STRATEGY): NAME,
            probatio.Optional(CONF_MODEL): NAME,
            probatio.Optional("reflect", default=False): cv.boolean,
            probatio.Optional("prompts", default=False): cv.boolean,
            probatio.Optional("orders", default=0): _count(0, len(SCENARIOS)),
        },
    ),
    Action(
        "get_probes",
        _get_probes,
        {
            probatio.Optional("trader"): NAME,
            probatio.Optional("limit", default=20): _count(1, MAX_RESULTS),
        },
        read_only=True,
    ),
)
