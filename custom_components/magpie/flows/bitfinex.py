"""A portfolio on a Bitfinex paper account, and the replacement of its key."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.const import CONF_CURRENCY
from homeassistant.helpers.aiohttp_client import async_get_clientsession

from ..const import (
    CONF_STAKE,
)
from ..engine.adapters.bitfinex.account import NotPaperError, PaperAccount
from ..engine.model.errors import VenueError
from ..engine.model.time import WallClock
from .exchange_key import KEY_FIELDS, digest_of, key_in
from .fields import FormError, async_form
from .paper import PaperSteps
from .saving import start_again

BITFINEX = "bitfinex_paper"


class BitfinexSteps(PaperSteps):
    """Takes no key but that of a paper account."""

    async def async_step_bitfinex_paper(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Describe the portfolio, and check its key and its stake against the account."""

        async def check(answers: Mapping[str, Any]) -> None:
            currency = self.data[CONF_CURRENCY]
            given, free = await self._async_check_paper_key(answers, currency)
            if free < Decimal(self.data[CONF_STAKE]):
                raise FormError("paper_stake_too_large", f"{free:.2f} TEST{currency}", CONF_STAKE)
            self.data |= given
            await self.async_set_unique_id(_id_of(given), raise_on_progress=False)

        return await self.async_portfolio_form(BITFINEX, user_input, KEY_FIELDS, check)

    async def async_step_bitfinex_reauth(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Replace a key that was refused, by Bitfinex or by Magpie."""
        entry = self._get_reauth_entry()

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            given, _ = await self._async_check_paper_key(answers, entry.data[CONF_CURRENCY])
            self.hass.config_entries.async_update_entry(
                entry, data={**entry.data, **given}, unique_id=_id_of(given)
            )
            start_again(self.hass, entry)
            return self.async_abort(reason="reauth_successful")

        return await async_form(self, "bitfinex_reauth", KEY_FIELDS, user_input, submit)

    async def _async_check_paper_key(
        self, answers: Mapping[str, Any], currency: str
    ) -> tuple[dict[str, str], Decimal]:
        """Return a paper key as an entry stores it, and its free cash. Raises FormError."""
        given = key_in(answers)
        # Two portfolios on one key would spoil each other's nonces.
        for entry in self._async_current_entries():
            if entry.unique_id == _id_of(given) and entry.entry_id != self.context.get("entry_id"):
                raise FormError("key_taken", entry.title)
        key, secret = given.values()
        account = PaperAccount(async_get_clientsession(self.hass), key, secret, WallClock())
        try:
            return given, await account.free(currency)
        except NotPaperError as error:
            raise FormError("not_paper") from error
        except VenueError as error:
            fault = "paper_key_refused" if error.bad_key else "cannot_connect"
            raise FormError(fault, str(error)) from error


def _id_of(given: Mapping[str, str]) -> str:
    return f"bitfinex-{digest_of(given)}"
