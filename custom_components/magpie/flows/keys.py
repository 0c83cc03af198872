"""An exchange's key: checked when it is first given, and whenever it is replaced."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from hashlib import sha256
from typing import Any, NamedTuple

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_CURRENCY
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
import probatio

from ..const import CONF_EXCHANGE_KEY, CONF_EXCHANGE_SECRET, CONF_VENUE, DOMAIN
from ..engine.adapters.bitfinex.account import NotPaperError, PaperAccount
from ..engine.execution.reconciliation.preflight import check_key
from ..engine.model.errors import VenueError
from ..engine.model.market import Fees
from ..engine.model.time import WallClock
from .draft import EntryData
from .fields import SECRET, Form, FormError, preflight
from .saving import start_again

KEY_FIELDS = {probatio.Required(name): SECRET for name in (CONF_EXCHANGE_KEY, CONF_EXCHANGE_SECRET)}

# Begins the unique id of an entry whose key did not say which account it belongs to.
_UNNAMED = "key-"


class KeyRenewal(NamedTuple):
    """How a venue's key is replaced.

    `check` returns the entry's unique id with the new key, or raises FormError.
    """

    reauth_step: str
    check: Callable[[HomeAssistant, ConfigEntry, EntryData], Awaitable[str | None]]


def key_in(answers: Mapping[str, Any]) -> EntryData:
    """Return the key and its secret, as an entry stores them."""
    return EntryData(
        exchange_key=answers[CONF_EXCHANGE_KEY].strip(),
        exchange_secret=answers[CONF_EXCHANGE_SECRET].strip(),
    )


def may_be_same_account(one: str | None, other: str | None) -> bool:
    """Say whether two unique ids could stand for one account."""
    return one == other or any(name is None or name.startswith(_UNNAMED) for name in (one, other))


def new_key_form(hass: HomeAssistant, entry: ConfigEntry) -> Form:
    """Return the form that replaces an entry's exchange key, and starts it again."""

    async def read(answers: dict[str, Any]) -> None:
        key = key_in(answers)
        unique_id = await RENEWALS[entry.data[CONF_VENUE]].check(hass, entry, key)
        data = {**entry.data, **key}
        hass.config_entries.async_update_entry(entry, data=data, unique_id=unique_id)
        # Also with the same key, which may work again after a lockout.
        start_again(hass, entry)

    return Form(KEY_FIELDS, read)


async def async_check_live_key(
    hass: HomeAssistant, settings: Mapping[str, Any], key: EntryData
) -> str:
    """Return the unique id of the account that a fit key opens. Raises FormError."""
    async with preflight(hass, {**settings, **key}) as (account, _):
        checked = await check_key(account, WallClock())
    return checked.account or _UNNAMED + _digest(key)


async def async_check_paper_key(
    hass: HomeAssistant, key: EntryData, currency: str, owner: ConfigEntry | None = None
) -> tuple[str, Decimal, Fees | None]:
    """Return a Bitfinex paper key's unique id, free cash and fee rates. Raises FormError."""
    unique_id = f"bitfinex-{_digest(key)}"
    # Two portfolios on one key would spoil each other's nonces.
    holder = hass.config_entries.async_entry_for_domain_unique_id(DOMAIN, unique_id)
    if holder and holder is not owner:
        raise FormError("key_taken", holder.title)
    session = async_get_clientsession(hass)
    account = PaperAccount(session, key[CONF_EXCHANGE_KEY], key[CONF_EXCHANGE_SECRET], WallClock())
    try:
        free = await account.free(currency)
    except NotPaperError as error:
        raise FormError("not_paper") from error
    except VenueError as error:
        fault = "paper_key_refused" if error.bad_key else "cannot_connect"
        raise FormError(fault, str(error)) from error
    with suppress(VenueError):
        return unique_id, free, await account.fees()
    return unique_id, free, None


async def _renew_live_key(hass: HomeAssistant, entry: ConfigEntry, key: EntryData) -> str | None:
    if not may_be_same_account(await async_check_live_key(hass, entry.data, key), entry.unique_id):
        raise FormError("other_account")
    return entry.unique_id


async def _renew_paper_key(hass: HomeAssistant, entry: ConfigEntry, key: EntryData) -> str:
    unique_id, *_ = await async_check_paper_key(hass, key, entry.data[CONF_CURRENCY], entry)
    return unique_id


def _digest(key: EntryData) -> str:
    """Return what tells keys apart in a unique id, without giving them away."""
    return sha256(key[CONF_EXCHANGE_KEY].encode()).hexdigest()[:16]


# For each venue that takes a key.
RENEWALS = {
    "kraken_live": KeyRenewal("exchange_reauth", _renew_live_key),
    "bitfinex_paper": KeyRenewal("bitfinex_reauth", _renew_paper_key),
}
