"""The forms that choose a brain: its strategy, and then its models or a rule in their place."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_API_KEY, CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.data_entry_flow import AbortFlow
import probatio

from ..const import CONF_DECIDER, CONF_DEEP_MODEL, CONF_PROVIDER, CONF_STRATEGY, NO_PROVIDER, RULES
from ..engine.adapters.llm.providers import PROVIDERS
from ..engine.model.money import plain
from ..engine.model.outcomes import Cause
from ..engine.strategies.catalog import needs_model
from ..engine.strategies.files import DEFAULT_PRESET
from ..helpers import async_texts
from ..risk_options import with_rules
from .draft import Draft
from .fields import SECRET, Form, FormError, async_check_strategy, async_strategy_selector, dropdown
from .models import ModelCatalog, instructions_field, read_instructions
from .provider import access_fields, access_from, async_provider_texts, without_key
from .saving import save_provider, start_again

# The presets between which a newcomer chooses.
_COMPARED = (DEFAULT_PRESET, "patient")
# The provider accepted the key before any of these could happen.
_KEY_WORKED = (Cause.MODEL_RETIRED, Cause.REFUSED, Cause.TRUNCATED, Cause.MALFORMED)


async def async_brain_fields(draft: Draft) -> dict[Any, Any]:
    """Return the fields that `async_read_brain` reads."""
    strategies = await async_strategy_selector(draft.hass)
    names = dict.fromkeys([*PROVIDERS, *draft.catalog().providers, NO_PROVIDER])
    return {
        probatio.Required(CONF_STRATEGY, default=DEFAULT_PRESET): strategies,
        probatio.Required(CONF_PROVIDER, default=next(iter(names))): dropdown(names, "provider"),
    }


async def async_read_brain(draft: Draft, answers: Mapping[str, Any]) -> None:
    """Take the strategy, and the provider if it needs one. Raises FormError."""
    await draft.async_set_strategy(answers[CONF_STRATEGY])
    if draft.strategy.only_watches:
        # A rule that follows the brain's strategy would only stand aside.
        draft.drop_arms()
    if needs_model(draft.strategy) and answers[CONF_PROVIDER] != NO_PROVIDER:
        draft.set_options({CONF_PROVIDER: answers[CONF_PROVIDER]})


async def async_new_brain_form(draft: Draft, entry: ConfigEntry) -> Form:
    """Return the form that changes a portfolio's brain."""
    current = {CONF_PROVIDER: NO_PROVIDER, **entry.options}
    return Form(await async_brain_fields(draft), partial(async_read_brain, draft), current)


async def async_rule_form(draft: Draft) -> Form:
    """Return the form that picks the rule which stands in for a model."""

    async def read(answers: dict[str, Any]) -> None:
        draft.set_options(answers)

    rules = dropdown(RULES, "decider")
    fields = {probatio.Required(CONF_DECIDER, default=RULES[0]): rules}
    return Form(fields, read, placeholders=await draft.async_fee_estimate())


async def async_model_form(draft: Draft, entered: Mapping[str, Any] | None) -> Form:
    """Return the form that reaches the provider and tests the models, priced as `entered`."""
    name, catalog = draft.options[CONF_PROVIDER], draft.catalog()
    known = catalog.providers.setdefault(name, {CONF_PROVIDER: name})
    deep = PROVIDERS[known[CONF_PROVIDER]].deep
    models = {CONF_MODEL: catalog.usual_model(name), CONF_DEEP_MODEL: deep}
    if catalog.options.get(CONF_PROVIDER) == name:
        models = {key: catalog.options.get(key, "") for key in models}
    fields, words = access_fields(known), instructions_field(draft.strategy)

    async def read(answers: dict[str, Any]) -> None:
        try:
            access = catalog.providers[name] = access_from(known, answers)
            instructions = read_instructions(answers)
            chosen = await catalog.async_read(name, answers)
            cost = catalog.expected(draft.strategy, chosen | instructions)
            await catalog.async_test_models(chosen)
        except FormError:
            # With the key or the address, the provider's own list can now be offered.
            fields.update(await catalog.async_fields(name) | words)
            raise
        draft.set_models(chosen | instructions, access, catalog.cost_texts(cost))

    trader = draft.options | models
    if entered is None:
        fields |= await catalog.async_fields(name) | words
    else:
        trader |= {CONF_DEEP_MODEL: "", **entered}
    texts = catalog.preview(draft.strategy, trader)
    texts |= await draft.async_fee_estimate()
    texts |= await async_provider_texts(draft.hass, name, known)
    texts["presets"] = await _async_compare_presets(draft, catalog, trader)
    return Form(
        fields, read, without_key(known) | models | read_instructions(catalog.options), texts
    )


async def _async_compare_presets(
    draft: Draft, catalog: ModelCatalog, trader: Mapping[str, Any]
) -> str:
    """State what each of _COMPARED would cost with a trader's models, if one of them is chosen."""
    if draft.options[CONF_STRATEGY] not in _COMPARED:
        return ""
    texts, lines = await async_texts(draft.hass, "common"), []
    for name in _COMPARED:
        strategy = with_rules(await async_check_strategy(draft.hass, name), draft.settings)
        budget = strategy.risk.max_monthly_fees_pct
        line = texts["preset_with_budget" if budget else "preset_without_budget"]
        cost = catalog.preview(strategy, trader)
        lines.append(line.format(name=strategy.name, fee_budget=budget and plain(budget), **cost))
    return "\n".join(["", "", texts["presets_compared"], *(f"- {line}" for line in lines)])


async def async_provider_key_form(
    hass: HomeAssistant, entry: ConfigEntry, prompt: Mapping[str, Any]
) -> Form:
    """Return the form that replaces a provider's key: the brain's, unless `prompt` names one."""
    refused, catalog = {**entry.options, **prompt}, ModelCatalog.of(hass, entry)
    name = refused.get(CONF_PROVIDER, "")
    if (known := catalog.providers.get(name)) is None:
        raise AbortFlow("provider_removed")

    async def read(answers: dict[str, Any]) -> None:
        access = catalog.providers[name] = access_from(known, answers)
        await catalog.async_test(name, refused[CONF_MODEL], _KEY_WORKED)
        save_provider(hass, entry, name, access)
        # Also with the same key, which works again, so that the failed slots are asked again.
        start_again(hass, entry)

    texts = await async_provider_texts(hass, name, known)
    return Form({probatio.Required(CONF_API_KEY): SECRET}, read, placeholders=texts)
