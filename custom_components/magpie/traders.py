"""Turns an entry's options, subentries and strategy files into the traders that race."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from homeassistant.config_entries import ConfigEntry, ConfigSubentry
from homeassistant.const import CONF_CURRENCY, CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.storage import Store
from homeassistant.util import slugify
import probatio

from .const import (
    CONF_DECIDER,
    CONF_DEEP_MODEL,
    CONF_FALLBACKS,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_PROVIDER,
    CONF_SPAN,
    CONF_STRATEGY,
    DOMAIN,
    LLM,
    RULES,
    SUBENTRY_ARM,
)
from .engine.accounting.trader import Role, TraderConfig
from .engine.adapters.llm.client import ModelSet, ProviderModel
from .engine.adapters.llm.providers import choice_named, identity
from .engine.adapters.llm.registry import ProviderRegistry
from .engine.model.decisions import Fault
from .engine.model.errors import RefusalError
from .engine.model.events import Problem
from .engine.model.market import Pair
from .engine.model.outcomes import Cause
from .engine.model.records import PORTFOLIO
from .engine.model.strategy import Strategy
from .engine.model.time import Cadence
from .engine.strategies.catalog import build_decider, needs_model
from .engine.strategies.files import find_strategy
from .engine.strategies.schema import validate
from .helpers import translated
from .storage import folder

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
    if decider == LLM and not needs_model(strategy) and not trader.get(CONF_STRATEGY):
        return replace(strategy, decider=LLM, options={})
    return strategy


def models_of(
    board: ProviderRegistry,
    trader: Mapping[str, Any],
    *,
    brain: bool = False,
    payer: str = PORTFOLIO,
) -> ModelSet[ProviderModel]:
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


async def async_configs(
    entry: ConfigEntry, board: ProviderRegistry, find: Finder
) -> list[TraderConfig]:
    """Return the brain and then the arms. Only finding no strategy for the brain stops the lot."""
    shared = await find(entry.options[CONF_STRATEGY])
    brain = TraderConfig(Role.BRAIN, entry.title, Role.BRAIN, with_decider(shared, entry.options))
    configs = [brain := _equipped(entry, brain, entry.options, board)]
    for subentry in entry.get_subentries_of_type(SUBENTRY_ARM):
        arm = await _async_arm(entry, subentry, shared, find)
        if not arm.fault:
            arm = _beside(brain, _equipped(entry, arm, subentry.data, board))
        configs.append(arm)
    return configs


async def _async_arm(
    entry: ConfigEntry, subentry: ConfigSubentry, shared: Strategy, find: Finder
) -> TraderConfig:
    """Return an arm without its models. One with no strategy of its own follows the brain's."""
    arm, strategy = TraderConfig(subentry.subentry_id, subentry.title, Role.ARM, shared), shared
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
    entry: ConfigEntry, config: TraderConfig, settings: Mapping[str, Any], board: ProviderRegistry
) -> TraderConfig:
    """Give a trader its models. One that cannot run gets a fault, and keeps sleeves and stops."""
    try:
        check_pairs(entry, config.strategy)
        if not needs_model(config.strategy):
            return config
        own = models_of(board, settings, brain=config.role is Role.BRAIN, payer=config.id)
        chain = [
            choice_named(text, "", board.connections) for text in settings.get(CONF_FALLBACKS, ())
        ]
        models = board.with_fallbacks(own, chain)
        build_decider(config.strategy, models)
    except RefusalError as error:
        return _faulty(config, settings, error)
    return replace(config, models=models)


def _faulty(config: TraderConfig, settings: Mapping[str, Any], error: RefusalError) -> TraderConfig:
    label = settings.get(CONF_MODEL, config.strategy.name)
    cause = Cause.NO_PROVIDER if error.key in _MISSING_PROVIDER else Cause.BAD_STRATEGY
    return replace(config, fault=Fault(label, cause, refusal_text(error)))


