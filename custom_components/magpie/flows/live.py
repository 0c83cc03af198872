"""The forms of going live: the key, what to start from, the portfolio, the stake and consent."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.const import CONF_CURRENCY, CONF_NAME
from homeassistant.core import HomeAssistant
from homeassistant.data_entry_flow import AbortFlow
from homeassistant.helpers.selector import BooleanSelector
import probatio

from ..const import (
    CONF_DATABASE,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_SOLE_ACCOUNT,
    CONF_STAKE,
    CONF_STRATEGY,
    DOMAIN,
)
from ..engine.accounting.books import Books, saved_books
from ..engine.accounting.trader import Role
from ..engine.adapters.sqlite import files, reads
from ..engine.analytics.skill import Sentences
from ..engine.execution.reconciliation.preflight import Survey, smallest_order, survey, try_orders
from ..engine.model.errors import JournalError
from ..engine.model.market import coin_of
from ..engine.model.money import CENT, plain, round_down
from ..engine.model.strategy import Strategy
from ..engine.model.time import WallClock
from ..engine.strategies.catalog import least_buy, needs_model
from ..helpers import async_texts, venue_of
from ..risk_options import CONF_STOPS
from ..services.trading import MAX_AMOUNT
from ..storage import DetachedDatabase, async_find_detached, folder
from ..traders import chosen_pairs
from .brain import async_brain_fields, async_read_brain
from .draft import DEFAULT_NAME, Draft, EntryData
from .fields import (
    COINS,
    DEFAULT_COINS,
    Form,
    FormError,
    cents,
    detached_selector,
    dropdown,
    labelled,
    number_box,
    preflight,
)
from .keys import KEY_FIELDS, async_check_live_key, key_in, may_be_same_account
from .paper import usual_currency
from .promotion import Lineup
from .terms import CONF_GUARDED, LiveTerms, balances_of

CONF_COPY_FROM = "copy_from"
CONF_TRADER = "trader"
CONF_CONFIRMATION = "confirmation"
CONFIRMATION = "REAL MONEY"
NOTHING = "none"


class GoingLive:
    """Fills in the draft of a live portfolio, and checks each part against the account.

    It may copy a paper portfolio, the `source`, and carry on with a `detached` database.
    """

    _survey: Survey

    def __init__(self, draft: Draft) -> None:
        self.source: ConfigEntry | None = None
        self.detached: DetachedDatabase | None = None
        self._books: Books | None = None
        self._trader: str = Role.BRAIN
        self._draft = draft
        self._hass = draft.hass

    def key_form(self, venue: str) -> Form:
        """Return the form that checks the key."""

        async def read(answers: dict[str, Any]) -> None:
            draft, key = self._draft, key_in(answers)
            draft.set_data(EntryData(venue=venue, currency=usual_currency(self._hass, venue)))
            draft.set_key(key, await async_check_live_key(self._hass, draft.data, key))
            self._abort_if_account_taken()

        return Form(KEY_FIELDS, read, last_step=False)

    async def async_source_form(self) -> Form:
        """Return the form that offers paper portfolios and detached databases. It may be empty."""
        papers = {each.entry_id: each for each in self._entries() if not venue_of(each).real_money}
        databases = {
            each.file: each
            for each in await async_find_detached(self._hass)
            if may_be_same_account(each.identity.account, self._draft.unique_id)
        }

        async def read(answers: dict[str, Any]) -> None:
            self.source = papers.get(answers.get(CONF_COPY_FROM, NOTHING))
            self.detached = databases.get(answers.get(CONF_DATABASE, NOTHING))
            self._books = await self._async_read_books(self.detached) if self.detached else None

        fields: dict[Any, Any] = {}
        if papers:
            titles = {key: entry.title for key, entry in papers.items()} | {NOTHING: NOTHING}
            first = probatio.Required(CONF_COPY_FROM, default=next(iter(titles)))
            fields[first] = labelled(titles, CONF_COPY_FROM)
        if databases:
            newest = probatio.Required(CONF_DATABASE, default=next(iter(databases)))
            fields[newest] = detached_selector(databases.values(), NOTHING)
        return Form(fields, read, last_step=False)

    async def async_portfolio_form(self) -> Form:
        """Return the form for the name and the coins, and for a brain unless one is copied."""
        draft, source = self._draft, self.source
        fields: dict[Any, Any] = {probatio.Required(CONF_NAME, default=self._free_name()): str}
        if not self.detached:
            currencies, usual = draft.venue.currencies, draft.data[CONF_CURRENCY]
            if source and source.data[CONF_CURRENCY] in currencies:
                usual = source.data[CONF_CURRENCY]
            fields[probatio.Required(CONF_CURRENCY, default=usual)] = dropdown(currencies)
        coins = list(map(coin_of, source.options[CONF_PAIRS])) if source else DEFAULT_COINS
        fields[probatio.Required(CONF_PAIRS, default=coins)] = COINS
        shown = {}
        if source and (arms := Lineup.of(source).arms):
            names = {str(Role.BRAIN): source.title} | {key: arm.name for key, arm in arms.items()}
            fields[probatio.Required(CONF_TRADER, default=str(Role.BRAIN))] = labelled(
                names, CONF_TRADER
            )
        if not source:
            fields |= await async_brain_fields(draft)
        elif pins := source.options.get(CONF_PINNED):
            fields[probatio.Optional(CONF_PINNED)] = COINS
            shown[CONF_PINNED] = list(map(coin_of, pins))
        return Form(fields, self._async_read_portfolio, shown, last_step=False)

    async def async_stake_form(self) -> Form:
        """Return the form for the stake and its guards, which sends the test orders."""
        terms = draft_terms(self._draft)
        # No default, so that nobody stakes a sum by clicking through.
        stake = number_box(1, MAX_AMOUNT, 0.01, self._draft.data[CONF_CURRENCY])
        fields = {
            **({} if self.detached else {probatio.Required(CONF_STAKE): stake}),
            **terms.guard_fields(),
            probatio.Required(CONF_SOLE_ACCOUNT, default=False): BooleanSelector(),
        }
        usual = terms.guards({CONF_STOPS: True, CONF_GUARDED: not terms.has_limits})
        texts = self._figures(terms.with_options(usual)) | await terms.async_offer()
        return Form(fields, self._async_read_stake, placeholders=texts, last_step=False)

    async def async_confirm_form(self) -> Form:
        """Return the form that shows the checklist and the terms, and wants the words typed."""
        draft, terms = self._draft, draft_terms(self._draft)

        async def read(answers: dict[str, Any]) -> None:
            if answers[CONF_CONFIRMATION].upper().split() != CONFIRMATION.split():
                raise FormError("not_confirmed", CONFIRMATION, CONF_CONFIRMATION)
            self._abort_if_account_taken()
            if self.detached:
                draft.reuse_arm_ids(_arm_ids(self.detached))
            elif self.source and self.source.state is ConfigEntryState.LOADED:
                # If it cannot write, the evidence that it last stored comes along.
                with suppress(JournalError):
                    await self.source.runtime_data.analytics.performance.store()

        currency = draft.data[CONF_CURRENCY]
        stake = f"{draft.data[CONF_STAKE]} {currency}"
        texts = self._figures(terms) | await terms.async_list() | await draft.async_fee_estimate()
        texts["stake"] = balances_of(self._books, currency) if self._books else stake
        texts["words"] = CONFIRMATION
        texts["skill"] = await _async_skill(
            terms, self.source, self._trader, kept=bool(self.detached)
        )
        return Form({probatio.Required(CONF_CONFIRMATION): str}, read, placeholders=texts)

    async def _async_read_portfolio(self, answers: dict[str, Any]) -> None:
        draft, source = self._draft, self.source
        draft.set_title(answers[CONF_NAME])
        if detached := self.detached:
            currency, stake = detached.identity.currency, detached.identity.stake
            draft.set_data(EntryData(currency=currency, stake=stake, database=detached.file))
        else:
            draft.set_data(EntryData(currency=answers[CONF_CURRENCY]))
        if source:
            self._trader = answers.get(CONF_TRADER, Role.BRAIN)
            draft.copy_from(source, self._trader)
        await draft.async_set_coins(answers[CONF_PAIRS])
        if names := answers.get(CONF_PINNED):
            await draft.async_set_coins(names, CONF_PINNED)
        await self._async_survey()
        if source:
            await draft.async_set_strategy(draft.options[CONF_STRATEGY])
            draft.catalog().expected(draft_terms(draft).running, draft.options)
        else:
            await async_read_brain(draft, answers)

    async def _async_read_stake(self, answers: dict[str, Any]) -> None:
        draft, terms = self._draft, draft_terms(self._draft)
        guards = terms.guards(answers)
        await self._async_survey()
        if not self.detached:
            draft.set_data(EntryData(stake=cents(answers[CONF_STAKE])))
            self._check_stake(Decimal(draft.data[CONF_STAKE]), terms.with_options(guards))
        async with preflight(self._hass, draft.data) as (account, _):
            await try_orders(account, self._survey, WallClock())
        draft.set_data(EntryData(sole_account=answers[CONF_SOLE_ACCOUNT]))
        draft.set_options(guards)

    async def _async_survey(self) -> None:
        """Read the account and the market as they are now. Raises FormError."""
        data, pairs = self._draft.data, chosen_pairs(self._draft.options)
        async with preflight(self._hass, data) as (account, prices):
            self._survey = await survey(account, prices, data[CONF_CURRENCY], pairs)
        self._draft.set_fees(self._survey.fees)

    async def _async_read_books(self, detached: DetachedDatabase) -> Books:
        def read() -> Books:
            with files.opened(folder(self._hass, detached.file)) as connection:
                return saved_books(Role.BRAIN, reads.saved(connection))

        try:
            return await self._hass.async_add_executor_job(read)
        except (JournalError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise FormError("books_unreadable", str(error), CONF_DATABASE) from error

    def _check_stake(self, stake: Decimal, terms: LiveTerms) -> None:
        figures = self._figures(terms)
        if stake > self._survey.cash:
            raise FormError("stake_too_large", figures["cash"], CONF_STAKE)
        if stake < self._smallest_stake(terms.running):
            raise FormError("stake_too_small", figures["smallest"], CONF_STAKE)

    def _smallest_stake(self, strategy: Strategy) -> Decimal:
        """Return the stake with which the strategy's buys reach the minimum in all its pairs."""
        pairs = strategy.pairs_in(self._draft.data[CONF_CURRENCY]) or self._survey.quotes
        dearest = max(smallest_order(self._survey, pair) for pair in pairs)
        return round_down(dearest / least_buy(strategy, len(pairs)), CENT) + CENT

    def _figures(self, terms: LiveTerms) -> dict[str, str]:
        found, currency = self._survey, self._draft.data[CONF_CURRENCY]
        return {
            "cash": f"{round_down(found.cash, CENT):.2f} {currency}",
            "smallest": f"{self._smallest_stake(terms.running):.2f} {currency}",
            "maker_fee": plain(found.fees.maker * 100),
            "taker_fee": plain(found.fees.taker * 100),
        }

    def _abort_if_account_taken(self) -> None:
        """End the flow if another portfolio trades on this account, or might."""
        for entry in self._entries():
            same_venue = venue_of(entry) is self._draft.venue
            if same_venue and may_be_same_account(entry.unique_id, self._draft.unique_id):
                raise AbortFlow("already_configured", {CONF_NAME: entry.title})

    def _free_name(self) -> str:
        name = self.detached.name if self.detached else DEFAULT_NAME
        return f"{name} live" if any(entry.title == name for entry in self._entries()) else name

    def _entries(self) -> list[ConfigEntry]:
        return self._hass.config_entries.async_entries(DOMAIN, include_ignore=False)


