"""The first form of a portfolio that risks no money, for each venue that has one."""

from collections.abc import Awaitable, Callable, Mapping
from decimal import Decimal
from secrets import randbelow
from typing import Any

from homeassistant.const import CONF_CURRENCY, CONF_NAME
from homeassistant.core import HomeAssistant
import probatio

from ..const import CONF_HISTORY_DAYS, CONF_PAIRS, CONF_STAKE
from ..engine.adapters.catalog import VENUES
from ..engine.lab.replay import MAX_DAYS
from ..services.trading import MAX_AMOUNT
from .brain import async_brain_fields, async_read_brain
from .draft import DEFAULT_NAME, Draft, EntryData
from .fields import COINS, DEFAULT_COINS, Form, FormError, cents, dropdown, number_box
from .keys import KEY_FIELDS, async_check_paper_key, key_in

DEFAULT_STAKE = 300


def usual_currency(hass: HomeAssistant, venue: str) -> str:
    """Return Home Assistant's currency if a venue has it, and else the venue's first."""
    currencies = VENUES[venue].currencies
    return hass.config.currency if hass.config.currency in currencies else currencies[0]


async def async_paper_form(
    draft: Draft,
    venue: str,
    extra: Mapping[Any, Any] | None = None,
    read_extra: Callable[[dict[str, Any]], Awaitable[None]] | None = None,
) -> Form:
    """Return the fields that every paper portfolio has, and after them a venue's `extra` ones."""

    async def read(answers: dict[str, Any]) -> None:
        draft.set_title(answers[CONF_NAME])
        currency, stake = answers[CONF_CURRENCY], cents(answers[CONF_STAKE])
        draft.set_data(EntryData(venue=venue, currency=currency, stake=stake))
        await draft.async_set_coins(answers[CONF_PAIRS])
        if read_extra:
            await read_extra(answers)
        await async_read_brain(draft, answers)

    currencies, usual = VENUES[venue].currencies, usual_currency(draft.hass, venue)
    fields = {
        probatio.Required(CONF_NAME, default=DEFAULT_NAME): str,
        probatio.Required(CONF_CURRENCY, default=usual): dropdown(currencies),
        probatio.Required(CONF_STAKE, default=DEFAULT_STAKE): number_box(1, MAX_AMOUNT, 0.01),
        probatio.Required(CONF_PAIRS, default=DEFAULT_COINS): COINS,
        **await async_brain_fields(draft),
        **(extra or {}),
    }
    return Form(fields, read)


async def async_simulator_form(draft: Draft, venue: str) -> Form:
    """Return the form for invented prices, which can start with a past."""

    async def read(answers: dict[str, Any]) -> None:
        draft.set_data(EntryData(seed=randbelow(2**31)))
        if days := int(answers[CONF_HISTORY_DAYS]):
            draft.set_data(EntryData(history_days=days))

    past = {probatio.Required(CONF_HISTORY_DAYS, default=0): number_box(0, MAX_DAYS, 1, "d")}
    return await async_paper_form(draft, venue, past, read)


async def async_bitfinex_form(draft: Draft, venue: str) -> Form:
    """Return the form for a Bitfinex paper account, which checks the key and the stake."""

    async def read(answers: dict[str, Any]) -> None:
        key, currency = key_in(answers), draft.data[CONF_CURRENCY]
        unique_id, free, fees = await async_check_paper_key(draft.hass, key, currency)
        if free < Decimal(draft.data[CONF_STAKE]):
            raise FormError("paper_stake_too_large", f"{free:.2f} TEST{currency}", CONF_STAKE)
        draft.set_key(key, unique_id)
        draft.set_fees(fees)

    return await async_paper_form(draft, venue, KEY_FIELDS, read)
