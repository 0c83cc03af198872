"""Options for what the models may cost, and for who answers when the brain's model cannot."""

from contextlib import suppress
from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.helpers.selector import (
    SelectSelector,
    SelectSelectorConfig,
    TextSelector,
    TextSelectorConfig,
)
import probatio

from ...const import (
    CONF_BUDGET,
    CONF_FALLBACKS,
    CONF_MAX_UNKNOWN_CALLS,
    CONF_PRICES,
    CONF_STRATEGY,
    SUBENTRY_ARM,
)
from ...engine.adapters.llm.budget import DEFAULT_BUDGET_USD, DEFAULT_MAX_UNKNOWN_CALLS
from ...engine.adapters.llm.pricing import (
    LIST_PRICES,
    PRICES_DATED,
    Cost,
    PriceTable,
    read_prices,
    write_prices,
)
from ...engine.model.jobs import side_by_side
from ...traders import with_decider
from ..fields import FormError, async_check_strategy, async_form, number_box
from ..models import ModelCatalog
from .section import Section

MAX_BUDGET_USD = 100_000
MAX_CALL_CAP = 10_000_000
MAX_FALLBACKS = 5


class ModelOptions(Section):
    """The budget, the fallbacks and the price table."""

    async def async_step_models(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Set the monthly budget and the brain's fallbacks, testing those that are new."""
        options, catalog = (
            self.config_entry.options,
            ModelCatalog.of(self.hass, self.config_entry),
        )

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            texts = dict.fromkeys(text.strip() for text in answers.get(CONF_FALLBACKS, ()))
            if len(texts) > MAX_FALLBACKS:
                raise FormError("fallback_count", str(MAX_FALLBACKS), CONF_FALLBACKS)
            new = [text for text in texts if text not in options.get(CONF_FALLBACKS, ())]
            choices = [catalog.check(text, "", CONF_FALLBACKS) for text in new]
            await side_by_side([catalog.async_test(*choice) for choice in choices])
            return self.save(answers | {CONF_FALLBACKS: list(texts)})

        offered = [str(choice) for choice in await catalog.async_choices()]
        budget = options.get(CONF_BUDGET, DEFAULT_BUDGET_USD)
        cap = options.get(CONF_MAX_UNKNOWN_CALLS, DEFAULT_MAX_UNKNOWN_CALLS)
        fields = {
            probatio.Required(CONF_BUDGET, default=budget): number_box(
                0, MAX_BUDGET_USD, 0.01, "USD"
            ),
            probatio.Required(CONF_MAX_UNKNOWN_CALLS, default=cap): number_box(0, MAX_CALL_CAP, 1),
            probatio.Optional(CONF_FALLBACKS): SelectSelector(
                SelectSelectorConfig(options=offered, multiple=True, custom_value=True)
            ),
        }
        cost = catalog.cost_texts(await self._async_expected(catalog))
        return await async_form(
            self, "models", fields, user_input, submit, suggested=options, placeholders=cost
        )

    async def async_step_prices(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Edit the price table. Only changes are stored, so that an update renews the rest."""

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            try:
                prices = read_prices(answers.get(CONF_PRICES, ""))
            except ValueError as error:
                raise FormError("bad_price", str(error), CONF_PRICES) from error
            own = {
                model: price for model, price in prices.items() if LIST_PRICES.get(model) != price
            }
            return self.save({CONF_PRICES: write_prices(own)})

        table = PriceTable(self.config_entry.options.get(CONF_PRICES, ""))
        fields = {probatio.Optional(CONF_PRICES): TextSelector(TextSelectorConfig(multiline=True))}
        shown, texts = {CONF_PRICES: write_prices(table.prices)}, {"dated": PRICES_DATED}
        return await async_form(
            self, "prices", fields, user_input, submit, suggested=shown, placeholders=texts
        )

    async def _async_expected(self, catalog: ModelCatalog) -> Cost:
        """Return the monthly cost of all traders. One that cannot act costs nothing."""
        entry, cost = self.config_entry, Cost()
        arms = [arm.data for arm in entry.get_subentries_of_type(SUBENTRY_ARM)]
        for trader in (entry.options, *arms):
            with suppress(FormError):
                name = {**entry.options, **trader}[CONF_STRATEGY]
                strategy = with_decider(await async_check_strategy(self.hass, name), trader)
                cost += catalog.expected(strategy, trader)
        return cost
