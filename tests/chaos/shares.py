"""Whose each coin and each euro is, by the stand-in's ledger alone."""

from collections import defaultdict
from decimal import Decimal

from .world import PAIRS, STAKE

CASH = "ZEUR"


class Shares:
    """Magpie has its stake and what its orders moved, less what the owner released or took.

    `overdrawn` has the asset, the order and the amount whenever Magpie used more than that.
    """

    def __init__(self, kraken, releases):
        self._assets = {"EUR": CASH} | {p.partition("/")[0]: kraken.markets[p].base for p in PAIRS}
        self.magpies, self.taken = defaultdict(Decimal, {CASH: STAKE}), defaultdict(Decimal)
        self.overdrawn = []
        orders = {trade.id: order for order in kraken.orders if order.key for trade in order.trades}
        waiting = list(releases)
        for line in kraken.account.ledger:
            while waiting and waiting[0][0] + kraken.quirks.clock_ahead < line.time:
                self.magpies[CASH] -= waiting.pop(0)[1]
            asset, change = line.asset, line.amount - line.fee
            if order := orders.get(line.refid):
                self.magpies[asset] += change
                if change < 0 and self.magpies[asset] < 0:
                    self.overdrawn.append((asset, order, -self.magpies[asset]))
            elif asset != CASH and line.balance < self.magpies[asset]:
                self.taken[asset] += self.magpies[asset] - line.balance
                self.magpies[asset] = line.balance
        self.magpies[CASH] -= sum(amount for _, amount in waiting)

    @property
    def held(self):
        """What is Magpie's, by everyday name."""
        return {name: self.magpies[asset] for name, asset in self._assets.items()}