def draft_terms(draft: Draft) -> LiveTerms:
    """Return the terms on which a draft's brain would trade."""
    return LiveTerms(draft.hass, draft.strategy, draft.settings)


async def async_guards_form(draft: Draft) -> Form:
    """Return the form that chooses the guards for a live portfolio's new strategy."""
    terms = draft_terms(draft)

    async def read(answers: dict[str, Any]) -> None:
        draft.set_options(terms.guards(answers))

    return Form(terms.guard_fields(), read, placeholders=await terms.async_offer(), last_step=False)


async def async_brain_terms_form(draft: Draft) -> Form:
    """Return the form that shows what a live portfolio's new brain may do, and its results."""
    terms = draft_terms(draft)
    skill = await _async_skill(terms, draft.entry)
    return Form({}, placeholders={**await terms.async_list(), "skill": skill})


async def _async_skill(
    terms: LiveTerms, source: ConfigEntry | None, trader: str | None = None, *, kept: bool = False
) -> str:
    """Say what a portfolio's ranking tests have found of a brain, in one `trader` or in any.

    Books that were `kept` may hold results, which cannot be read before they run.
    """
    texts = await async_texts(terms.hass, "common")
    if not needs_model(terms.running):
        return texts["skill_rule"]
    if source is None or source.state is not ConfigEntryState.LOADED:
        return texts["skill_unknown" if source or kept else "skill_none"]
    runtime = source.runtime_data
    traders = (each for each in runtime.portfolio.traders if trader in (None, each.id))
    found = runtime.analytics.skill.sentences(terms.candidate, traders)
    if found == Sentences():
        return texts["skill_none"]
    invented = "" if venue_of(source).real_prices else texts["skill_invented"]
    return f"{texts['skill_results'].format_map(found._asdict())} {invented}".strip()


def sole_account_form(hass: HomeAssistant, entry: ConfigEntry) -> Form:
    """Return the form that says whether deposits are Magpie's."""

    async def read(answers: dict[str, Any]) -> None:
        hass.config_entries.async_update_entry(entry, data={**entry.data, **answers})

    current = entry.data.get(CONF_SOLE_ACCOUNT, False)
    return Form({probatio.Required(CONF_SOLE_ACCOUNT, default=current): BooleanSelector()}, read)


def _arm_ids(detached: DetachedDatabase) -> dict[str, str]:
    """Return the id of each arm that was still racing, by name."""
    return {
        profile.name: key
        for key, profile in detached.profiles.items()
        if profile.role is Role.ARM and not profile.retired
    }
