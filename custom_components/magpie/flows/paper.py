"""The first form of a portfolio that risks no money."""

from collections.abc import Awaitable, Callable, Mapping
from secrets import randbelow
from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.const import CONF_CURRENCY, CONF_NAME
import probatio

from ..const import CONF_HISTORY_DAYS, CONF_PAIRS, CONF_SEED, CONF_STAKE, CONF_VENUE
from ..engine.adapters.catalog import VENUES
from ..engine.lab.replay import MAX_DAYS
from ..services.trading import MAX_AMOUNT
from .brain import BrainSteps
from .fields import COINS, FormError, async_check_pairs, async_form, cents, dropdown, number_box

DEFAULT_NAME = "Magpie"
MAX_NAME = 80
DEFAULT_STAKE = 300
DEFAULT_COINS = ["BTC", "ETH"]


class PaperSteps(BrainSteps):
    """The simulator and Kraken on paper."""

    async def async_step_simulator(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Describe a portfolio on invented prices."""
        self.data[CONF_SEED] = randbelow(2**31)
        past = {probatio.Required(CONF_HISTORY_DAYS, default=0): number_box(0, MAX_DAYS, 1, "d")}
        return await self.async_portfolio_form("simulator", user_input, past)

    async def async_step_kraken_paper(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Describe a portfolio on Kraken's prices."""
        return await self.async_portfolio_form("kraken_paper", user_input)

    async def async_portfolio_form(
        self,
        venue: str,
        user_input: dict[str, Any] | None,
        extra: Mapping[Any, Any] | None = None,
        check: Callable[[dict[str, Any]], Awaitable[None]] | None = None,
    ) -> ConfigFlowResult:
        """Show or submit the fields of every portfolio, and `extra` ones with their `check`."""

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            self.take_title(answers[CONF_NAME])
            self.data |= {
                CONF_VENUE: venue,
                CONF_CURRENCY: answers[CONF_CURRENCY],
                CONF_STAKE: cents(answers[CONF_STAKE]),
            }
            if days := int(answers.get(CONF_HISTORY_DAYS, 0)):
                self.data[CONF_HISTORY_DAYS] = days
            pairs = await async_check_pairs(self.hass, self.data, answers[CONF_PAIRS])
            self.options[CONF_PAIRS] = pairs
            if check:
                await check(answers)
            return await self.async_choose_brain(answers)

        currencies, own = VENUES[venue].currencies, self.hass.config.currency
        currency = own if own in currencies else currencies[0]
        fields = {
            probatio.Required(CONF_NAME, default=DEFAULT_NAME): str,
            probatio.Required(CONF_CURRENCY, default=currency): dropdown(currencies),
            probatio.Required(CONF_STAKE, default=DEFAULT_STAKE): number_box(1, MAX_AMOUNT, 0.01),
            probatio.Required(CONF_PAIRS, default=DEFAULT_COINS): COINS,
            **await self.async_brain_fields(),
            **(extra or {}),
        }
        return await async_form(self, venue, fields, user_input, submit)

    def take_title(self, name: str) -> None:
        """Name the portfolio, or raise FormError if the name is too long or taken."""
        self.title = name.strip() or DEFAULT_NAME
        if len(self.title) > MAX_NAME:
            raise FormError("long_name", str(MAX_NAME), CONF_NAME)
        if any(e.title.casefold() == self.title.casefold() for e in self._async_current_entries()):
            raise FormError("name_taken", field=CONF_NAME)
