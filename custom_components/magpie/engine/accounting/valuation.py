"""Values the traders, now and for the record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..model.events import EventBus
from ..model.market import Mids
from ..model.money import round_down
from ..model.records import Standing, Valuation
from ..model.state import StateKey, StateStore
from ..model.time import Clock
from .journal import JournalWriter
from .trader import Role, Trader

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_HODLER_AT_JOIN = StateKey("hodler_at_join", float)


def drawdown[T: (float, NDArray[np.float64])](value: T, peak: T) -> T:
    """Return how far a value, or each of an array, is under its peak, as a fraction."""
    return 1 - value / peak


def _growth(trader: Trader, mids: Mids) -> float | None:
    """Return a trader's growth at these prices, or None if a holding has none."""
    equity = trader.books.equity(mids)
    return None if equity is None else float(trader.books.growth(equity))


class Valuer:
    """Keeps each trader's peak, and where the hodler stood when it joined."""

    def __init__(
        self,
        traders: Sequence[Trader],
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        clock: Clock,
        last: Valuation | None,
    ) -> None:
        self.last = last
        self._journal = journal
        self._state = state
        self._events = events
        self._clock = clock
        self._traders = traders
        self._hodler = next(t for t in traders if t.config.role is Role.HODLER)
        self._peaks = {key: held.peak for key, held in last.standings.items()} if last else {}

    def of(self, trader: Trader, mids: Mids) -> Standing | None:
        """Return a trader's standing at these prices, or None if a holding has none."""
        books = trader.books
        if (equity := books.equity(mids)) is None:
            return None
        growth = float(books.growth(equity))
        weights = {
            pair: round(float(volume * mids[pair] / equity), 5)
            for pair, volume in books.volumes.items()
        }
        return Standing(
            round_down(equity), books.funded, growth, self.peak(trader, growth), weights
        )

    def peak(self, trader: Trader, growth: float) -> float:
        """Return the highest that a trader's growth has been, given what it is now."""
        return max(growth, self._peaks.get(trader.id, 1.0))

    def of_all(self, mids: Mids) -> dict[str, Standing]:
        """Return the standings by id, leaving out a trader with a holding that has no price."""
        return {t.id: standing for t in self._traders if (standing := self.of(t, mids))}

    def growths(self, mids: Mids) -> dict[str, float]:
        """Return only the growth of each of those standings."""
        growths = ((trader.id, _growth(trader, mids)) for trader in self._traders)
        return {key: growth for key, growth in growths if growth is not None}

    def gap_to_hodler(self, trader: Trader, mids: Mids) -> float | None:
        """Return a trader's growth less the hodler's over the same time."""
        own, hodler = _growth(trader, mids), _growth(self._hodler, mids)
        start = self._state.of(trader.id).get(_HODLER_AT_JOIN)
        return None if own is None or hodler is None or not start else own - hodler / start

    async def mark_starts(self, mids: Mids) -> None:
        """Note where the hodler stands, for each trader that has just joined."""
        new = [t.id for t in self._traders if _HODLER_AT_JOIN not in self._state.of(t.id)]
        if new and (hodler := self.of(self._hodler, mids)):
            await self._journal.write(*(_HODLER_AT_JOIN.record(hodler.growth, key) for key in new))

    async def restart_arms(self, mids: Mids) -> None:
        """Measure the arms against the hodler from here, after its past has been rebuilt."""
        arms = [t.id for t in self._traders if t.config.role is Role.ARM]
        await self._journal.write(*(_HODLER_AT_JOIN.record(None, key) for key in arms))
        await self.mark_starts(mids)

    async def record(self, mids: Mids) -> None:
        """Store every standing, beside the prices."""
        standings = self.of_all(mids)
        valuation = Valuation(int(self._clock.now()), mids, standings)
        await self._journal.write(valuation)
        self.last = valuation
        self._peaks.update((key, standing.peak) for key, standing in standings.items())
        self._events.emit(valuation)
