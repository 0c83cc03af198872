"""Turns an entry's options, subentries and strategy files into the traders that race."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection
from typing import Any, Self

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_CURRENCY, CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.storage import Store
from homeassistant.util import slugify
import probatio

from .const import (
    CONF_DAILY_RANKING,
    CONF_DECIDER,
    CONF_DEEP_MODEL,
    CONF_DYNAMIC,
    CONF_FALLBACKS,
    CONF_INHERITED,
    CONF_INSTRUCTIONS,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_PROVIDER,
    CONF_SPAN,
    CONF_STRATEGY,
    CONF_TOP,
    CONF_VENUE,
    DOMAIN,
    LLM,
    RULES,
    SUBENTRY_ARM,
)
from .engine.accounting.books import saved_books
from .engine.accounting.trader import PROFILE, Role, TraderConfig
from .engine.adapters.catalog import VENUES
from .engine.adapters.llm.client import ModelSet, ProviderModel
from .engine.adapters.llm.providers import choice_named, identity
from .engine.adapters.llm.registry import ProviderRegistry
from .engine.adapters.sqlite import reads
from .engine.adapters.sqlite.database import Database
from .engine.model.decisions import Fault, Sleeve
from .engine.model.errors import RefusalError
from .engine.model.events import Problem, Problems
from .engine.model.market import Pair
from .engine.model.money import ONE, ZERO
from .engine.model.outcomes import Cause
from .engine.model.records import PORTFOLIO
from .engine.model.state import StateStore
from .engine.model.strategy import Strategy
from .engine.model.time import CALENDAR_STEPS, DAY, Cadence, parse_duration
from .engine.strategies.catalog import build_decider, needs_model, with_instructions
from .engine.strategies.files import find_strategy
from .engine.strategies.schema import validate
from .helpers import translated, venue_of
from .providers import connect, providers_of
from .risk_options import CONF_DISCOVERY, lifts_limits, on_chosen_coins, under_rules
from .storage import folder

DEFAULT_DAILY_RANKING = True
_MISSING_PROVIDER = ("provider_missing", "model_needed")
# How the keys end whose values are durations.
_DURATIONS = ("every", "horizon", "cooldown", "timeframe")


async def async_find_strategy(hass: HomeAssistant, name: str) -> Strategy:
    """Load a preset or one of the user's files. Raises StrategyError."""
    return await hass.async_add_executor_job(find_strategy, name, folder(hass, "strategies"))


def with_decider(strategy: Strategy, trader: Mapping[str, Any]) -> Strategy:
    """Put a trader's rule in place of the strategy's decider, or its model in place of a rule.

    The instructions from its form take the place of the file's.
    """
    decider = trader.get(CONF_DECIDER)
    if decider in RULES:
        options = {CONF_SPAN: trader[CONF_SPAN]} if CONF_SPAN in trader else {}
        return replace(strategy, decider=decider, options=options)
    follows = trader.get(CONF_INHERITED) or not trader.get(CONF_STRATEGY)
    if decider == LLM and not needs_model(strategy) and follows:
        strategy = replace(strategy, decider=LLM, options={})
    return with_instructions(strategy, trader.get(CONF_INSTRUCTIONS, ""))


def models_of(
    registry: ProviderRegistry,
    trader: Mapping[str, Any],
    *,
    brain: bool = False,
    payer: str = PORTFOLIO,
) -> ModelSet[ProviderModel]:
    """Return the models that a trader's settings name. Raises RefusalError."""
    if CONF_MODEL not in trader:
        raise RefusalError("model_needed")
    deep = trader.get(CONF_DEEP_MODEL, "")
    return registry.models(
        trader[CONF_PROVIDER], trader[CONF_MODEL], deep, brain=brain, trader=payer
    )


def ranks_daily(options: Mapping[str, Any]) -> bool:
    """Say whether a portfolio's models are asked the daily ranking."""
    return bool(options.get(CONF_DAILY_RANKING, DEFAULT_DAILY_RANKING))


def chosen_pairs(options: Mapping[str, Any]) -> list[Pair]:
    """Return the pairs that a portfolio always has: its own, and the pinned ones."""
    return list(dict.fromkeys((*options[CONF_PAIRS], *options.get(CONF_PINNED, ()))))


def coin_count(options: Mapping[str, Any]) -> int:
    """Return how many coins a portfolio shows its traders, the top altcoins included."""
    return len(chosen_pairs(options)) + (int(options[CONF_TOP]) if options.get(CONF_DYNAMIC) else 0)


