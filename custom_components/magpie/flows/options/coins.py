"""Options for the coins beyond the base ones, and for the keys of feeds."""

from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.helpers.selector import BooleanSelector
import probatio

from ...const import CONF_CRYPTOPANIC_PLAN, CONF_DYNAMIC, CONF_PINNED, CONF_SELL_FLOOR, CONF_TOP
from ...engine.data.feeds.news import CRYPTOPANIC_PLANS
from ...engine.data.ranking import MAX_FLOOR, MAX_TOP
from ...engine.model.market import coin_of
from ...factory import KEY_OPTIONS
from ...helpers import is_live, is_simulated
from ...risk_options import CONF_DISCOVERY
from ..fields import COINS, SECRET, FormError, async_check_pairs, async_form, dropdown, number_box
from .section import Section

DEFAULT_TOP = 5
DEFAULT_SELL_FLOOR = 10
MAX_KEY = 200
_FORGET = "forget"


class CoinOptions(Section):
    """Pinned coins, the dynamic universe and feed keys."""

    async def async_step_coins(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Show the page for more coins. The simulator has no ranking."""
        entry, options = self.config_entry, self.config_entry.options

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            ranks = {
                key: int(answers[key]) for key in (CONF_TOP, CONF_SELL_FLOOR) if key in answers
            }
            if ranks and ranks[CONF_SELL_FLOOR] < ranks[CONF_TOP]:
                raise FormError("floor_above_top", field=CONF_SELL_FLOOR)
            names = answers.get(CONF_PINNED)
            pinned = names and await async_check_pairs(self.hass, entry.data, names, CONF_PINNED)
            return await self.async_save_coins(answers | ranks | {CONF_PINNED: pinned or []})

        fields: dict[Any, Any] = {probatio.Optional(CONF_PINNED): COINS}
        if not is_simulated(entry):
            for key, default, selector in (
                (CONF_DYNAMIC, False, BooleanSelector()),
                (CONF_TOP, DEFAULT_TOP, number_box(1, MAX_TOP, 1)),
                (CONF_SELL_FLOOR, DEFAULT_SELL_FLOOR, number_box(1, MAX_FLOOR, 1)),
            ):
                fields[probatio.Required(key, default=options.get(key, default))] = selector
        if is_live(entry):
            allowed = options.get(CONF_DISCOVERY, False)
            fields[probatio.Required(CONF_DISCOVERY, default=allowed)] = BooleanSelector()
        suggested = {CONF_PINNED: list(map(coin_of, options.get(CONF_PINNED, ())))}
        return await async_form(self, "coins", fields, user_input, submit, suggested=suggested)

    async def async_step_feed_keys(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Show the page for keys. A stored key is never sent back to the browser."""
        options = self.config_entry.options

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            keys = {option: answers.get(option, "").strip() for option in KEY_OPTIONS.values()}
            for option, key in keys.items():
                if len(key) > MAX_KEY or not (key.isascii() and key.isprintable()):
                    raise FormError("bad_feed_key", str(MAX_KEY), option)
            changed = {option: key for option, key in keys.items() if key}
            changed[CONF_CRYPTOPANIC_PLAN] = answers[CONF_CRYPTOPANIC_PLAN]
            return self.save(changed, KEY_OPTIONS.values() if answers.get(_FORGET) else ())

        plan = options.get(CONF_CRYPTOPANIC_PLAN, CRYPTOPANIC_PLANS[0])
        fields: dict[Any, Any] = {
            probatio.Required(CONF_CRYPTOPANIC_PLAN, default=plan): dropdown(
                CRYPTOPANIC_PLANS, "news_plan"
            ),
            **{probatio.Optional(option): SECRET for option in KEY_OPTIONS.values()},
        }
        stored = ", ".join(name for name, option in KEY_OPTIONS.items() if options.get(option))
        if stored:
            fields[probatio.Optional(_FORGET)] = BooleanSelector()
        return await async_form(
            self, "feed_keys", fields, user_input, submit, placeholders={"stored": stored or "-"}
        )