def _beside(brain: TraderConfig, arm: TraderConfig) -> TraderConfig:
    """Bench an arm that would only repeat the brain, or never trade. Its own rules make a rival."""
    strategy = arm.strategy
    if strategy.only_watches and not (needs_model(strategy) or arm.own_rules):
        # One row a day is enough to say so.
        sleeves = tuple(replace(sleeve, cadence=Cadence("day")) for sleeve in strategy.sleeves)
        why = "The brain's strategy only observes. To trade, this arm needs one of its own."
        return replace(arm, strategy=replace(strategy, sleeves=sleeves), stands_aside=why)
    if not (brain.models and arm.models) or arm.strategy != brain.strategy:
        return arm
    if identity(arm.models.fast.label) != identity(brain.models.fast.label):
        return arm
    return replace(arm, stands_aside=f"{brain.models.fast.label} is the brain's own model.")


# How the keys end whose values are durations.
_DURATIONS = ("every", "horizon", "cooldown", "timeframe")


class StrategyCache:
    """The strategy files of one portfolio, each as it last ran.

    They are kept beside the config entry and not in the database: a feed's address may hold a key.
    """

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry, board: ProviderRegistry) -> None:
        self.problems: list[Problem] = []
        self._hass = hass
        self._entry = entry
        self._board = board
        self._store = strategy_store(hass, entry)
        self._kept: dict[str, Any] = {}
        self._found: dict[str, Strategy] = {}

    @classmethod
    async def async_open(
        cls, hass: HomeAssistant, entry: ConfigEntry, board: ProviderRegistry
    ) -> Self:
        """Read what was kept."""
        self = cls(hass, entry, board)
        self._kept = await self._store.async_load() or {}
        return self

    async def async_find(self, name: str) -> Strategy:
        """Return a strategy, or its last good version. With neither, raises RefusalError."""
        if name not in self._found:
            self._found[name] = await self._async_read(name)
        return self._found[name]

    async def async_save(self) -> None:
        """Keep the files that are in use, now that the portfolio has opened with them."""
        files = {name: found.document for name, found in self._found.items() if "." in name}
        if files != self._kept:
            await self._store.async_save(files)

    async def _async_read(self, name: str) -> Strategy:
        try:
            strategy = await async_find_strategy(self._hass, name)
            if name in self._kept and strategy.document != self._kept[name]:
                self._check(strategy)
        except RefusalError as error:
            # A later release may no longer accept what an earlier one kept.
            with suppress(KeyError, probatio.Invalid):
                last = await self._hass.async_add_executor_job(validate, self._kept[name])
                texts = {"file": name, "error": refusal_text(error)}
                arm = name != self._entry.options[CONF_STRATEGY]
                broken = Problem("strategy_broken", texts, slugify(name), repair=True, arm=arm)
                self.problems.append(broken)
                return last
            raise
        return strategy

    def _check(self, strategy: Strategy) -> None:
        """Refuse an edit that names none of the portfolio's coins, or a provider that it lacks."""
        check_pairs(self._entry, strategy)
        if provider := next(iter(self._board.connections), None):
            build_decider(strategy, self._board.models(provider, "any"))


def strategy_store(hass: HomeAssistant, entry: ConfigEntry) -> Store[dict[str, Any]]:
    """Return where a portfolio keeps its strategies."""
    key = f"{DOMAIN}.{entry.entry_id}.strategies"
    return _ShelfStore(hass, 1, key, private=True, atomic_writes=True, minor_version=2)


class _ShelfStore(Store[dict[str, Any]]):
    async def _async_migrate_func(
        self, old_major_version: int, old_minor_version: int, old_data: dict[str, Any]
    ) -> dict[str, Any]:
        return {name: _as_it_ran(document) for name, document in old_data.items()}


def _as_it_ran(value: Any, key: str = "") -> Any:
    """Write a duration such as `15M`, which is now refused, as the minutes that it was."""
    if isinstance(value, dict):
        return {name: _as_it_ran(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_as_it_ran(each) for each in value]
    return value.replace("M", "m") if key.endswith(_DURATIONS) else value