def keeps_to_chosen_coins(settings: Mapping[str, Any]) -> bool:
    """Real money goes only into coins that its owner has picked, or has agreed to leave open."""
    return VENUES[settings[CONF_VENUE]].real_money and not settings.get(CONF_DISCOVERY)


def check_pairs(entry: ConfigEntry, strategy: Strategy) -> None:
    """Raise RefusalError if a strategy leaves none of the portfolio's coins to trade."""
    strategy.check_pairs(chosen_pairs(entry.options), entry.data[CONF_CURRENCY])


def refusal_text(error: RefusalError) -> str:
    """Put a refusal into words."""
    return f"{translated(HomeAssistantError, error.key, **error.placeholders)}."


async def async_configs(
    entry: ConfigEntry, registry: ProviderRegistry, strategies: StrategyCache, database: Database
) -> list[TraderConfig]:
    """Return the brain and then the arms, under the options' rules.

    Raises RefusalError only if the brain has neither a strategy nor any books to look after.
    """
    brain_strategy, shared = entry.options[CONF_STRATEGY], None
    configs: list[TraderConfig] = []
    arms = entry.get_subentries_of_type(SUBENTRY_ARM)
    for key, name, role, settings in (
        (Role.BRAIN, entry.title, Role.BRAIN, entry.options),
        *((arm.subentry_id, arm.title, Role.ARM, arm.data) for arm in arms),
    ):
        file = settings.get(CONF_STRATEGY) or brain_strategy
        try:
            strategy = await strategies.async_find(file)
        except RefusalError as error:
            sleeves = await database.read(_sleeves_in_books, key)
            if not (sleeves or configs):
                raise
            idle = Strategy(file, LLM, sleeves or configs[0].strategy.sleeves)
            config = TraderConfig(key, name, role, idle, own_rules=file != brain_strategy)
            configs.append(_faulty(config, settings, error))
            continue
        if role is Role.BRAIN:
            shared = strategy
        decided = with_decider(strategy, settings)
        if strategy == shared and CONF_INSTRUCTIONS not in settings:
            # A rival on the brain's strategy gets the brain's prompt, or the race would be unfair.
            decided = with_instructions(decided, entry.options.get(CONF_INSTRUCTIONS, ""))
        own, inherited = strategy != shared, settings.get(CONF_INHERITED, False)
        config = TraderConfig(key, name, role, decided, own_rules=own, inherited=inherited)
        config = _with_models(entry, config, settings, registry)
        configs.append(_stand_aside_if_needless(configs[0], config) if configs else config)
    if keeps_to_chosen_coins({**entry.data, **entry.options}):
        configs = on_chosen_coins(configs)
    return under_rules(configs, entry.options)


def _sleeves_in_books(connection: Connection, trader: str) -> tuple[Sleeve, ...]:
    """Return a trader's sleeves as they last ran, so that nothing in its books is moved.

    Their shares are not stored, so each is given the part of the books that it has now.
    """
    saved = reads.saved(connection)
    if (profile := StateStore(saved.state).of(trader).get(PROFILE)) is None:
        return ()
    books = saved_books(trader, saved)
    sizes = {name: books[name].banked for name in profile.cadences}
    if not any(sizes.values()):
        sizes = {name: ONE if name in books.sleeves else ZERO for name in sizes}
    total = sum(sizes.values())
    return tuple(
        Sleeve(name, sizes[name] / total, _cadence_named(text), DAY)
        for name, text in profile.cadences.items()
    )


def _cadence_named(text: str) -> Cadence | None:
    if text == str(None):
        return None
    return Cadence(text if text in CALENDAR_STEPS else parse_duration(text))


def _with_models(
    entry: ConfigEntry,
    config: TraderConfig,
    settings: Mapping[str, Any],
    registry: ProviderRegistry,
) -> TraderConfig:
    """Give a trader its models. One that cannot run gets a fault, and keeps sleeves and stops."""
    try:
        check_pairs(entry, config.strategy)
        if not needs_model(config.strategy):
            return config
        own = models_of(registry, settings, brain=config.role is Role.BRAIN, payer=config.id)
        chain = [
            choice_named(text, "", registry.connections)
            for text in settings.get(CONF_FALLBACKS, ())
        ]
        models = registry.with_fallbacks(own, chain)
        build_decider(config.strategy, models)
    except RefusalError as error:
        return _faulty(config, settings, error)
    # Without fallbacks or the brain's rights: it tests one model, and gives way to trading.
    ranker = models_of(registry, settings, payer=config.id).fast
    return replace(config, models=models, ranks_with=ranker if ranks_daily(entry.options) else None)


