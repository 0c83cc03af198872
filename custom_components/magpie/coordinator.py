"""Publishes the portfolio's state to entities, actions and cards. It never drives trading."""

from decimal import Decimal
import logging

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.debounce import Debouncer
from homeassistant.helpers.update_coordinator import DataUpdateCoordinator
from homeassistant.util import dt as dt_util

from .const import CONF_VENUE, DOMAIN
from .engine.accounting.books import Books
from .engine.adapters.sqlite.database import Database
from .engine.adapters.sqlite.performance import archived_equity
from .engine.adapters.sqlite.reads import books_at, valuation_at
from .engine.analytics.state import PortfolioView
from .engine.kernel import Portfolio
from .engine.lab.experiments.register import Register
from .engine.model.events import Event
from .engine.model.json import Json
from .engine.model.money import plain, round_down
from .engine.model.time import HOUR
from .engine.trading.loop import WATCH_EVERY
from .helpers import money_of
from .problems import problem_view

_LOGGER = logging.getLogger(__name__)

# A cycle writes many rows in quick succession.
GATHER_SECONDS = 0.25


class MagpieCoordinator(DataUpdateCoordinator[Json]):
    """Its data is the response of `magpie.get_state`."""

    config_entry: ConfigEntry

    def __init__(
        self,
        hass: HomeAssistant,
        entry: ConfigEntry,
        portfolio: Portfolio,
        view: PortfolioView,
        experiments: Register,
        database: Database,
    ) -> None:
        super().__init__(hass, _LOGGER, config_entry=entry, name=DOMAIN)
        self.portfolio = portfolio
        self._view = view
        self._experiments = experiments
        self._database = database
        self._profit_at_midnight: Decimal | None = None
        self._books_at_midnight: tuple[float, Books] | None = None
        self._soon = Debouncer(
            hass, _LOGGER, cooldown=GATHER_SECONDS, immediate=False, function=self.publish
        )
        entry.async_on_unload(self._soon.async_shutdown)
        entry.async_on_unload(portfolio.events.listen(self._on_event))

    @callback
    def publish(self) -> None:
        """Show the present state at once."""
        # If it cannot be built, the last one stays, with the problem that says so.
        state = self.data or self._state()
        with self.portfolio.job_monitor.guard("state"):
            state = self._state()
        self.async_set_updated_data(state | {"problems": self._problems()})

    async def async_start_day(self) -> None:
        """Look up the brain's profit at the last midnight, which today's is counted from."""
        midnight = dt_util.start_of_local_day().timestamp()
        # The hour's valuation is taken by its first watch.
        valuation = await self._database.read(valuation_at, midnight + WATCH_EVERY)
        brain = self.portfolio.brain.id
        if valuation and valuation.time > midnight - HOUR and brain in valuation.standings:
            standing = valuation.standings[brain]
            self._profit_at_midnight = standing.equity - standing.funded
        else:
            self._profit_at_midnight = await self._async_profit_from_candles(midnight)

    async def _async_profit_from_candles(self, midnight: float) -> Decimal | None:
        """Value the books of a midnight that an outage covered. None until its candles are in."""
        read, kept = self._database.read, self._books_at_midnight
        if not kept or kept[0] != midnight:
            books = await read(books_at, self.portfolio.brain.id, midnight)
            kept = self._books_at_midnight = midnight, books
        books = kept[1]
        equity = await read(archived_equity, books, midnight)
        return None if equity is None else round_down(equity) - round_down(books.funded)

    async def _async_update_data(self) -> Json:
        return self._state()

    @callback
    def _on_event(self, event: Event) -> None:
        self._soon.async_schedule_call()

    def _problems(self) -> list[Json]:
        current = self.portfolio.problems.current
        return [problem_view(self.hass, self.config_entry, problem) for problem in current]

    def _state(self) -> Json:
        entry, state = self.config_entry, self._view.read()
        brain, profit_today = state["traders"][0], None
        if brain["equity"] is not None and self._profit_at_midnight is not None:
            profit = Decimal(brain["equity"]) - Decimal(brain["funded"])
            profit_today = plain(profit - self._profit_at_midnight)
        return state | {
            "config_entry_id": entry.entry_id,
            "name": entry.title,
            "venue": entry.data[CONF_VENUE],
            "money": money_of(entry),
            "profit_today": profit_today,
            "experiment": self._experiments.running,
            "problems": self._problems(),
        }
