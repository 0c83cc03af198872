"""Makes an arm the brain: the settings that this takes, its checks, and what it changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.const import CONF_CURRENCY, CONF_MODEL
from homeassistant.core import HomeAssistant

from ..const import (
    CONF_DECIDER,
    CONF_DEEP_MODEL,
    CONF_INHERITED,
    CONF_INSTRUCTIONS,
    CONF_PROMOTED,
    CONF_PROVIDER,
    CONF_SPAN,
    CONF_STRATEGY,
    LLM,
    SUBENTRY_ARM,
)
from ..engine.accounting.trader import Role, Trader
from ..engine.model.errors import RefusalError
from ..engine.model.strategy import Strategy
from ..engine.strategies.catalog import needs_model
from ..helpers import async_texts, venue_of
from ..risk_options import CONF_STOPS, with_rules
from ..runtime import Runtime
from .arm import unused_name
from .fields import FormError, async_check_fit, async_check_strategy
from .models import ModelCatalog
from .terms import CONF_GUARDED, Line, LiveTerms, balances_of, worded

FORMER_BRAIN = "Former brain"
# The settings that make a trader what it is, in an entry's options or in an arm's subentry.
TRADER_KEYS = (
    *(CONF_STRATEGY, CONF_INHERITED, CONF_DECIDER, CONF_SPAN, CONF_INSTRUCTIONS),
    *(CONF_PROVIDER, CONF_MODEL, CONF_DEEP_MODEL),
)


class Arm(NamedTuple):
    """An arm's name and settings."""

    name: str
    data: Mapping[str, Any]


class Lineup(NamedTuple):
    """A portfolio's options, which hold its brain, and its arms by id."""

    options: dict[str, Any]
    arms: dict[str, Arm]

    @classmethod
    def of(cls, entry: ConfigEntry) -> Self:
        """Read an entry."""
        arms = entry.get_subentries_of_type(SUBENTRY_ARM)
        return cls(dict(entry.options), {a.subentry_id: Arm(a.title, dict(a.data)) for a in arms})

    def promoting(self, key: str, portfolio: str) -> Lineup:
        """Return it with an arm and the brain in each other's place. All keep their strategies."""
        promoted, before = _essential(self.arms[key].data), self.options[CONF_STRATEGY]
        if told := _instructions(promoted, self.options):
            promoted[CONF_INSTRUCTIONS] = told
        if not promoted.get(CONF_STRATEGY):
            promoted |= {CONF_STRATEGY: before, CONF_INHERITED: True}
        shared = {name: held for name, held in self.options.items() if name not in TRADER_KEYS}
        others = (arm.name for other, arm in self.arms.items() if other != key)
        former = Arm(unused_name(FORMER_BRAIN, (portfolio, *others)), _following(self.options))

        def carried_on(arm: Arm) -> Arm:
            data = _keeping_strategy(arm.data, before, promoted[CONF_STRATEGY])
            told = _instructions(arm.data, self.options)
            if CONF_MODEL in data and _instructions(data, promoted) != told:
                data = {**data, CONF_INSTRUCTIONS: told}
            return Arm(arm.name, data)

        arms = {other: carried_on(arm) for other, arm in (self.arms | {key: former}).items()}
        return Lineup(shared | promoted, arms)


def _instructions(arm: Mapping[str, Any], brain: Mapping[str, Any]) -> str:
    """Return an arm's instructions. On the brain's strategy, with none of its own, the brain's."""
    follows = arm.get(CONF_STRATEGY) in (None, "", brain[CONF_STRATEGY])
    return str(arm.get(CONF_INSTRUCTIONS, brain.get(CONF_INSTRUCTIONS, "") if follows else ""))


def _essential(trader: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: trader[name] for name in TRADER_KEYS if name in trader}
    if own.get(CONF_DECIDER) == LLM and CONF_MODEL not in own:
        # It stood for whichever rule its file names.
        del own[CONF_DECIDER]
    return own


def _following(trader: Mapping[str, Any]) -> dict[str, Any]:
    own = _essential(trader)
    return {name: own[name] for name in own if name not in (CONF_STRATEGY, CONF_INHERITED)}


def _keeping_strategy(arm: Mapping[str, Any], before: str, after: str) -> Mapping[str, Any]:
    """Keep an arm on its strategy while the brain's changes, so that its record goes on."""
    own = arm.get(CONF_STRATEGY) or before
    if own == before != after:
        return _essential(arm) | {CONF_STRATEGY: before, CONF_INHERITED: True}
    return _following(arm) if own == after and arm.get(CONF_INHERITED) else arm


