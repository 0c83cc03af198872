"""The config flow: a menu of venues, whose steps are in `flows`."""

from collections.abc import Mapping
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigFlowResult, ConfigSubentryFlow
from homeassistant.core import callback

from .const import CONF_VENUE, DOMAIN, SUBENTRY_ARM, SUBENTRY_PROVIDER
from .engine.adapters.catalog import VENUES
from .flows.arm import ArmFlow
from .flows.bitfinex import BITFINEX, BitfinexSteps
from .flows.live.stake import LiveSteps
from .flows.options import MagpieOptionsFlow
from .flows.provider import ProviderFlow


class MagpieConfigFlow(LiveSteps, BitfinexSteps, domain=DOMAIN):
    """Sets up a portfolio."""

    VERSION = 1

    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Choose a venue."""
        return self.async_show_menu(step_id="user", menu_options=list(VENUES))

    async def async_step_reauth(self, entry_data: Mapping[str, Any]) -> ConfigFlowResult:
        """Ask for the key that was refused."""
        if entry_data.get("problem") == "exchange_bad_key":
            if entry_data[CONF_VENUE] == BITFINEX:
                return await self.async_step_bitfinex_reauth()
            return await self.async_step_exchange_reauth()
        return await self.async_step_reauth_confirm()

    @staticmethod
    @callback
    def async_get_options_flow(config_entry: ConfigEntry) -> MagpieOptionsFlow:
        """Return the options flow."""
        return MagpieOptionsFlow()

    @classmethod
    @callback
    def async_get_supported_subentry_types(
        cls, config_entry: ConfigEntry
    ) -> dict[str, type[ConfigSubentryFlow]]:
        """Return the flows that add arms and providers."""
        return {SUBENTRY_ARM: ArmFlow, SUBENTRY_PROVIDER: ProviderFlow}
