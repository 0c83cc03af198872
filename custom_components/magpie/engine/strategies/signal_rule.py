"""What rules with a column to buy on and a column to sell on have in common."""

from abc import abstractmethod

from ..model.candles import Candles, Formula
from ..model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    Signal,
    blocked,
    hold,
    propose,
    without_prices,
)
from ..model.market import Pair
from ..model.money import ONE
from ..model.orders import Side
from ..model.outcomes import Cause


class SignalRule(Decider):
    """Sells all of a pair when `sell` is true, and buys one that is not held when `buy` is.

    A buy takes the cash divided by the number of pairs that are not held.
    """

    def __init__(self, timeframe: int, buy: Formula, sell: Formula, hold_reason: str) -> None:
        self.timeframe = timeframe
        self._buy = Signal(timeframe, buy)
        self._sell = Signal(timeframe, sell)
        self._hold = hold(hold_reason)

    @property
    def timeframes(self) -> tuple[int]:
        """Its one candle size."""
        return (self.timeframe,)

    def signal(self, *, held: bool) -> Signal:
        """Return `sell` for a pair that is held, and `buy` for one that is not."""
        return self._sell if held else self._buy

    async def decide(self, context: DecisionContext) -> Decision:
        """Read each pair's signal at its last finished candle."""
        snapshot, unpriced = context.snapshot, context.unpriced()
        sales, entries, young = [], [], []
        not_held = sum(pair not in context.book.holdings for pair in unpriced) if unpriced else 0
        for pair in snapshot.quotes:
            held = bool(context.position(pair))
            if not held and pair not in context.pairs:
                continue
            not_held += not held
            candles = snapshot.candles(pair, self.timeframe)
            if (due := candles.latest(self.signal(held=held).formula)) is None:
                young.append(pair)
            elif due and held:
                sales.append(Proposal(Side.SELL, pair, ONE, self.reason(Side.SELL, candles)))
            elif due:
                entries.append((pair, self.reason(Side.BUY, candles)))
        if sales or entries:
            buys = (Proposal(Side.BUY, pair, ONE / not_held, why) for pair, why in entries)
            return propose(*sales, *buys)
        if unpriced:
            return without_prices(unpriced)
        return blocked(Cause.WARMING_UP, self.needs(young)) if young else self._hold

    @abstractmethod
    def reason(self, side: Side, candles: Candles) -> str:
        """Say why the last candle calls for a trade."""

    @abstractmethod
    def needs(self, pairs: list[Pair]) -> str:
        """Say what it lacks for the pairs that have no signal yet."""
