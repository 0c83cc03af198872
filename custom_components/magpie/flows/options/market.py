"""Options for the coins that are traded, and the fees that paper pays."""

from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.const import PERCENTAGE
import probatio

from ...const import CONF_MAKER_FEE, CONF_PAIRS, CONF_TAKER_FEE
from ...engine.model.market import coin_of
from ...helpers import is_live, venue_of
from ..fields import COINS, async_check_pairs, async_form, number_box
from .section import Section


class MarketOptions(Section):
    """Coins and fees."""

    async def async_step_market(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Show the page."""
        entry = self.config_entry

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            pairs = await async_check_pairs(self.hass, entry.data, answers[CONF_PAIRS])
            return await self.async_save_coins(answers | {CONF_PAIRS: pairs})

        coins = list(map(coin_of, entry.options[CONF_PAIRS]))
        fields: dict[Any, Any] = {probatio.Required(CONF_PAIRS, default=coins): COINS}
        if not is_live(entry):
            fees = venue_of(entry).fees
            for key, rate in zip((CONF_MAKER_FEE, CONF_TAKER_FEE), fees, strict=True):
                current = entry.options.get(key, float(rate * 100))
                fields[probatio.Required(key, default=current)] = number_box(0, 5, 0.01, PERCENTAGE)
        return await async_form(self, "market", fields, user_input, submit)
