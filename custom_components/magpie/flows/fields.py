"""Selectors and checks that several forms share."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from homeassistant.const import CONF_CURRENCY
from homeassistant.core import HomeAssistant
from homeassistant.helpers.selector import (
    NumberSelector,
    NumberSelectorConfig,
    NumberSelectorMode,
    SelectSelector,
    SelectSelectorConfig,
    SelectSelectorMode,
    TextSelector,
    TextSelectorConfig,
    TextSelectorType,
)

from ..const import CONF_DYNAMIC, CONF_PAIRS
from ..engine.model.errors import RefusalError, VenueError
from ..engine.model.market import Listing, Pair, currency_of, pair_named
from ..engine.model.strategy import Strategy
from ..engine.model.time import WallClock
from ..engine.strategies.files import StrategyError, strategy_names
from ..factory import open_exchange
from ..helpers import async_texts
from ..problems import as_text
from ..storage import folder
from ..traders import async_find_strategy, chosen_pairs

MAX_PAIRS = 30

SECRET = TextSelector(TextSelectorConfig(type=TextSelectorType.PASSWORD))
COINS = SelectSelector(
    SelectSelectorConfig(
        options=["BTC", "ETH", "SOL", "XRP", "ADA", "DOGE"], multiple=True, custom_value=True
    )
)


class FormError(Exception):
    """A form must be shown again. `key` names the message, which may quote `{detail}`."""

    def __init__(self, key: str, detail: str = "", field: str = "base") -> None:
        super().__init__(key, detail)
        self.errors = {field: key}
        self.placeholders = {"detail": as_text(detail)}


def dropdown(
    options: Iterable[str], translation_key: str | None = None, *, custom: bool = False
) -> SelectSelector:
    """Return a selector for one of the options, or with `custom` for any text."""
    config = SelectSelectorConfig(
        options=list(options), mode=SelectSelectorMode.DROPDOWN, custom_value=custom
    )
    if translation_key:
        config["translation_key"] = translation_key
    return SelectSelector(config)


def number_box(low: float, high: float, step: float, unit: str | None = None) -> NumberSelector:
    """Return a selector for a typed number."""
    config = NumberSelectorConfig(min=low, max=high, step=step, mode=NumberSelectorMode.BOX)
    if unit:
        config["unit_of_measurement"] = unit
    return NumberSelector(config)


def cents(value: float) -> str:
    """Return an amount from a number box, as entries store it."""
    return str(round(Decimal(str(value)), 2))


async def async_provider_label(hass: HomeAssistant, name: str) -> str:
    """Return a provider's name as the pickers show it."""
    return (await async_texts(hass, "selector.provider.options")).get(name, name)


async def async_strategy_selector(hass: HomeAssistant) -> SelectSelector:
    """Return a selector for the presets and the user's files."""
    names = await hass.async_add_executor_job(strategy_names, folder(hass, "strategies"))
    return dropdown(names, "strategy")


async def async_check_strategy(hass: HomeAssistant, name: str) -> Strategy:
    """Return the strategy, or raise FormError with its fault."""
    try:
        return await async_find_strategy(hass, name)
    except StrategyError as error:
        raise FormError("bad_strategy", str(error)) from error


async def async_check_fit(
    hass: HomeAssistant, strategy: Strategy, settings: Mapping[str, Any]
) -> None:
    """Raise FormError if a strategy names a coin that a portfolio so set up would not have."""
    pairs, currency = chosen_pairs(settings), settings[CONF_CURRENCY]
    try:
        strategy.check_pairs(pairs, currency)
        if settings.get(CONF_DYNAMIC) and strategy.pairs_outside(pairs, currency):
            # Any listed coin may come in by its rank.
            pairs += await _async_listings(hass, settings)
        strategy.check_every_pair(pairs, currency)
    except RefusalError as error:
        text = (await async_texts(hass, "exceptions"))[f"{error.key}.message"]
        raise FormError("bad_strategy", text.format_map(error.placeholders)) from error


async def async_check_pairs(
    hass: HomeAssistant, settings: Mapping[str, Any], names: Iterable[str], field: str = CONF_PAIRS
) -> list[Pair]:
    """Return the pairs that the names stand for, or raise FormError if the venue lacks one."""
    pairs = list(dict.fromkeys(pair_named(name, settings[CONF_CURRENCY]) for name in names))
    if not 1 <= len(pairs) <= MAX_PAIRS:
        raise FormError("pair_count", str(MAX_PAIRS), field)
    if any(currency_of(pair) != settings[CONF_CURRENCY] for pair in pairs):
        raise FormError("other_currency", settings[CONF_CURRENCY], field)
    listings = await _async_listings(hass, settings)
    if unknown := [pair for pair in pairs if pair not in listings]:
        raise FormError("unknown_pair", ", ".join(unknown), field)
    return pairs


async def _async_listings(
    hass: HomeAssistant, settings: Mapping[str, Any]
) -> Mapping[Pair, Listing]:
    exchange = open_exchange(hass, settings, WallClock())
    try:
        return await exchange.prices.listings()
    except VenueError as error:
        raise FormError("cannot_connect", str(error)) from error
    finally:
        await exchange.close()
