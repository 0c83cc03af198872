"""Sales that no decider or exit asks for: coins past the sell floor, and the owner's sales."""

import asyncio
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from ..accounting.journal import JournalWriter
from ..accounting.trader import Role, Trader
from ..data.market import Market
from ..data.universe import Universe
from ..model.errors import RefusalError
from ..model.market import Pair
from ..model.money import round_down
from ..model.outcomes import Cause, Origin, Outcome
from ..model.records import DiaryRow
from ..model.retry import RetryPolicy
from ..model.state import StateKey, StateStore
from ..model.time import HOUR, Clock
from ..risk.engine import RiskEngine
from ..risk.halt import Halt
from .engine import ExecutionEngine
from .stops import StopManager

RETRY = RetryPolicy((HOUR,))


class Intervention(NamedTuple):
    """A span in which the owner, and not the decider, set how much of a pair is held."""

    pair: Pair
    start: int
    end: int


INTERVENTIONS = StateKey("interventions", list[Intervention])


class ForcedSales:
    """Waits out the halt, and leaves dust."""

    def __init__(
        self,
        universe: Universe,
        traders: Sequence[Trader],
        execution: ExecutionEngine,
        market: Market,
        clock: Clock,
        risk: RiskEngine,
    ) -> None:
        self._universe = universe
        self._traders = [trader for trader in traders if trader.config.role is not Role.HODLER]
        self._execution = execution
        self._market = market
        self._clock = clock
        self._risk = risk
        self._failed_at: dict[tuple[str, str, Pair], float] = {}
        self._lock = asyncio.Lock()

    async def run(self) -> None:
        """Sell what must go."""
        for pair, reason in self._universe.fallen().items():
            async with self._lock:
                for trader in self._traders:
                    if pair not in self._universe.extras(trader):
                        for sleeve in list(trader.books.sleeves):
                            await self._sell(trader, sleeve, pair, reason)

    async def _sell(self, trader: Trader, sleeve: str, pair: Pair, reason: str) -> None:
        key, now = (trader.id, sleeve, pair), self._clock.now()
        if (
            not self._risk.may_trade
            or trader.working(sleeve)
            or RETRY.is_waiting(1, self._failed_at.get(key, 0), now)
            or not self._sellable(trader, sleeve, pair)
        ):
            return
        row = await self._execution.sell(trader, sleeve, pair, Origin.FORCED_SALE, reason)
        if row.outcome is not Outcome.TRADED:
            self._failed_at[key] = now

    def _sellable(self, trader: Trader, sleeve: str, pair: Pair) -> bool:
        listing, mid = self._market.listings.get(pair), self._market.mids.get(pair)
        if listing is None or mid is None or pair in self._market.stale:
            return False
        return listing.accepts(round_down(trader.books[sleeve].volume(pair), listing.lot), mid)


class ManualSales:
    """Sells one of the brain's coins at the owner's word, while everything else carries on."""

    def __init__(
        self,
        brain: Trader,
        execution: ExecutionEngine,
        risk: RiskEngine,
        journal: JournalWriter,
        state: StateStore,
        clock: Clock,
    ) -> None:
        self._brain = brain
        self._execution = execution
        self._risk = risk
        self._journal = journal
        self._memory = state.of(brain.id)
        self._clock = clock

    async def sell(
        self, pair: Pair, sleeve: str | None, fraction: Decimal, who: str
    ) -> list[DiaryRow]:
        """Sell at market in one sleeve, or in each that holds the pair. Raises RefusalError."""
        books = self._brain.books.sleeves
        if sleeve is not None and sleeve not in books:
            raise RefusalError("unknown_sleeve", sleeve=sleeve, sleeves=", ".join(books))
        if self._risk.halted:
            raise RefusalError("sale_halted")
        holders = [
            name for name in books if sleeve in (None, name) and pair in books[name].holdings
        ]
        if not holders:
            raise RefusalError("not_held", pair=pair)
        return [await self._sell(name, pair, fraction, who) for name in holders]

    async def _sell(self, sleeve: str, pair: Pair, fraction: Decimal, who: str) -> DiaryRow:
        brain, now = self._brain, int(self._clock.now())
        horizons = (each.horizon for each in brain.strategy.sleeves if each.name == sleeve)
        span = Intervention(pair, now, now + next(horizons, 0))
        # Stored first, so that a crash cannot credit the sale to the decider.
        await self._store([*(each for each in self._spans if each.end > now), span])
        row = await self._execution.sell(
            brain, sleeve, pair, Origin.MANUAL, f"Asked for by {who}.", fraction=fraction
        )
        spans = list(self._spans)
        if not row.fill and row.cause is not Cause.ORDER_UNKNOWN and span in spans:
            # A sale that did go through in the same second has an equal span, which stays.
            spans.remove(span)
            await self._store(spans)
        return row

    @property
    def _spans(self) -> list[Intervention]:
        return self._memory.get(INTERVENTIONS) or []

    async def _store(self, spans: list[Intervention]) -> None:
        await self._journal.write(INTERVENTIONS.record(spans or None, self._brain.id))


class Liquidation:
    """Sells everything that the brain holds."""

    def __init__(
        self, brain: Trader, halt: Halt, execution: ExecutionEngine, stops: StopManager
    ) -> None:
        self._brain = brain
        self._halt = halt
        self._execution = execution
        self._stops = stops

    async def run(self) -> list[DiaryRow]:
        """Halt, let the working orders end, and sell each holding at market.

        Each sale cancels its own stop, so a holding that cannot be sold stays protected.
        """
        if self._halt.locked:
            raise RefusalError("unreconciled")
        brain, execution = self._brain, self._execution
        await self._halt.engage("liquidation")
        await execution.busy.wait_until_idle()
        await execution.recover(brain)
        await self._stops.refresh(brain)
        # Pair by pair, so that on paper the sleeves share one call for its order book.
        held = [
            (name, pair)
            for pair in brain.books.volumes
            for name, book in brain.books.sleeves.items()
            if pair in book.holdings
        ]
        return [await execution.sell(brain, *position, Origin.LIQUIDATION, "") for position in held]
