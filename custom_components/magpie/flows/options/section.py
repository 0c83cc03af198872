"""The base of each page of options."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from homeassistant.config_entries import ConfigFlowResult, OptionsFlow

from ...const import CONF_STRATEGY
from ...engine.strategies.files import StrategyError
from ...traders import async_find_strategy
from ..fields import async_check_fit


class Section(OptionsFlow):
    """One page. It changes its own options and leaves the others."""

    def save(self, changed: Mapping[str, Any], dropped: Iterable[str] = ()) -> ConfigFlowResult:
        """End the flow. `dropped` names options that go unless `changed` has them."""
        gone = set(dropped)
        kept = {key: value for key, value in self.config_entry.options.items() if key not in gone}
        return self.async_create_entry(data=kept | dict(changed))

    async def async_save_coins(self, changed: Mapping[str, Any]) -> ConfigFlowResult:
        """End the flow, or raise FormError if a trader's strategy would no longer fit."""
        entry = self.config_entry
        traders = entry.options, *(subentry.data for subentry in entry.subentries.values())
        for name in dict.fromkeys(filter(None, (each.get(CONF_STRATEGY) for each in traders))):
            # A broken file has a repair of its own.
            with suppress(StrategyError):
                strategy = await async_find_strategy(self.hass, name)
                await async_check_fit(
                    self.hass, strategy, {**entry.data, **entry.options, **changed}
                )
        return self.save(changed)
