"""Top-ups and withdrawals, applied to every trader alike."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from decimal import Decimal
from typing import NamedTuple

from ..data.market import Market
from ..execution.algorithm import EXPIRY_MARGIN, MAKER_WAIT
from ..model.errors import RefusalError, VenueError
from ..model.events import Activity
from ..model.ledger import Entry, Flow, Posting
from ..model.market import Mids, Pair
from ..model.money import ONE, ZERO, plain, round_down, split
from ..model.records import Record, State
from .books import Books
from .entries import Shares, cost_of, shrink_entry, top_up_entry, withdrawal_entry
from .journal import JournalWriter
from .trader import Trader
from .wallets import Wallets

# Entered with the signed amount. It may refuse, and gives records to store with the entries.
type Custody = Callable[[Decimal], AbstractAsyncContextManager[Sequence[Record]]]

# The value that an arm has yet to give up, because it had an order working at a withdrawal.
_OWED = "withdrawal_owed"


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
        journal: JournalWriter,
        market: Market,
        traders: Sequence[Trader],
        wallets: Wallets | None,
    ) -> None:
        """Take the traders, the brain first, and the wallets of a paper account if it has one."""
        # Pretend money comes from nowhere. Real money has to come from the account.
        self.custody: Custody = wallets.custody if wallets else lambda _: nullcontext(())
        # Awaited after holdings have shrunk.
        self.on_release: Callable[[], Awaitable[None]] | None = None
        self._journal = journal
        self._market = market
        self._traders = traders
        self._wallets = wallets

    async def top_up(self, amount: Decimal) -> None:
        """Give every trader the same new cash."""
        async with self.custody(amount) as records:
            await self.pay_in(amount, records)

    async def release(self, amount: Decimal) -> None:
        """Take cash from the brain, and the same share of equity from everyone else."""
        for _ in range(MAKER_WAIT + EXPIRY_MARGIN):
            if not any(parent.running for parent in self._traders[0].parent_orders):
                break
            await self._journal.clock.sleep(1)
        async with self.custody(-amount) as records:
            await self.pay_out(amount, {}, records)
        if self.on_release:
            await self.on_release()

    async def catch_up(self) -> None:
        """Book what has left a paper account's wallets, and what the arms still owe."""
        # Orders in flight, missing prices or a silent venue only put it off until the next watch.
        with suppress(RefusalError, VenueError):
            if self._wallets:
                async with self._wallets.missing() as (cash, coins):
                    if cash or coins:
                        await self.pay_out(cash, coins, ())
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
        """Book a top-up for whoever has custody, who may say how the brain's is split, and when."""
        time, mids, _ = then = then or await self._now()
        async with self._journal.lock:
            brain, *arms = self._traders
            own = top_up_entry(
                brain.books, amount, brain_shares or brain.strategy.shares, mids, time
            )
            entries = [(brain.books, own._replace(flow=then.flow(brain.books, amount)))]
            entries += (
                (arm.books, top_up_entry(arm.books, amount, arm.strategy.shares, mids, time))
                for arm in arms
            )
            await self._journal.post(*entries, also=tuple(also))
        self._journal.events.emit(Activity("top_up", {"amount": plain(amount)}))

    async def pay_out(
        self,
        cash: Decimal,
        coins: Mapping[Pair, Decimal],
        also: Sequence[Record],
        then: Moment | None = None,
    ) -> None:
        """Book a withdrawal for whoever has custody, who then calls `on_release`."""
        time, mids, _ = then = then or await self._now()
        async with self._journal.lock:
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
                    debts.append(State(arm.id, _OWED, plain(owed)))
                else:
                    entries.append((arm.books, shrink_entry(arm.books, share, mids, time)))
            await self._journal.post(*entries, also=(*also, *debts))
        self._journal.events.emit(Activity("release", {"amount": plain(round_down(value))}))

    def _owed(self, arm: Trader) -> Decimal:
        return Decimal(self._journal.state[arm.id].get(_OWED, 0))

    async def _collect(self, arm: Trader) -> None:
        time, mids, _ = await self._now()
        async with self._journal.lock:
            if not arm.parent_orders and (equity := arm.books.equity(mids)):
                entry = shrink_entry(arm.books, min(ONE, self._owed(arm) / equity), mids, time)
                await self._journal.post((arm.books, entry), also=(State(arm.id, _OWED, None),))

    async def _now(self) -> Moment:
        mids = await self._fresh_mids()
        return Moment(int(self._journal.clock.now()), mids)

    async def _fresh_mids(self) -> Mids:
        """Return prices to value a flow at. A single suspended pair keeps its last price."""
        with suppress(VenueError):
            await self._market.look()
        return {} if len(self._market.stale) == len(self._market.pairs) else self._market.mids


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
