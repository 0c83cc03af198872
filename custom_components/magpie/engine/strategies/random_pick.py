"""The coin-flip rule, which shows what luck alone looks like."""

from decimal import Decimal
from random import Random

from ..model.decisions import Decider, Decision, DecisionContext, Proposal, hold, propose
from ..model.orders import Side
from .base import DeciderKind

LEAST_PCT, MOST_PCT = 20, 50


class RandomPick(Decider):
    """Buys, sells or holds with equal odds. The same trader and slot always draw the same."""

    label = "random"

    async def decide(self, context: DecisionContext) -> Decision:
        """Draw."""
        dice = Random(f"{context.trader}/{context.sleeve.name}/{context.slot}")
        side = dice.choice((Side.BUY, Side.SELL, None))
        if side is None:
            return hold("The draw said hold.")
        held = [pair for pair in context.book.holdings if context.position(pair)]
        pair = dice.choice(held if side is Side.SELL and held else context.pairs)
        fraction = Decimal(dice.randint(LEAST_PCT, MOST_PCT)) / 100
        return propose(Proposal(side, pair, fraction, f"The draw said {side}."))


KIND = DeciderKind(
    lambda *_: RandomPick(), least_buy=lambda _, risk, sleeve, pairs: sleeve * LEAST_PCT / 100
)
