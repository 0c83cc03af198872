"""Top-ups and withdrawals, applied to every trader alike."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from ..books.flows import shrink_entry, top_up_entry, withdrawal_entry
from ..core.errors import RefusalError, VenueError
from ..core.events import Activity
from ..core.market import Mids
from ..core.money import plain
from ..core.records import Record
from ..market.market import Market
from .executor import EXPIRY_MARGIN, MAKER_WAIT
from .keeper import Keeper
from .trader import Trader


class Funding:
    """Moves cash into and out of the books. It moves nothing at the exchange."""

    def __init__(self, keeper: Keeper, market: Market, traders: Sequence[Trader]) -> None:
        """Take the traders, the brain first."""
        self._keeper = keeper
        self._market = market
        self._traders = traders

    async def top_up(self, amount: Decimal, *also: Record) -> None:
        """Give every trader the same new cash."""
        mids = await self._fresh_mids()
        async with self._keeper.lock:
            now = int(self._keeper.clock.now())
            entries = (
                (
                    trader.books,
                    top_up_entry(trader.books, amount, trader.strategy.shares, mids, now),
                )
                for trader in self._traders
            )
            await self._keeper.post(*entries, also=also)
        self._keeper.events.emit(Activity("top_up", {"amount": plain(amount)}))

    async def release(self, amount: Decimal, *also: Record) -> None:
        """Take cash from the brain, and the same share of equity from everyone else."""
        for _ in range(MAKER_WAIT + EXPIRY_MARGIN):
            if not any(ticket.running for trader in self._traders for ticket in trader.tickets):
                break
            await self._keeper.clock.sleep(1)
        mids = await self._fresh_mids()
        async with self._keeper.lock:
            if any(trader.tickets for trader in self._traders):
                raise RefusalError("orders_working")
            now = int(self._keeper.clock.now())
            brain, *others = self._traders
            taken = withdrawal_entry(brain.books, amount, brain.strategy.shares, mids, now)
            share = amount / (brain.books.equity(mids) or amount)
            shrunk = ((arm.books, shrink_entry(arm.books, share, mids, now)) for arm in others)
            await self._keeper.post((brain.books, taken), *shrunk, also=also)
        self._keeper.events.emit(Activity("release", {"amount": plain(amount)}))

    async def _fresh_mids(self) -> Mids:
        """Return prices to value a flow at. A single suspended pair keeps its last price."""
        with suppress(VenueError):
            await self._market.look()
        return {} if len(self._market.stale) == len(self._market.pairs) else self._market.mids
