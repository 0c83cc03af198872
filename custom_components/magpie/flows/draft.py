"""What a config flow has gathered so far. Nothing is stored before the flow ends."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from homeassistant.config_entries import ConfigEntry, ConfigSubentryData, ConfigSubentryDataWithId
from homeassistant.const import CONF_MODEL, CONF_NAME
from homeassistant.core import HomeAssistant

from ..const import (
    CONF_DECIDER,
    CONF_DYNAMIC,
    CONF_MAKER_FEE,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_PROVIDER,
    CONF_STRATEGY,
    CONF_TAKER_FEE,
    CONF_VENUE,
    DOMAIN,
    RULES,
    SUBENTRY_ARM,
    SUBENTRY_PROVIDER,
)
from ..engine.accounting.trader import Role
from ..engine.adapters.catalog import VENUES
from ..engine.adapters.exchange import VenueKind
from ..engine.model.market import Fees
from ..engine.model.strategy import Strategy
from ..helpers import venue_of
from .fees import async_fee_estimate
from .fields import FormError, async_check_fit, async_check_pairs, async_check_strategy
from .models import ModelCatalog
from .promotion import TRADER_KEYS, Lineup
from .saving import save_provider, start_again

DEFAULT_NAME = "Magpie"
MAX_NAME = 80

# A live key reads its own fees, and real money buys only coins that a form has shown.
_NOT_COPIED = (CONF_MAKER_FEE, CONF_TAKER_FEE, CONF_PINNED, CONF_DYNAMIC)


class EntryData(TypedDict, total=False):
    """The part of an entry's data that forms fill in."""

    venue: str
    currency: str
    stake: str
    seed: int
    history_days: int
    exchange_key: str
    exchange_secret: str
    sole_account: bool
    database: str
    copied: dict[str, Any]