def _faulty(config: TraderConfig, settings: Mapping[str, Any], error: RefusalError) -> TraderConfig:
    label = settings.get(CONF_MODEL, config.strategy.name)
    cause = Cause.NO_PROVIDER if error.key in _MISSING_PROVIDER else Cause.BAD_STRATEGY
    return replace(config, fault=Fault(label, cause, refusal_text(error)))


def _stand_aside_if_needless(brain: TraderConfig, arm: TraderConfig) -> TraderConfig:
    """Stand an arm aside if it would only repeat the brain, or never trade."""
    strategy = arm.strategy
    if strategy.only_watches and arm.common_rules and not needs_model(strategy):
        # One row a day is enough to say so.
        sleeves = tuple(replace(sleeve, cadence=Cadence("day")) for sleeve in strategy.sleeves)
        why = "The brain's strategy only observes. To trade, this arm needs one of its own."
        return replace(arm, strategy=replace(strategy, sleeves=sleeves), stands_aside=why)
    if not (brain.models and arm.models) or arm.strategy != brain.strategy:
        return arm
    if identity(arm.models.fast.label) != identity(brain.models.fast.label):
        return arm
    why = f"{brain.models.fast.label} is the brain's own model."
    return replace(arm, stands_aside=why, ranks_with=None)


class StrategyCache:
    """The strategy files of one portfolio, each as it last ran.

    They are stored beside the config entry, not in the database: a feed's address may hold a key.
    """

    def __init__(
        self,
        hass: HomeAssistant,
        entry: ConfigEntry,
        store: Store[dict[str, Any]],
        last_good: Mapping[str, Any],
    ) -> None:
        self._hass = hass
        self._entry = entry
        self._store = store
        self._last_good = last_good
        self._found: dict[str, Strategy] = {}
        self._problems: list[Problem] = []

    @classmethod
    async def async_open(cls, hass: HomeAssistant, entry: ConfigEntry) -> Self:
        """Read the versions that last ran."""
        store = strategy_store(hass, entry)
        return cls(hass, entry, store, await store.async_load() or {})

    async def async_find(self, name: str) -> Strategy:
        """Return a strategy, or its last good version. With neither, raises RefusalError."""
        if name not in self._found:
            self._found[name] = await self._async_read(name)
        return self._found[name]

    async def async_record_start(self, problems: Problems) -> None:
        """Store the files that a portfolio has opened with, and report the edits not taken."""
        problems.report("strategies", *self._problems)
        files = {name: found.document for name, found in self._found.items() if "." in name}
        if files != self._last_good:
            await self._store.async_save(files)

    async def async_accept(self, name: str, strategy: Strategy) -> None:
        """Store an edit that the owner has confirmed as the version that last ran."""
        await self._store.async_save({**self._last_good, name: strategy.document})

    async def _async_read(self, name: str) -> Strategy:
        entry = self._entry
        arm = name != entry.options[CONF_STRATEGY]
        try:
            strategy = await async_find_strategy(self._hass, name)
            if self._last_good.get(name, strategy.document) == strategy.document:
                return strategy
            self._check(strategy)
        except RefusalError as error:
            if (last := await self._async_last_good(name)) is None:
                raise
            texts = {"file": name, "error": refusal_text(error)}
            broken = Problem("strategy_broken", texts, slugify(name), repair=True, arm=arm)
            self._problems.append(broken)
            return last
        if venue_of(entry).real_money and not arm:
            last = await self._async_last_good(name)
            if last and lifts_limits(last, strategy, entry.options):
                self._problems.append(Problem("limits_dropped", {"file": name}, repair=True))
                return last
        return strategy

    async def _async_last_good(self, name: str) -> Strategy | None:
        # A later release may no longer accept what an earlier one stored.
        with suppress(KeyError, probatio.Invalid):
            return await self._hass.async_add_executor_job(validate, self._last_good[name])
        return None

    def _check(self, strategy: Strategy) -> None:
        """Refuse an edit that names none of the portfolio's coins, or a provider that it lacks."""
        check_pairs(self._entry, strategy)
        registry = connect(self._hass, providers_of(self._entry))
        if provider := next(iter(registry.connections), None):
            build_decider(strategy, registry.models(provider, "any"))


def strategy_store(hass: HomeAssistant, entry: ConfigEntry) -> Store[dict[str, Any]]:
    """Return where a portfolio keeps its strategies."""
    key = f"{DOMAIN}.{entry.entry_id}.strategies"
    return _StrategyStore(hass, 1, key, private=True, atomic_writes=True, minor_version=2)


class _StrategyStore(Store[dict[str, Any]]):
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
