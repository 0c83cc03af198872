"""The config flow: a menu of venues, whose steps are in `flows`."""

from collections.abc import Mapping
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigFlowResult
from homeassistant.core import callback

from .const import DOMAIN
from .engine.venues import VENUES
from .flows.options import MagpieOptionsFlow
from .flows.paper import PaperSteps


class MagpieConfigFlow(PaperSteps, domain=DOMAIN):
    """Sets up a portfolio."""

    VERSION = 1

    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Choose a venue."""
        return self.async_show_menu(step_id="user", menu_options=list(VENUES))

    async def async_step_reauth(self, entry_data: Mapping[str, Any]) -> ConfigFlowResult:
        """Ask for the key that was refused."""
        return await self.async_step_reauth_confirm()

    @staticmethod
    @callback
    def async_get_options_flow(config_entry: ConfigEntry) -> MagpieOptionsFlow:
        """Return the options flow."""
        return MagpieOptionsFlow()
