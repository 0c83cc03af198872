"""Actions that vet a strategy and its model on invented situations."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from homeassistant.const import CONF_MODEL
from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..const import CONF_DEEP_MODEL, CONF_PROVIDER, CONF_STRATEGY
from ..engine.accounting.trader import Role, Trader
from ..engine.adapters.llm.providers import choice_named
from ..engine.adapters.sqlite.performance import latest_notes
from ..engine.lab.probes.prober import PROBE, Prober
from ..engine.lab.probes.scenarios import SCENARIOS
from ..engine.model.decisions import Sleeve
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.llm import Models
from ..engine.model.strategy import Strategy
from ..engine.strategies.catalog import needs_model
from ..helpers import is_live
from ..runtime import Runtime
from ..traders import async_find_strategy, models_of
from .action import Action
from .reading import trader_id

ALL = "all"
MAX_RESULTS = 100
_NAME = probatio.All(cv.string, probatio.Length(1, 200))


async def _probe(runtime: Runtime, call: ServiceCall) -> Json:
    asked = call.data
    if asked["orders"] and is_live(runtime.entry):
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
    entry, board = runtime.entry, runtime.registry
    arm = entry.subentries.get(trader.id)
    settings: Mapping[str, Any] = arm.data if arm else entry.options
    if CONF_MODEL in asked:
        usual = settings.get(CONF_PROVIDER) or next(iter(board.connections), "")
        provider, model = choice_named(asked[CONF_MODEL], usual, board.connections)
        if not provider:
            raise RefusalError("model_needed")
        settings = {CONF_PROVIDER: provider, CONF_MODEL: model, CONF_DEEP_MODEL: model}
    return models_of(board, settings, brain=trader.config.role is Role.BRAIN)


def _sleeve(strategy: Strategy, asked: Mapping[str, Any]) -> Sleeve:
    sleeves = {sleeve.name: sleeve for sleeve in strategy.sleeves}
    if (name := asked.get("sleeve", strategy.sleeves[0].name)) not in sleeves:
        raise RefusalError("unknown_sleeve", sleeve=name, sleeves=", ".join(sleeves))
    return sleeves[name]


def _count(low: int, high: int) -> Callable[[Any], Any]:
    return probatio.All(probatio.Coerce(int), probatio.Range(low, high))


ACTIONS = (
    Action(
        "probe",
        _probe,
        {
            probatio.Optional("scenario", default=ALL): probatio.In([ALL, *SCENARIOS]),
            probatio.Optional("trader"): _NAME,
            probatio.Optional("sleeve"): _NAME,
            probatio.Optional(CONF_STRATEGY): _NAME,
            probatio.Optional(CONF_MODEL): _NAME,
            probatio.Optional("reflect", default=False): cv.boolean,
            probatio.Optional("prompts", default=False): cv.boolean,
            probatio.Optional("orders", default=0): _count(0, len(SCENARIOS)),
        },
    ),
    Action(
        "get_probes",
        _get_probes,
        {
            probatio.Optional("trader"): _NAME,
            probatio.Optional("limit", default=20): _count(1, MAX_RESULTS),
        },
        read_only=True,
    ),
)
