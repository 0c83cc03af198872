"""Cash that moves without a trade: top-ups and withdrawals for every trader alike, and skims."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from decimal import Decimal
from typing import NamedTuple, Protocol

from ..model.errors import RefusalError
from ..model.events import EventBus, Released, Skimmed, ToppedUp
from ..model.ledger import Entry, Flow, Posting
from ..model.market import Mids, Pair
from ..model.money import ONE, ZERO, round_down, split
from ..model.ports import Marks
from ..model.records import Record
from ..model.state import StateKey, StateStore
from ..model.time import Clock
from .books import Books
from .entries import Shares, cost_of, shrink_entry, skim_entry, top_up_entry, withdrawal_entry
from .journal import JournalWriter
from .trader import Trader

# The value that an arm has yet to give up, because it had an order working at a withdrawal.
_OWED = StateKey("withdrawal_owed", Decimal)


# Seconds that a release waits for orders in flight: as long as a limit can rest.
RELEASE_PATIENCE = 120


class CashSource(Protocol):
    """Where the books' cash comes from. Real money has to come from the account."""

    def cash_flow(self, amount: Decimal) -> AbstractAsyncContextManager[Sequence[Record]]:
        """Refuse a signed amount, or give the records to store with its entries."""


class Moment(NamedTuple):
    """When a flow happened, and the prices that value it.

    `gained_since` is what later fills, already in the brain's books, add to its equity at them.
    """

    time: int
    mids: Mids
    gained_since: Decimal = ZERO

    def equity(self, books: Books) -> Decimal:
        """Return what the brain's books were worth."""
        if (equity := books.equity(self.mids)) is None:
            raise RefusalError("no_prices")
        return equity - self.gained_since

    def flow(self, books: Books, amount: Decimal) -> Flow:
        """Price a flow of the brain's."""
        return Flow(amount, books.growth(self.equity(books)))


class Funding:
    """Moves cash into and out of the books. It moves nothing at the exchange."""

    def __init__(
        self,
        traders: Sequence[Trader],
        source: CashSource,
        refit_stops: Callable[[], Awaitable[None]],
        marks: Marks,
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        clock: Clock,
    ) -> None:
        """Take the traders, the brain first. `refit_stops` is awaited after a release."""
        self._traders = traders
        self._source = source
        self._refit_stops = refit_stops
        self._marks = marks
        self._journal = journal
        self._state = state
        self._events = events
        self._clock = clock

    async def top_up(self, amount: Decimal) -> None:
        """Give every trader the same new cash."""
        async with self._source.cash_flow(amount) as records:
            await self.pay_in(amount, records)

    async def release(self, amount: Decimal) -> None:
        """Take cash from the brain, and the same share of equity from everyone else."""
        for _ in range(RELEASE_PATIENCE):
            if not any(parent.running for parent in self._traders[0].parent_orders):
                break
            await self._clock.sleep(1)
        async with self._source.cash_flow(-amount) as records:
            await self.pay_out(amount, {}, records)
        await self._refit_stops()

    async def collect_debts(self) -> None:
        """Take from the arms what they still owe of earlier withdrawals."""
        for arm in self._traders[1:]:
            if self._owed(arm):
                await self._collect(arm)

    async def pay_in(
        self,
        amount: Decimal,
        also: Sequence[Record],
        brain_shares: Shares | None = None,
        then: Moment | None = None,
    ) -> None:
        """Book an allowed top-up. The caller may say how the brain's is split, and when."""
        time, mids, _ = then = then or await self._now()
        async with self._journal.transaction() as transaction:
            brain, *arms = self._traders
            own = top_up_entry(
                brain.books, amount, brain_shares or brain.strategy.shares, mids, time
            )
            entries = [(brain.books, own._replace(flow=then.flow(brain.books, amount)))]
            entries += (
                (arm.books, top_up_entry(arm.books, amount, arm.strategy.shares, mids, time))
                for arm in arms
            )
            await transaction.post(*entries, also=tuple(also))
        self._events.emit(ToppedUp(amount))

    async def pay_out(
        self,
        cash: Decimal,
        coins: Mapping[Pair, Decimal],
        also: Sequence[Record],
        then: Moment | None = None,
    ) -> None:
        """Book an allowed withdrawal. The caller refits the stops."""
        time, mids, _ = then = then or await self._now()
        async with self._journal.transaction() as transaction:
            brain, *arms = self._traders
            if brain.parent_orders:
                raise RefusalError("orders_working")
            taken, value = withdrawal_of(brain.books, brain.strategy.shares, cash, coins, then)
            share = min(ONE, value / (then.equity(brain.books) or value))
            entries, debts = [(brain.books, taken)], []
            for arm in arms:
                if (equity := arm.books.equity(mids)) is None:
                    raise RefusalError("no_prices")
                if (owed := self._owed(arm)) or arm.parent_orders:
                    owed += round_down(share * max(ZERO, equity - owed))
                    debts.append(_OWED.record(owed, arm.id))
                else:
                    entries.append((arm.books, shrink_entry(arm.books, share, mids, time)))
            await transaction.post(*entries, also=(*also, *debts))
        self._events.emit(Released(round_down(value)))

    def _owed(self, arm: Trader) -> Decimal:
        return self._state.of(arm.id).get(_OWED) or ZERO

    async def _collect(self, arm: Trader) -> None:
        time, mids, _ = await self._now()
        async with self._journal.transaction() as transaction:
            if not arm.parent_orders and (equity := arm.books.equity(mids)):
                entry = shrink_entry(arm.books, min(ONE, self._owed(arm) / equity), mids, time)
                await transaction.post((arm.books, entry), also=(_OWED.record(None, arm.id),))

    async def _now(self) -> Moment:
        mids = await self._marks.fresh_mids()
        return Moment(int(self._clock.now()), mids)


def withdrawal_of(
    books: Books, shares: Shares, cash: Decimal, coins: Mapping[Pair, Decimal], then: Moment
) -> tuple[Entry, Decimal]:
    """Return the entry and its value. Coins leave pro rata, and take their cost off the marks."""
    time, mids, _ = then
    entry = withdrawal_entry(books, cash, shares, mids, time)
    postings = list(entry.postings)
    for pair, volume in coins.items():
        held = {name: book.volume(pair) for name, book in books.sleeves.items()}
        for name, part in split(volume, held).items():
            if part:
                cost = cost_of(books[name].holdings[pair], part)
                postings.append(Posting(name, ZERO, -cost, pair, -part, -cost))
    value = sum((volume * mids[pair] for pair, volume in coins.items()), cash)
    return entry._replace(postings=tuple(postings), flow=then.flow(books, -value)), value


class Skimmer:
    """Moves a share of each sleeve's banked profit to its trader's vault."""

    def __init__(
        self, marks: Marks, journal: JournalWriter, events: EventBus, clock: Clock
    ) -> None:
        self._marks = marks
        self._journal = journal
        self._events = events
        self._clock = clock

    async def skim(self, trader: Trader, sleeve: str) -> None:
        """Skim a sleeve, unless it has an order in flight or a holding without a price."""
        vault, book, marks = trader.strategy.vault, trader.books[sleeve], self._marks
        if vault is None or book.banked <= book.mark or book.holdings.keys() & marks.stale:
            return
        async with self._journal.transaction() as transaction:
            if trader.working(sleeve):
                return
            share, now = trader.strategy.skim, int(self._clock.now())
            if entry := skim_entry(trader.books, sleeve, vault, share, marks.mids, now):
                await transaction.post((trader.books, entry))
                self._events.emit(Skimmed(trader.id, sleeve, -entry.postings[0].cash))
