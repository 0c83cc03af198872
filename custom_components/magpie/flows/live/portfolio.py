"""The first steps of going live: the key, what to start from, and the portfolio."""

from typing import Any

from homeassistant.config_entries import (
    ConfigEntry,
    ConfigFlowResult,
    ConfigSubentryData,
    ConfigSubentryDataWithId,
)
from homeassistant.const import CONF_CURRENCY, CONF_NAME
import probatio

from ...const import (
    CONF_DATABASE,
    CONF_DYNAMIC,
    CONF_MAKER_FEE,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_STAKE,
    CONF_STRATEGY,
    CONF_TAKER_FEE,
    CONF_VENUE,
)
from ...engine.accounting.books import Books, saved_books
from ...engine.accounting.trader import Role
from ...engine.adapters.catalog import VENUES
from ...engine.adapters.sqlite import files, reads
from ...engine.execution.reconciliation.preflight import Survey, survey
from ...engine.model.errors import JournalError
from ...engine.model.market import coin_of
from ...helpers import is_live
from ...storage import DetachedDatabase, async_find_detached, folder
from ...traders import chosen_pairs
from ..exchange_key import KEY_FIELDS
from ..fields import (
    COINS,
    FormError,
    async_check_fit,
    async_check_pairs,
    async_check_strategy,
    async_form,
    detached_selector,
    dropdown,
    labelled,
    preflight,
)
from ..paper import DEFAULT_COINS, DEFAULT_NAME
from .key import KeySteps, may_be_same_account

VENUE = "kraken_live"
CONF_COPY_FROM = "copy_from"
NOTHING = "none"