@dataclass(frozen=True, slots=True)
class Promotion:
    """A promotion that has passed the checks of the forms. Nothing changes before `async_make`."""

    runtime: Runtime
    arm: Trader
    lineup: Lineup
    terms: LiveTerms
    cost: Mapping[str, str]

    @classmethod
    async def async_plan(cls, runtime: Runtime, key: str, *, stops: bool, guarded: bool) -> Self:
        """Check a promotion, or raise RefusalError. A new live strategy gets the chosen guards."""
        hass, entry, brain = runtime.hass, runtime.entry, runtime.portfolio.brain
        arm = next((t for t in runtime.portfolio.traders if t.id == key), None)
        if arm is None or arm.config.role is not Role.ARM or key not in entry.subentries:
            raise RefusalError("not_an_arm")
        name, fault = arm.config.name, arm.config.fault
        if why := fault.message if fault else arm.config.stands_aside:
            raise RefusalError("cannot_promote", trader=name, error=why.removesuffix("."))
        lineup, catalog = Lineup.of(entry).promoting(key, entry.title), ModelCatalog.of(hass, entry)
        file, settings = lineup.options[CONF_STRATEGY], {**entry.data, **lineup.options}
        try:
            terms = LiveTerms(hass, await async_check_strategy(hass, file), settings)
            await async_check_fit(hass, terms.strategy, settings)
            cost = catalog.expected(terms.running, lineup.options)
        except FormError as error:
            raise await _async_refusal(hass, name, error) from error
        if terms.strategy.document != arm.strategy.document:
            raise RefusalError("edited_since_start", file=file)
        if venue_of(entry).real_money:
            if file != entry.options[CONF_STRATEGY]:
                ticked = {CONF_STOPS: stops, CONF_GUARDED: guarded and not terms.has_limits}
                guards = terms.guards(ticked)
                lineup.options.update(guards)
                terms = terms.with_options(guards)
            if _drops_stops(brain, terms.running):
                raise RefusalError("stops_needed")
        return cls(runtime, arm, lineup, terms, catalog.cost_texts(cost))

    async def async_changes(self) -> list[str]:
        """Say what will change and, with real money, on what terms the new brain trades."""
        texts = await async_texts(self.runtime.hass, "common")
        live = self.terms.lines() if venue_of(self.runtime.entry).real_money else ()
        return [worded(line, texts) for line in (*self._lines(), *live)]

    async def async_make(self) -> None:
        """Test the models, store the settings, and wait for the portfolio to start again."""
        hass, entry, portfolio = self.runtime.hass, self.runtime.entry, self.runtime.portfolio
        if needs_model(self.terms.running):
            trader = {CONF_DEEP_MODEL: "", **self.lineup.options}
            try:
                await ModelCatalog.of(hass, entry).async_test_models(trader)
            except FormError as error:
                raise await _async_refusal(hass, self.arm.config.name, error) from error
        if not portfolio.risk.closing:
            # The two track records change books at these prices.
            await portfolio.valuer.record(portfolio.market.mids)
        if portfolio.risk.closing:
            raise RefusalError("changed_meanwhile")
        # With no pause between them, Home Assistant stores these changes in one write.
        promoted = [*entry.data.get(CONF_PROMOTED, ()), self.arm.id]
        data, update = {**entry.data, CONF_PROMOTED: promoted}, hass.config_entries
        update.async_update_entry(entry, data=data, options=self.lineup.options)
        for key, arm in self.lineup.arms.items():
            update.async_update_subentry(
                entry, entry.subentries[key], title=arm.name, data=arm.data
            )
        async with entry.setup_lock:
            if entry.state is not ConfigEntryState.LOADED:
                raise RefusalError("promoted_but_stopped")

    def _lines(self) -> Iterator[Line]:
        portfolio, arm, strategy = self.runtime.portfolio, self.arm, self.terms.running
        brain, name = portfolio.brain, arm.config.name
        yield "promoted", name, arm.decider.label, strategy.name
        yield "demoted", brain.decider.label, self.lineup.arms[arm.id].name, name
        yield "books_stay", balances_of(brain.books, self.runtime.entry.data[CONF_CURRENCY])
        if strategy.shares.keys() != brain.strategy.shares.keys():
            yield "regrouped", ", ".join(strategy.shares)
        if strategy.risk != arm.strategy.risk:
            yield ("other_limits",)
        if _drops_stops(brain, strategy):
            yield ("stops_end",)
        limited = [
            other.config.name
            for other in portfolio.traders
            if other is not arm and other.id in self.lineup.arms and other.config.common_rules
            if with_rules(other.strategy, self.lineup.options) != other.strategy
        ]
        if limited:
            yield "arms_limited", ", ".join(limited)
        if needs_model(strategy):
            yield "tested", *self.runtime.analytics.skill.sentences(self.terms.candidate, [arm])
            yield "monthly_cost", self.cost["cost"]


def _drops_stops(brain: Trader, strategy: Strategy) -> bool:
    # With its file broken, a brain's stops rest although its policy is unknown.
    protected = brain.strategy.risk.has_stops or brain.config.fault
    return bool(brain.books.volumes and protected and not strategy.risk.has_stops)


async def _async_refusal(hass: HomeAssistant, trader: str, error: FormError) -> RefusalError:
    """Word a form's error for an action."""
    text = (await async_texts(hass, "config.error"))[error.errors["base"]]
    words = text.format_map(error.placeholders).removesuffix(".")
    return RefusalError("cannot_promote", trader=trader, error=words)
