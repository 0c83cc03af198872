"""Keeps the brain's books within the wallets of a paper account."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from decimal import Decimal

from ...accounting.funding import Funding
from ...accounting.trader import Trader
from ...adapters.exchange import ReadWallets
from ...execution.exit_plans import home_of
from ...model.account import Balance
from ...model.errors import RefusalError, VenueError
from ...model.events import Problem, Problems
from ...model.market import Pair, coin_of
from ...model.money import CENT, ZERO, plain, round_down
from ...model.records import Record
from ...model.time import Clock
from ..stops import StopManager

# Seconds before a second reading, since a wallet can be a moment behind a fill.
SECOND_READING = 3

type Missing = tuple[Decimal, dict[Pair, Decimal]]


class Wallets:
    """Limits top-ups, and finds what the books hold and the wallets do not."""

    def __init__(
        self, read: ReadWallets, brain: Trader, stops: StopManager, currency: str, clock: Clock
    ) -> None:
        self._read = read
        self._brain = brain
        self._stops = stops
        self._currency = currency
        self._clock = clock
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def cash_flow(self, amount: Decimal) -> AsyncIterator[Sequence[Record]]:
        """Refuse a top-up beyond the cash that neither the books nor anyone's orders hold."""
        async with self._lock:
            if amount > 0:
                brain, before = self._brain, self._brain.books.cash
                wallet = (await self._read()).get(self._currency, Balance())
                ours = sum((parent.funds for parent in brain.parent_orders), ZERO)
                usable = min(wallet.total, wallet.free + ours)
                if amount > (spare := max(ZERO, usable - max(before, brain.books.cash))):
                    raise RefusalError("not_enough_unassigned", cash=plain(round_down(spare, CENT)))
            yield ()

    async def book_missing(self, funding: Funding) -> None:
        """Take what has left the wallets out of the books."""
        # Orders in flight, missing prices or a silent venue only put it off until the next watch.
        with suppress(RefusalError, VenueError):
            async with self._missing() as (cash, coins):
                if cash or coins:
                    await funding.pay_out(cash, coins, ())

    @asynccontextmanager
    async def _missing(self) -> AsyncIterator[Missing]:
        """Give the cash and the coins that are certainly gone. Raises VenueError."""
        async with self._lock:
            cash, coins = found = await self._compare()
            if cash or coins:
                # A stop may have sold them, which its cancel brings into the books.
                brain, stops = self._brain, self._stops
                lifted = [
                    await stops.cancel_for_sale(brain, home_of(brain, stop.sleeve, stop.pair))
                    for stop in stops.of(brain)
                    if stop.pair in coins
                ]
                await self._clock.sleep(SECOND_READING)
                if not all(lifted) or await self._compare() != found:
                    found = ZERO, {}
            yield found

    async def _compare(self) -> Missing:
        books, sleeves = self._brain.books, self._brain.books.sleeves
        held = {asset: wallet.total for asset, wallet in (await self._read()).items()}
        if self._brain.parent_orders or books.sleeves is not sleeves:
            return ZERO, {}
        coins = {pair: size - held.get(coin_of(pair), 0) for pair, size in books.volumes.items()}
        cash = books.cash - held.get(self._currency, 0)
        return cash if cash >= CENT else ZERO, {p: size for p, size in coins.items() if size > 0}


async def check_paper_key(check_key: Callable[[], Awaitable[None]], problems: Problems) -> None:
    """Tell the user early of a refused key. The venue sends no order until it knows it is fit."""
    try:
        await check_key()
    except VenueError as error:
        # Any other error may pass, and the next watch asks again.
        if error.bad_key:
            problems.report(
                "paper_key", Problem("exchange_bad_key", {"error": str(error)}, repair=True)
            )
    else:
        problems.report("paper_key")