class PortfolioSteps(KeySteps):
    """Ends in `async_finish`, with `found` from the account."""

    found: Survey
    kept: DetachedDatabase | None = None
    kept_books: Books | None = None
    _source: ConfigEntry | None = None

    async def async_step_kraken_live(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Check the key."""

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            currencies, own = VENUES[VENUE].currencies, self.hass.config.currency
            self.data |= {CONF_VENUE: VENUE, CONF_CURRENCY: own if own in currencies else "EUR"}
            given, account = await self.async_check_key(self.data, answers)
            self.data |= given
            await self.async_set_unique_id(account, raise_on_progress=False)
            return self.abort_if_account_taken() or await self.async_step_live_source()

        return await async_form(self, VENUE, KEY_FIELDS, user_input, submit, last_step=False)

    def abort_if_account_taken(self) -> ConfigFlowResult | None:
        """End the flow if another portfolio trades on this account, or might."""
        for entry in self._async_current_entries(include_ignore=False):
            if entry.data[CONF_VENUE] == VENUE and may_be_same_account(
                entry.unique_id, self.unique_id
            ):
                names = {CONF_NAME: entry.title}
                return self.async_abort(reason="already_configured", description_placeholders=names)
        return None

    async def async_step_live_source(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Choose a paper portfolio to copy, and kept books to carry on with, if there are any."""
        entries = self._async_current_entries(include_ignore=False)
        papers = {entry.entry_id: entry for entry in entries if not is_live(entry)}
        kept = {
            each.file: each
            for each in await async_find_detached(self.hass)
            if may_be_same_account(each.identity["account"], self.unique_id)
        }

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            self._source = papers.get(answers.get(CONF_COPY_FROM, NOTHING))
            self.kept = kept.get(answers.get(CONF_DATABASE, NOTHING))
            self.kept_books = await self._async_read_books(self.kept) if self.kept else None
            return await self.async_step_live_portfolio()

        fields: dict[Any, Any] = {}
        if papers:
            titles = {key: entry.title for key, entry in papers.items()} | {NOTHING: NOTHING}
            first = next(iter(titles))
            fields[probatio.Required(CONF_COPY_FROM, default=first)] = labelled(
                titles, CONF_COPY_FROM
            )
        if kept:
            newest = next(iter(kept))
            fields[probatio.Required(CONF_DATABASE, default=newest)] = detached_selector(
                kept.values(), NOTHING
            )
        if not fields:
            return await self.async_step_live_portfolio()
        return await async_form(self, "live_source", fields, user_input, submit, last_step=False)

    async def async_step_live_portfolio(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Name the portfolio and its coins, and choose a brain unless one is copied."""
        source, kept = self._source, self.kept

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            self.take_title(answers[CONF_NAME])
            if kept:
                self.data |= {key: kept.identity[key] for key in (CONF_CURRENCY, CONF_STAKE)}
                self.data[CONF_DATABASE] = kept.file
            else:
                self.data[CONF_CURRENCY] = answers[CONF_CURRENCY]
            if source:
                await self._async_copy(source)
            pairs = await async_check_pairs(self.hass, self.data, answers[CONF_PAIRS])
            self.options[CONF_PAIRS] = pairs
            if names := answers.get(CONF_PINNED):
                pinned = await async_check_pairs(self.hass, self.data, names, CONF_PINNED)
                self.options[CONF_PINNED] = pinned
            await self.async_survey()
            if not source:
                return await self.async_choose_brain(answers)
            await async_check_fit(self.hass, self._strategy, self.settings)
            return await self.async_finish()

        coins = list(map(coin_of, source.options[CONF_PAIRS])) if source else DEFAULT_COINS
        fields: dict[Any, Any] = {probatio.Required(CONF_NAME, default=self._free_name()): str}
        if not kept:
            currencies, usual = VENUES[VENUE].currencies, self.data[CONF_CURRENCY]
            if source and source.data[CONF_CURRENCY] in currencies:
                usual = source.data[CONF_CURRENCY]
            fields[probatio.Required(CONF_CURRENCY, default=usual)] = dropdown(currencies)
        fields[probatio.Required(CONF_PAIRS, default=coins)] = COINS
        shown = {}
        if not source:
            fields |= await self.async_brain_fields()
        elif pins := source.options.get(CONF_PINNED):
            fields[probatio.Optional(CONF_PINNED)] = COINS
            shown[CONF_PINNED] = list(map(coin_of, pins))
        return await async_form(
            self, "live_portfolio", fields, user_input, submit, suggested=shown, last_step=False
        )

    async def async_survey(self) -> None:
        """Read the account and the market as they are now. Raises FormError."""
        currency, pairs = self.data[CONF_CURRENCY], chosen_pairs(self.options)
        async with preflight(self.hass, self.data) as (account, prices):
            self.found = await survey(account, prices, currency, pairs)

    def reunite_arms(self) -> None:
        """Give each arm the id under which the kept books know its name, so that it carries on."""
        ids = {
            profile["name"]: key
            for key, profile in (self.kept.profiles.items() if self.kept else ())
            if profile["role"] == Role.ARM and "retired" not in profile
        }
        self.subentries = [
            ConfigSubentryDataWithId(**subentry, subentry_id=ids.pop(subentry["title"]))
            if subentry["subentry_type"] == Role.ARM and subentry["title"] in ids
            else subentry
            for subentry in self.subentries
        ]

    async def _async_read_books(self, kept: DetachedDatabase) -> Books:
        def read() -> Books:
            with files.opened(folder(self.hass, kept.file)) as connection:
                return saved_books(Role.BRAIN, reads.saved(connection))

        try:
            return await self.hass.async_add_executor_job(read)
        except (JournalError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise FormError("books_unreadable", str(error), CONF_DATABASE) from error

    async def _async_copy(self, source: ConfigEntry) -> None:
        self._strategy = await async_check_strategy(self.hass, source.options[CONF_STRATEGY])
        # A live key reads its own fees, and real money buys only coins that the form has shown.
        paper_only = CONF_MAKER_FEE, CONF_TAKER_FEE, CONF_PINNED, CONF_DYNAMIC
        self.options = {key: held for key, held in source.options.items() if key not in paper_only}
        self.subentries = [
            ConfigSubentryData(
                data=dict(each.data),
                subentry_type=each.subentry_type,
                title=each.title,
                unique_id=each.unique_id,
            )
            for each in source.subentries.values()
        ]

    def _free_name(self) -> str:
        name = self.kept.name if self.kept else DEFAULT_NAME
        taken = any(entry.title == name for entry in self._async_current_entries())
        return f"{name} live" if taken else name
