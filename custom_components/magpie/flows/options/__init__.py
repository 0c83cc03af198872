"""The options flow: a menu of pages."""

from typing import Any

from homeassistant.config_entries import ConfigFlowResult

from .coins import CoinOptions
from .market import MarketOptions
from .models import ModelOptions
from .notifications import NotificationOptions
from .rules import RulesOptions

PAGES = [
    "market",
    "coins",
    "rules",
    "notifications",
    "models",
    "prices",
    "feed_keys",
]


class MagpieOptionsFlow(
    MarketOptions,
    RulesOptions,
    NotificationOptions,
    ModelOptions,
    CoinOptions,
):
    """Every page, behind a menu."""

    async def async_step_init(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Show the menu."""
        return self.async_show_menu(step_id="init", menu_options=PAGES)