class Draft:
    """A new portfolio or, given an `entry`, a new brain for that one.

    `cost` holds the placeholders that state what the brain's models will cost, if it has any.
    """

    strategy: Strategy

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry | None = None) -> None:
        self.hass = hass
        self.entry = entry
        self.title = ""
        self.unique_id: str | None = None
        self.data = EntryData()
        self.options: dict[str, Any] = {}
        self.cost: Mapping[str, str] = {}
        self._fees: Fees | None = None
        self.subentries = [_subentry(SUBENTRY_ARM, rule, {CONF_DECIDER: rule}) for rule in RULES]

    @property
    def settings(self) -> dict[str, Any]:
        """The data and options that the entry would have if the flow ended now, merged."""
        return {**(self.entry.data if self.entry else self.data), **self._all_options()}

    @property
    def venue(self) -> VenueKind:
        """The kind of venue that the portfolio runs on."""
        return VENUES[self.settings[CONF_VENUE]]

    def catalog(self) -> ModelCatalog:
        """Return the providers that the portfolio has so far."""
        if self.entry:
            return replace(ModelCatalog.of(self.hass, self.entry), settings=self.settings)
        return ModelCatalog(self.hass, self._providers(), settings=self.settings)

    def set_title(self, name: str) -> None:
        """Name the portfolio, or raise FormError if the name is too long or taken."""
        self.title = name.strip() or DEFAULT_NAME
        if len(self.title) > MAX_NAME:
            raise FormError("long_name", str(MAX_NAME), CONF_NAME)
        entries = self.hass.config_entries.async_entries(DOMAIN, include_ignore=False)
        if any(entry.title.casefold() == self.title.casefold() for entry in entries):
            raise FormError("name_taken", field=CONF_NAME)

    def set_data(self, data: EntryData) -> None:
        """Add to the entry's data."""
        self.data.update(data)

    def set_options(self, options: Mapping[str, Any]) -> None:
        """Add to the entry's options."""
        self.options.update(options)

    def set_key(self, key: EntryData, unique_id: str) -> None:
        """Take an exchange's key, and the id of the account that it opens."""
        self.set_data(key)
        self.unique_id = unique_id

    def set_fees(self, fees: Fees | None) -> None:
        """Take the rates that the account has stated, if it has."""
        self._fees = fees

    async def async_fee_estimate(self) -> dict[str, str]:
        """Return the placeholder that states what the brain's trading would cost."""
        return await async_fee_estimate(
            self.hass, self.strategy, self.settings, self.entry, self._fees
        )

    def set_models(
        self, models: Mapping[str, str], access: Mapping[str, Any], cost: Mapping[str, str]
    ) -> None:
        """Take the brain's models, how their provider is reached, and what they will cost."""
        name, data = models[CONF_PROVIDER], {CONF_MODEL: models[CONF_MODEL], **access}
        others = [each for each in self.subentries if each["unique_id"] != name]
        self.subentries = [*others, _subentry(SUBENTRY_PROVIDER, name, data, name)]
        self.set_options(models)
        self.cost = cost

    async def async_set_coins(self, names: Iterable[str], option: str = CONF_PAIRS) -> None:
        """Take the portfolio's own coins or its pinned ones. Raises FormError."""
        self.options[option] = await async_check_pairs(self.hass, self.data, names, option)

    async def async_set_strategy(self, name: str) -> None:
        """Take the brain's strategy, or raise FormError if it is broken or does not fit."""
        self.strategy = await async_check_strategy(self.hass, name)
        await async_check_fit(self.hass, self.strategy, self.settings)
        self.options[CONF_STRATEGY] = name

    def drop_arms(self) -> None:
        """Start with no arms."""
        self.subentries = [s for s in self.subentries if s["subentry_type"] != SUBENTRY_ARM]

    def copy_from(self, source: ConfigEntry, trader: str) -> None:
        """Take a paper portfolio's options, arms and providers, with one trader as the brain."""
        lineup, heirs = Lineup.of(source), {str(Role.BRAIN): trader}
        if trader in lineup.arms:
            lineup = lineup.promoting(trader, self.title)
            heirs[lineup.arms[trader].name] = Role.BRAIN
        self.options = {key: held for key, held in lineup.options.items() if key not in _NOT_COPIED}
        self.subentries = []
        for key, each in source.subentries.items():
            name, data = lineup.arms.get(key, (each.title, dict(each.data)))
            self.subentries.append(_subentry(each.subentry_type, name, data, each.unique_id))
        real_prices = venue_of(source).real_prices
        copied = {"entry": source.entry_id, "traders": heirs, "real_prices": real_prices}
        self.set_data(EntryData(copied=copied))

    def reuse_arm_ids(self, ids: Mapping[str, str]) -> None:
        """Give each arm the id that goes with its name, so that it carries on with its books."""
        self.subentries = [
            ConfigSubentryDataWithId(**subentry, subentry_id=ids[subentry["title"]])
            if subentry["subentry_type"] == SUBENTRY_ARM and subentry["title"] in ids
            else subentry
            for subentry in self.subentries
        ]

    def save_brain(self, entry: ConfigEntry) -> None:
        """Give an entry the new brain and its provider, and start it again."""
        for name, data in self._providers().items():
            save_provider(self.hass, entry, name, data)
        self.hass.config_entries.async_update_entry(entry, options=self._all_options())
        start_again(self.hass, entry)

    def _all_options(self) -> dict[str, Any]:
        before = self.entry.options if self.entry else {}
        return {key: before[key] for key in before if key not in TRADER_KEYS} | self.options

    def _providers(self) -> dict[str, Mapping[str, Any]]:
        found = (each for each in self.subentries if each["subentry_type"] == SUBENTRY_PROVIDER)
        return {str(each["unique_id"]): each["data"] for each in found}


def _subentry(
    kind: str, title: str, data: Mapping[str, Any], unique_id: str | None = None
) -> ConfigSubentryData:
    return ConfigSubentryData(data=data, subentry_type=kind, title=title, unique_id=unique_id)
