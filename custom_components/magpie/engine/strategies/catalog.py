"""The deciders that a strategy can name, and what they cost. A new one is a line here."""

from dataclasses import replace
from decimal import Decimal

import probatio

from ..adapters.llm.pricing import Cost, estimate_cost
from ..model.decisions import Decider, Sleeve
from ..model.llm import Model, Models
from ..model.money import ONE, split
from ..model.strategy import Strategy
from . import dca, ema, hodl, llm, random_pick, rules, uptick
from .analyst import kind as analyst, momentum
from .base import DeciderKind, FileKeys
from .briefing import INSTRUCTIONS_KEY, PromptOptions
from .council import council
from .watcher import decider as watcher

DAYS_A_MONTH = 365 / 12

USUAL_COINS = 2
DECIDERS: dict[str, DeciderKind] = {
    "llm": llm.KIND,
    "ema": ema.KIND,
    "rules": rules.KIND,
    "dca": dca.KIND,
    "random": random_pick.KIND,
    "momentum": momentum.KIND,
    "blend": analyst.KIND,
    "council": council.KIND,
    "uptick": uptick.KIND,
    "watcher": watcher.KIND,
    "hodl": hodl.KIND,
}
# By the name of their kind.
FILE_KEYS: dict[str, FileKeys] = {
    name: kind.file_keys for name, kind in DECIDERS.items() if kind.file_keys
}
BULKY_NOTES = tuple(note for kind in DECIDERS.values() for note in kind.bulky_notes)
VERDICTS = tuple(kind.verdict for kind in DECIDERS.values() if kind.verdict)
REFLECTIONS = tuple(kind.reflection for kind in DECIDERS.values() if kind.reflection)


def needs_model(strategy: Strategy) -> bool:
    """Say whether a strategy's decider asks a model."""
    return DECIDERS[strategy.decider].needs_model


def is_plain_rule(name: str) -> bool:
    """Say whether a name is that of a decider which needs neither a model nor any option."""
    kind = DECIDERS.get(name)
    return bool(kind and not kind.needs_model) and not any(
        isinstance(key, probatio.Required) for key in DECIDERS[name].options
    )


def build_decider(strategy: Strategy, models: Models | None) -> Decider:
    """Return a strategy's decider. Raises RefusalError if it needs a model which is not there."""
    return DECIDERS[strategy.decider].build(strategy.options, models)


def picks_stops(strategy: Strategy) -> bool:
    """Say whether a strategy's decider names the distance of each stop."""
    return strategy.risk.asks_for_stop and DECIDERS[strategy.decider].picks_stops


def takes_instructions(strategy: Strategy) -> bool:
    """Say whether a strategy's decider has a place in its prompt for its owner's words."""
    return INSTRUCTIONS_KEY in DECIDERS[strategy.decider].options


def with_instructions(strategy: Strategy, instructions: str) -> Strategy:
    """Return a strategy with these words in place of its own, if it takes any."""
    if not (instructions and takes_instructions(strategy)):
        return strategy
    return replace(strategy, options={**strategy.options, INSTRUCTIONS_KEY: instructions})


def plans_exits(strategy: Strategy) -> bool:
    """Say whether a strategy's decider can give a buy a target, and a nearer stop."""
    return DECIDERS[strategy.decider].picks_stops


def most_found_pairs(strategy: Strategy) -> int:
    """Return how many pairs of its own a strategy's decider may find and trade."""
    search = DECIDERS[strategy.decider].pair_search
    return search.most if search and search.is_on(strategy) else 0


def without_pair_search(strategy: Strategy) -> Strategy:
    """Return a strategy whose decider finds no pairs of its own."""
    search = DECIDERS[strategy.decider].pair_search
    if not (search and strategy.options.get(search.option)):
        return strategy
    return replace(strategy, options={**strategy.options, search.option: False})


def least_buy(strategy: Strategy, pairs: int) -> Decimal:
    """Return the share of equity that must be worth an order, by sleeves, decider and caps."""
    sleeve = min(filter(None, split(ONE, strategy.shares).values()))
    asked = DECIDERS[strategy.decider].least_buy(strategy.options, strategy.risk, sleeve, pairs)
    return min(sleeve, asked, (strategy.risk.largest_buy_pct or Decimal(100)) / 100)


def models_asked(strategy: Strategy, models: Models) -> list[Model]:
    """Return the trader's two models and those that its strategy names, some more than once."""
    kind, options = DECIDERS[strategy.decider], strategy.options
    return [
        models.fast,
        models.deep,
        *(model for sleeve in strategy.sleeves for model in kind.asks(options, models, sleeve)),
        *(model for model, _ in kind.asks_daily(options, models)),
        *kind.asks_after(options, models),
    ]


def slot_cost(strategy: Strategy, sleeve: Sleeve, model: Model, calls: int, coins: int) -> Cost:
    """Estimate the calls of some of a sleeve's slots, in a portfolio with a number of coins."""
    shown = min(coins, len(strategy.pairs) or coins)
    size = DECIDERS[strategy.decider].call_size(strategy, sleeve, shown)
    return PromptOptions.of(strategy.options).cost(model, calls, size)


def expected_cost(
    strategy: Strategy, models: Models, days: float = DAYS_A_MONTH, coins: int = USUAL_COINS
) -> Cost:
    """Return the cost of every slot in some days. Raises RefusalError for a missing provider.

    Beside the portfolio's `coins`, it counts all that the decider may find for itself.
    """
    if not needs_model(strategy):
        return Cost()
    asks, coins = DECIDERS[strategy.decider].asks, coins + most_found_pairs(strategy)
    calls = (
        slot_cost(strategy, sleeve, model, round(sleeve.cadence.slots_a_day * days), coins)
        for sleeve in strategy.sleeves
        if sleeve.cadence
        for model in asks(strategy.options, models, sleeve)
    )
    daily = DECIDERS[strategy.decider].asks_daily(strategy.options, models)
    besides = (estimate_cost(model, round(a_day * days)) for model, a_day in daily)
    return sum((*calls, *besides), Cost())
