"""The owner at Home Assistant: controls, restores, copies and rebuilds, and the repairs."""

import asyncio
from collections import Counter
from decimal import Decimal
from math import inf
from random import Random

from .shares import Shares
from .world import MISHAPS, PAIRS, STAKE

MINUTE = 60
# Seeds take these in turn, so that a short pass has each.
TURNS = (None, None, None, *MISHAPS)
RELEASE = Decimal(200)
# Longer than a request can be held up.
SETTLING = 30


class Owner:
    """Each run has at most one mishap, and may have a halt besides.

    `halts` are the spans in which the owner may take it that Magpie is halted.
    `pauses` are the same for the pause.
    `unconfirmed` is the span in which the books are old and the owner has yet to confirm them.
    A careless owner releases cash after the backup, and resumes minutes before the repair.
    `while_off` is what the owner wants to do before the next start.
    """

    def __init__(self, host, kraken, seed, mishap=None):
        dice = Random(f"owner {seed}")
        self.host, self.kraken, self.clock, self.dice = host, kraken, host.clock, dice
        self.mishap = mishap or TURNS[seed % len(TURNS)]
        self.seen = Counter()
        self.halts, self.releases = [], []
        self.while_off = self.copy_key = None
        self.alarms_from = inf
        start = self.clock.now()
        self._halt_at = start + dice.uniform(0, 25 * MINUTE) if dice.random() < 0.5 else inf
        self._resume_at = 0
        self._releasing = self.mishap == "rebuild"
        self._careless = self.mishap in ("restore", "copy_instead") and dice.random() < 0.6
        self._repair_at = 0
        self.unconfirmed = [inf, inf]
        self.pauses = []
        self._whims = Random(f"whims {seed}")

    @property
    def shares(self):
        return Shares(self.kraken, self.releases)

    @property
    def busy(self):
        return self.host.halted or self.host.differs

    async def have_mishap(self, cut_power):
        if not self.mishap:
            return
        await self.clock.sleep(self.dice.uniform(2, 12) * MINUTE)
        if self._careless:
            # Halted, the original mostly sends no order that would lock the old books.
            self._halt_at, self._resume_at = self.clock.now(), inf
            await self.clock.sleep(3 * MINUTE)
        # The shell refuses a file from before the first start, which holds no books.
        while not self.host.portfolio:
            await self.clock.sleep(1)
        self.host.back_up(marked=self.mishap == "restore")
        self._releasing |= self._careless
        await self.clock.sleep(self.dice.uniform(0, 2 if self._careless else 8) * MINUTE)
        self.seen[self.mishap] += 1
        if self.mishap == "copy_beside":
            await self._run_a_copy()
            return
        self.while_off = self._take_coins if self.mishap == "coins_taken" else self._replace_books
        while self.while_off:
            cut_power()
            await self.clock.sleep(1)

    async def attend(self):
        """Look in now and then. A crash ends this too, so each step may have to be done again."""
        host = self.host
        while True:
            await self.clock.sleep(self.dice.uniform(20, 60))
            now = self.clock.now()
            if now >= self._halt_at:
                await host.halt()
                self._halt_at = inf
                self._count_on_halt()
                self.seen["halt"] += 1
            if self._releasing and (host.funded < STAKE or await host.release(RELEASE)):
                self._releasing = False
                self.releases.append((self.clock.now(), RELEASE))
            early = now < self._repair_at
            if now >= self.alarms_from and not early:
                self.unconfirmed[1] = min(self.unconfirmed[1], now)
                await host.repair(lambda: self.shares.held if self.releases else None)
            ready = not host.locked if early else not host.differs
            if host.halted and self.clock.now() >= self._resume_at and ready:
                if self.halts:
                    self.halts[-1][1] = min(self.halts[-1][1], self.clock.now())
                self.seen["early_resume"] += early
                await host.resume()

    async def meddle(self):
        """Pause, unpause and sell at any moment, also while an order works."""
        host, dice = self.host, self._whims
        while host.deciding:
            await self.clock.sleep(dice.uniform(10, 120))
            draw = dice.random()
            if not host.deciding:
                break
            if host.paused and draw < 0.3:
                self._stop_counting_on_pause()
                await host.unpause()
            elif draw < 0.06:
                await host.pause()
                self.pauses.append([self.clock.now(), inf])
                self.seen["pause"] += 1
            elif draw > 0.8:
                sleeve, fraction = dice.choice((None, "quick", "slow")), dice.choice(("0.3", "1"))
                await host.sell(dice.choice(PAIRS), sleeve, Decimal(fraction))

    def _stop_counting_on_pause(self):
        for span in self.pauses:
            span[1] = min(span[1], self.clock.now())

    def _count_on_halt(self):
        if not self.halts or self.halts[-1][1] < inf:
            self.halts.append([self.clock.now(), inf])
        if self._resume_at < inf:
            self._resume_at = self.clock.now() + self.dice.uniform(1, 6) * MINUTE

    async def _replace_books(self):
        if self._releasing and self.host.funded < STAKE:
            self.releases.append((self.clock.now(), RELEASE))
        self._releasing = False
        await self.clock.sleep(SETTLING)
        self.alarms_from = self.clock.now()
        self._count_on_halt()
        # Older books have the pause as it was then, and start halted.
        self._stop_counting_on_pause()
        self.unconfirmed = [self.clock.now(), inf]
        if self._careless:
            self._resume_at, self._repair_at = 0, self.clock.now() + 8 * MINUTE
        if self.mishap == "rebuild":
            await self.host.lose_database()
        else:
            self.host.restore(elsewhere=self.mishap == "copy_instead")

    async def _run_a_copy(self):
        """Start the copy beside the original. Its own key shows which of the two sent what."""
        self.copy_key, self.alarms_from = self.kraken.add_key(), self.clock.now()
        copy = self.host.copy(self.copy_key)
        async with await copy.start():
            life = asyncio.create_task(copy.live())
            await self.clock.sleep(6 * MINUTE)
            life.cancel()
            await asyncio.wait((life,))

    async def _take_coins(self):
        """Sell all of a coin, Magpie's with the rest, and buy more than Magpie had."""
        kraken, pair = self.kraken, self.dice.choice(PAIRS)
        await self.clock.sleep(SETTLING)
        kraken.mode, self.alarms_from = "online", self.clock.now()
        market = kraken.markets[pair]
        for order in kraken.open_orders:
            if order.market is market:
                kraken.owner_cancels(order)
        volume = kraken.account.balances[market.base]
        depth, market.level_cost = market.level_cost, Decimal(10**6)
        kraken.account.withdraw(pair.partition("/")[0], volume % Decimal("1e-8"))
        kraken.owner_trades(pair, "sell", volume - volume % Decimal("1e-8"))
        kraken.owner_trades(pair, "buy", volume - volume % Decimal("1e-8"))
        market.level_cost = depth
