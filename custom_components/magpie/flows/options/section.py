"""The base of each page of options."""

from collections.abc import Iterable, Mapping
from typing import Any

from homeassistant.config_entries import ConfigFlowResult, OptionsFlow


class Section(OptionsFlow):
    """One page. It changes its own options and leaves the others."""

    def save(self, changed: Mapping[str, Any], dropped: Iterable[str] = ()) -> ConfigFlowResult:
        """End the flow. `dropped` names options that go unless `changed` has them."""
        gone = set(dropped)
        kept = {key: value for key, value in self.config_entry.options.items() if key not in gone}
        return self.async_create_entry(data=kept | dict(changed))
