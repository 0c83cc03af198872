"""The venue that a config entry names."""

from homeassistant.config_entries import ConfigEntry

from ..const import CONF_VENUE
from ..engine.venues.catalog import VENUES
from ..engine.venues.exchange import Money, VenueKind


def venue_of(entry: ConfigEntry) -> VenueKind:
    """Return the kind of venue that a portfolio runs on."""
    return VENUES[entry.data[CONF_VENUE]]


def money_of(entry: ConfigEntry) -> str:
    """Return the word for a portfolio's money: simulated, paper or live."""
    return str(venue_of(entry).money)


def is_live(entry: ConfigEntry) -> bool:
    """Say whether a portfolio trades real money."""
    return venue_of(entry).money is Money.LIVE


def is_simulated(entry: ConfigEntry) -> bool:
    """Say whether a portfolio's prices are invented."""
    return venue_of(entry).money is Money.SIMULATED
