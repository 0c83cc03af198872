"""The exchange key: checked when it is first given, and whenever it is replaced."""

from collections.abc import Mapping
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigFlowResult
import probatio

from ...const import CONF_SOLE_ACCOUNT
from ...engine.execution.reconciliation.preflight import check_key
from ...engine.model.time import WallClock
from ...helpers import is_live
from ..exchange_key import KEY_FIELDS, digest_of, key_in
from ..fields import FormError, async_form, preflight
from ..paper import PaperSteps
from ..saving import start_again

# Begins the unique id of an entry whose key did not say which account it belongs to.
_UNNAMED = "key-"


def may_be_same_account(one: str | None, other: str | None) -> bool:
    """Say whether two unique ids could stand for one account."""
    return one == other or any(name is None or name.startswith(_UNNAMED) for name in (one, other))


class KeySteps(PaperSteps):
    """Reauthentication and reconfiguration of a live portfolio."""

    async def async_check_key(
        self, settings: Mapping[str, Any], answers: Mapping[str, Any]
    ) -> tuple[dict[str, str], str]:
        """Return a fit key as an entry stores it, and its account's id. Raises FormError."""
        given = key_in(answers)
        async with preflight(self.hass, {**settings, **given}) as (account, _):
            key = await check_key(account, WallClock())
        return given, key.account or _UNNAMED + digest_of(given)

    async def async_step_exchange_reauth(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Replace a key that the exchange has refused."""
        entry = self._get_reauth_entry()
        return await self._async_key_form("exchange_reauth", entry, user_input, "reauth_successful")

    async def async_step_reconfigure(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Ask what to change, where there is more than the brain."""
        if user_input is None and is_live(self._get_reconfigure_entry()):
            return await self.async_step_live_change()
        return await super().async_step_reconfigure(user_input)

    async def async_step_live_change(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Show the menu."""
        choices = ["live_brain", "exchange_key", "sole_account"]
        return self.async_show_menu(step_id="live_change", menu_options=choices)

    async def async_step_live_brain(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Change the brain, as in any portfolio."""
        return await super().async_step_reconfigure()

    async def async_step_exchange_key(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Replace the key by choice."""
        entry = self._get_reconfigure_entry()
        return await self._async_key_form("exchange_key", entry, user_input, "key_changed")

    async def async_step_sole_account(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Say whether deposits are Magpie's."""
        entry = self._get_reconfigure_entry()

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            return self.async_update_and_abort(entry, data_updates=answers, reason="saved")

        current = entry.data.get(CONF_SOLE_ACCOUNT, False)
        fields = {probatio.Required(CONF_SOLE_ACCOUNT, default=current): bool}
        return await async_form(self, "sole_account", fields, user_input, submit)

    async def _async_key_form(
        self, step_id: str, entry: ConfigEntry, user_input: dict[str, Any] | None, reason: str
    ) -> ConfigFlowResult:
        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            given, account = await self.async_check_key(entry.data, answers)
            if not may_be_same_account(account, entry.unique_id):
                raise FormError("other_account")
            self.hass.config_entries.async_update_entry(entry, data={**entry.data, **given})
            # Also with the same key, which may work again after a lockout.
            start_again(self.hass, entry)
            return self.async_abort(reason=reason)

        return await async_form(self, step_id, KEY_FIELDS, user_input, submit)
