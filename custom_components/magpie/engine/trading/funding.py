"""Top-ups and withdrawals, applied to every trader alike."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from decimal import Decimal

from ..books.flows import Shares, flow, shrink_entry, top_up_entry, withdrawal_entry
from ..books.trades import cost_of
from ..core.errors import RefusalError, VenueError
from ..core.events import Activity
from ..core.ledger import Entry, Posting
from ..core.market import Mids, Pair
from ..core.money import ONE, ZERO, plain, round_down, split
from ..core.records import Record
from ..market.market import Market
from .execution.legs import EXPIRY_MARGIN, MAKER_WAIT
from .state.keeper import Keeper
from .state.trader import Trader

# Entered with the signed amount. It may refuse, and gives records to store with the entries.
type Custody = Callable[[Decimal], AbstractAsyncContextManager[Sequence[Record]]]


class Funding:
    """Moves cash into and out of the books. It moves nothing at the exchange."""

    def __init__(self, keeper: Keeper, market: Market, traders: Sequence[Trader]) -> None:
        """Take the traders, the brain first."""
        # Pretend money comes from nowhere. Real money has to come from the account.
        self.custody: Custody = lambda _: nullcontext(())
        # Awaited after holdings have shrunk.
        self.on_release: Callable[[], Awaitable[None]] | None = None
        self._keeper = keeper
        self._market = market
        self._traders = traders

    async def top_up(self, amount: Decimal) -> None:
        """Give every trader the same new cash."""
        async with self.custody(amount) as records:
            await self.pay_in(amount, records)

    async def release(self, amount: Decimal) -> None:
        """Take cash from the brain, and the same share of equity from everyone else."""
        for _ in range(MAKER_WAIT + EXPIRY_MARGIN):
            if not any(ticket.running for trader in self._traders for ticket in trader.tickets):
                break
            await self._keeper.clock.sleep(1)
        async with self.custody(-amount) as records:
            await self.pay_out(amount, {}, records)
        if self.on_release:
            await self.on_release()

    async def pay_in(
        self, amount: Decimal, also: Sequence[Record], brain_shares: Shares | None = None
    ) -> None:
        """Book a top-up for whoever has custody, who may say how the brain's is split."""
        mids = await self._fresh_mids()
        async with self._keeper.lock:
            now = int(self._keeper.clock.now())
            shares: list[Shares] = [trader.strategy.shares for trader in self._traders]
            shares[0] = brain_shares or shares[0]
            entries = (
                (trader.books, top_up_entry(trader.books, amount, own, mids, now))
                for trader, own in zip(self._traders, shares, strict=True)
            )
            await self._keeper.post(*entries, also=tuple(also))
        self._keeper.events.emit(Activity("top_up", {"amount": plain(amount)}))

    async def pay_out(
        self, cash: Decimal, coins: Mapping[Pair, Decimal], also: Sequence[Record]
    ) -> None:
        """Book a withdrawal for whoever has custody, who then calls `on_release`."""
        mids = await self._fresh_mids()
        async with self._keeper.lock:
            if any(trader.tickets for trader in self._traders):
                raise RefusalError("orders_working")
            now = int(self._keeper.clock.now())
            brain, *others = self._traders
            taken, value = _withdrawal(brain, cash, coins, mids, now)
            share = min(ONE, value / (brain.books.equity(mids) or value))
            shrunk = ((arm.books, shrink_entry(arm.books, share, mids, now)) for arm in others)
            await self._keeper.post((brain.books, taken), *shrunk, also=tuple(also))
        self._keeper.events.emit(Activity("release", {"amount": plain(round_down(value))}))

    async def _fresh_mids(self) -> Mids:
        """Return prices to value a flow at. A single suspended pair keeps its last price."""
        with suppress(VenueError):
            await self._market.look()
        return {} if len(self._market.stale) == len(self._market.pairs) else self._market.mids


def _withdrawal(
    brain: Trader, cash: Decimal, coins: Mapping[Pair, Decimal], mids: Mids, time: int
) -> tuple[Entry, Decimal]:
    """Return the entry and its value. Coins leave pro rata, and take their cost off the marks."""
    books = brain.books
    entry = withdrawal_entry(books, cash, brain.strategy.shares, mids, time)
    postings = list(entry.postings)
    for pair, volume in coins.items():
        held = {name: book.volume(pair) for name, book in books.sleeves.items()}
        for name, part in split(volume, held).items():
            if part:
                cost = cost_of(books[name].holdings[pair], part)
                postings.append(Posting(name, ZERO, -cost, pair, -part, -cost))
    value = sum((volume * mids[pair] for pair, volume in coins.items()), cash)
    return entry._replace(postings=tuple(postings), flow=flow(books, -value, mids)), value
