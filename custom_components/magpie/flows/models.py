"""The fields that name models, the call that tests one, and what they are expected to cost."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.selector import TextSelector, TextSelectorConfig
import probatio

from ..const import (
    CONF_BUDGET,
    CONF_DEEP_MODEL,
    CONF_INSTRUCTIONS,
    CONF_MAX_UNKNOWN_CALLS,
    CONF_PRICES,
    CONF_PROVIDER,
    CONF_STRATEGY,
)
from ..engine.adapters.llm.answers import try_model
from ..engine.adapters.llm.budget import DEFAULT_BUDGET_USD, DEFAULT_MAX_UNKNOWN_CALLS
from ..engine.adapters.llm.client import MAX_MODEL_NAME
from ..engine.adapters.llm.pricing import EFFORT_GUESS, LIST_PRICES, PRICES_DATED, Cost
from ..engine.adapters.llm.providers import PROVIDERS, Choice, choice_named
from ..engine.adapters.llm.registry import list_models
from ..engine.analytics.daily_ranking import ranking_cost
from ..engine.model.errors import RefusalError
from ..engine.model.money import CENT
from ..engine.model.outcomes import Cause
from ..engine.model.strategy import Strategy
from ..engine.strategies.briefing import MAX_INSTRUCTIONS
from ..engine.strategies.catalog import (
    expected_cost,
    needs_model,
    takes_instructions,
    with_instructions,
    without_pair_search,
)
from ..providers import AI_TASK, access_of, connect, providers_of
from ..risk_options import with_rules
from ..traders import (
    coin_count,
    keeps_to_chosen_coins,
    models_of,
    ranks_daily,
    refusal_text,
)
from .fields import FormError, dropdown


@dataclass(slots=True)
class ModelCatalog:
    """The providers that a form works with, saved or not, and the portfolio's options.

    `settings` are the data and options that the portfolio will have, which size its prompts.
    """

    hass: HomeAssistant
    providers: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, hass: HomeAssistant, entry: ConfigEntry) -> ModelCatalog:
        """Start from what an entry has."""
        return cls(hass, dict(providers_of(entry)), entry.options, {**entry.data, **entry.options})

    def usual_model(self, name: str) -> str:
        """Return the model that a provider is asked for when none is named, if there is one."""
        data = self.providers[name]
        return str(data.get(CONF_MODEL) or PROVIDERS[data[CONF_PROVIDER]].fast)

    def second_model(self, name: str) -> str:
        """Return a provider's deep model as a rival to its usual one, or else the usual one."""
        return PROVIDERS[self.providers[name][CONF_PROVIDER]].deep or self.usual_model(name)

    async def async_names(self, name: str) -> list[str]:
        """Return a provider's own list, or until that can be had, the models with a list price."""
        access = access_of(name, self.providers[name])
        if access.provider == AI_TASK:
            return sorted(self.hass.states.async_entity_ids(AI_TASK))
        listed = []
        if access.api_key or access.base_url:
            listed = await list_models(access, async_get_clientsession(self.hass))
        priced = [model for provider, model in LIST_PRICES if provider == access.provider]
        return [*PROVIDERS[access.provider].presets, *(listed or priced)]

    async def async_choices(self) -> list[Choice]:
        """Return the models of every provider."""
        lists = await asyncio.gather(*map(self.async_names, self.providers))
        found = zip(self.providers, lists, strict=True)
        return [Choice(name, model) for name, models in found for model in models]

    async def async_fields(self, name: str, usual: str = "") -> dict[Any, Any]:
        """Return the fields for the fast model and the deep one, which may live elsewhere."""
        choices = await self.async_choices()
        own = [choice.model for choice in choices if choice.provider == name]
        others = [str(choice) for choice in choices if choice.provider != name]
        fast = usual or self.usual_model(name) or probatio.UNDEFINED
        return {
            probatio.Optional(CONF_MODEL, default=fast): dropdown(own, custom=True),
            # No default: a form leaves out a field that has been cleared.
            probatio.Optional(CONF_DEEP_MODEL): dropdown(own + others, custom=True),
        }

    async def async_read(self, name: str, answers: Mapping[str, Any]) -> dict[str, str]:
        """Return the provider and models of a trader, or raise FormError."""
        fast, deep = (answers.get(key, "").strip() for key in (CONF_MODEL, CONF_DEEP_MODEL))
        if not fast:
            if len(names := await self.async_names(name)) != 1:
                raise FormError("pick_model" if names else "no_models", field=CONF_MODEL)
            fast = names[0]
        self.check(fast, name, CONF_MODEL)
        self.check(deep or fast, name, CONF_DEEP_MODEL)
        return {CONF_PROVIDER: name, CONF_MODEL: fast, CONF_DEEP_MODEL: deep}

    def check(self, text: str, usual: str, field: str) -> Choice:
        """Return the model that a text names, or raise FormError."""
        choice = choice_named(text, usual, self.providers)
        if not (choice.provider and 0 < len(choice.model) <= MAX_MODEL_NAME and text.isprintable()):
            raise FormError("bad_model", text[:80], field)
        if choice.provider not in self.providers:
            raise FormError("provider_missing", choice.provider, field)
        return choice

    async def async_test(self, name: str, model: str, excused: Collection[Cause] = ()) -> None:
        """Make one small real call, or raise FormError. A model list would prove nothing."""
        answer = await try_model(connect(self.hass, self.providers).model(model, name))
        if answer.cause and answer.cause not in excused:
            raise FormError(answer.cause, f"{model}: {answer.message}")

    async def async_test_models(self, trader: Mapping[str, Any]) -> None:
        """Test a trader's fast model and its deep one, or raise FormError."""
        name, fast, deep = (trader[key] for key in (CONF_PROVIDER, CONF_MODEL, CONF_DEEP_MODEL))
        await self.async_test(name, fast)
        if deep not in ("", fast):
            # A limit shows that the name is right, and a deep model's free quota is small.
            await self.async_test(name, deep, (Cause.RATE_LIMITED,))

    def as_arm(self, arm: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return an arm's settings, with the instructions that it would take from the brain."""
        if not self._on_brains_strategy(arm):
            return arm
        return {CONF_INSTRUCTIONS: self.settings.get(CONF_INSTRUCTIONS, ""), **arm}

    def _on_brains_strategy(self, trader: Mapping[str, Any]) -> bool:
        return trader.get(CONF_STRATEGY) in (None, self.settings[CONF_STRATEGY])

    def expected(self, strategy: Strategy, trader: Mapping[str, Any]) -> Cost:
        """Return a trader's cost for a month, or raise FormError if it lacks a provider."""
        if not needs_model(strategy):
            return Cost()
        registry = connect(self.hass, self.providers, self.options.get(CONF_PRICES, ""))
        strategy = with_instructions(strategy, trader.get(CONF_INSTRUCTIONS, ""))
        settings = self.settings
        if self._on_brains_strategy(trader):
            strategy = with_rules(strategy, settings)
            if keeps_to_chosen_coins(settings):
                strategy = without_pair_search(strategy)
        try:
            models = models_of(registry, trader)
            ranking = ranking_cost(models.fast if ranks_daily(settings) else None, strategy)
            return expected_cost(strategy, models, coins=coin_count(settings)) + ranking
        except RefusalError as error:
            raise FormError("bad_strategy", refusal_text(error)) from error

    def preview(self, strategy: Strategy, trader: Mapping[str, Any]) -> dict[str, str]:
        """Return the placeholders for the cost of a trader that has not been checked yet."""
        try:
            return self.cost_texts(self.expected(strategy, trader))
        except FormError:
            return self.cost_texts(None)

    def cost_texts(self, cost: Cost | None) -> dict[str, str]:
        """Return the placeholders that state a monthly cost, or with None that it is unknown."""
        if cost is None:
            return self.cost_texts(Cost(unknown_calls=1)) | {"calls": "?"}
        if cost.usd is None:
            usd = "unknown"
        elif cost.unknown_calls:
            usd = f"over {cost.usd:,.2f} USD"
        else:
            usd = f"{max(cost.usd, CENT) if cost.usd else 0:,.2f} USD"
        if cost.effort_guessed:
            usd += f" ({EFFORT_GUESS})"
        cap = self.options.get(CONF_MAX_UNKNOWN_CALLS, DEFAULT_MAX_UNKNOWN_CALLS)
        if cost.unknown_calls > cap:
            usd += f" (it stops after {cap:,.0f} calls, unless you give the model a price)"
        return {
            "cost": usd,
            "calls": f"{cost.calls:,}",
            "budget": f"{self.options.get(CONF_BUDGET, DEFAULT_BUDGET_USD):,.2f}",
            "dated": PRICES_DATED,
        }


def instructions_field(strategy: Strategy) -> dict[Any, Any]:
    """Return the field for the owner's words, if the strategy's prompt has a place for them."""
    text = TextSelector(TextSelectorConfig(multiline=True))
    return {probatio.Optional(CONF_INSTRUCTIONS): text} if takes_instructions(strategy) else {}


def read_instructions(answers: Mapping[str, Any]) -> dict[str, str]:
    """Return the setting that `instructions_field` makes, if any. Raises FormError."""
    text = answers.get(CONF_INSTRUCTIONS, "").strip()
    if len(text) > MAX_INSTRUCTIONS:
        raise FormError("long_instructions", f"{MAX_INSTRUCTIONS:,}", CONF_INSTRUCTIONS)
    return {CONF_INSTRUCTIONS: text} if text else {}
