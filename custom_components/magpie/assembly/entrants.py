"""Turns an entry's options and subentries into the traders that race."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigSubentry
from homeassistant.const import CONF_CURRENCY, CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError

from ..common.errors import translated
from ..common.paths import folder
from ..const import (
    CONF_DECIDER,
    CONF_DEEP_MODEL,
    CONF_FALLBACKS,
    CONF_PAIRS,
    CONF_PROVIDER,
    CONF_SPAN,
    CONF_STRATEGY,
    LLM,
    RULES,
    SUBENTRY_ARM,
)
from ..engine.core.cadence import Cadence
from ..engine.core.errors import RefusalError
from ..engine.core.market import Pair
from ..engine.core.outcomes import Cause
from ..engine.core.records import PORTFOLIO
from ..engine.deciders.fault import Fault
from ..engine.llm.client import ModelSet
from ..engine.llm.names import choice_named, identity
from ..engine.llm.switchboard import Switchboard
from ..engine.strategies.loader import find_strategy
from ..engine.strategies.strategy import Strategy
from ..engine.trading.state.trader import Entrant, Role
from .market_options import CONF_PINNED

type Finder = Callable[[str], Awaitable[Strategy]]

_MISSING_PROVIDER = ("provider_missing", "model_needed")


async def async_find_strategy(hass: HomeAssistant, name: str) -> Strategy:
    """Load a preset or one of the user's files. Raises StrategyError."""
    return await hass.async_add_executor_job(find_strategy, name, folder(hass, "strategies"))


def with_decider(strategy: Strategy, trader: Mapping[str, Any]) -> Strategy:
    """Put a trader's rule in place of the strategy's decider, or its model in place of a rule."""
    decider = trader.get(CONF_DECIDER)
    if decider in RULES:
        options = {CONF_SPAN: trader[CONF_SPAN]} if CONF_SPAN in trader else {}
        return replace(strategy, decider=decider, options=options)
    if decider == LLM and not strategy.needs_model and not trader.get(CONF_STRATEGY):
        return replace(strategy, decider=LLM, options={})
    return strategy


def models_of(
    board: Switchboard, trader: Mapping[str, Any], *, brain: bool = False, payer: str = PORTFOLIO
) -> ModelSet:
    """Return the models that a trader's settings name. Raises RefusalError."""
    if CONF_MODEL not in trader:
        raise RefusalError("model_needed")
    deep = trader.get(CONF_DEEP_MODEL, "")
    return board.models(trader[CONF_PROVIDER], trader[CONF_MODEL], deep, brain=brain, trader=payer)


def chosen_pairs(options: Mapping[str, Any]) -> list[Pair]:
    """Return the pairs that a portfolio always has: its own, and the pinned ones."""
    return list(dict.fromkeys((*options[CONF_PAIRS], *options.get(CONF_PINNED, ()))))


def check_pairs(entry: ConfigEntry, strategy: Strategy) -> None:
    """Raise RefusalError if a strategy leaves none of the portfolio's coins to trade."""
    strategy.check_pairs(chosen_pairs(entry.options), entry.data[CONF_CURRENCY])


def refusal_text(error: RefusalError) -> str:
    """Put a refusal into words."""
    return f"{translated(HomeAssistantError, error.key, **error.placeholders)}."


async def async_entrants(entry: ConfigEntry, board: Switchboard, find: Finder) -> list[Entrant]:
    """Return the brain and then the arms. Only finding no strategy for the brain stops the lot."""
    shared = await find(entry.options[CONF_STRATEGY])
    brain = Entrant(Role.BRAIN, entry.title, Role.BRAIN, with_decider(shared, entry.options))
    entrants = [brain := _equipped(entry, brain, entry.options, board)]
    for subentry in entry.get_subentries_of_type(SUBENTRY_ARM):
        arm = await _async_arm(entry, subentry, shared, find)
        if not arm.fault:
            arm = _beside(brain, _equipped(entry, arm, subentry.data, board))
        entrants.append(arm)
    return entrants


async def _async_arm(
    entry: ConfigEntry, subentry: ConfigSubentry, shared: Strategy, find: Finder
) -> Entrant:
    """Return an arm without its models. One with no strategy of its own follows the brain's."""
    arm, strategy = Entrant(subentry.subentry_id, subentry.title, Role.ARM, shared), shared
    try:
        if name := subentry.data.get(CONF_STRATEGY):
            strategy = await find(name)
    except RefusalError as error:
        # Its sleeves keep its books in shape.
        idle = Strategy(str(name), LLM, strategy.sleeves)
        return _faulty(replace(arm, strategy=idle, own_rules=True), subentry.data, error)
    return replace(
        arm, strategy=with_decider(strategy, subentry.data), own_rules=strategy != shared
    )


def _equipped(
    entry: ConfigEntry, entrant: Entrant, settings: Mapping[str, Any], board: Switchboard
) -> Entrant:
    """Give a trader its models. One that cannot run gets a fault, and keeps sleeves and stops."""
    try:
        check_pairs(entry, entrant.strategy)
        if not entrant.strategy.needs_model:
            return entrant
        models = models_of(board, settings, brain=entrant.role is Role.BRAIN, payer=entrant.id)
        chain = [
            choice_named(text, "", board.connections) for text in settings.get(CONF_FALLBACKS, ())
        ]
        models = board.with_fallbacks(models, chain)
        entrant.strategy.build_decider(models)
    except RefusalError as error:
        return _faulty(entrant, settings, error)
    return replace(entrant, models=models)


def _faulty(entrant: Entrant, settings: Mapping[str, Any], error: RefusalError) -> Entrant:
    label = settings.get(CONF_MODEL, entrant.strategy.name)
    cause = Cause.NO_PROVIDER if error.key in _MISSING_PROVIDER else Cause.BAD_STRATEGY
    return replace(entrant, fault=Fault(label, cause, refusal_text(error)))


def _beside(brain: Entrant, arm: Entrant) -> Entrant:
    """Bench an arm that would only repeat the brain, or never trade. Its own rules make a rival."""
    strategy = arm.strategy
    if strategy.only_watches and not (strategy.needs_model or arm.own_rules):
        # One row a day is enough to say so.
        sleeves = tuple(replace(sleeve, cadence=Cadence("day")) for sleeve in strategy.sleeves)
        why = "The brain's strategy only observes. To trade, this arm needs one of its own."
        return replace(arm, strategy=replace(strategy, sleeves=sleeves), stands_aside=why)
    if not (brain.models and arm.models) or arm.strategy != brain.strategy:
        return arm
    if identity(arm.models.fast.label) != identity(brain.models.fast.label):
        return arm
    return replace(arm, stands_aside=f"{brain.models.fast.label} is the brain's own model.")
