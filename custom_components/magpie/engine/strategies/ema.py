"""The trend rule: hold a coin while it closes above its moving average."""

from dataclasses import dataclass

import probatio

from ..data.candles import DEPTH
from ..data.indicators import ema
from ..model import validators
from ..model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    blocked,
    hold,
    propose,
    without_prices,
)
from ..model.money import ONE
from ..model.orders import Side
from ..model.outcomes import Cause
from ..model.time import DAY, format_duration
from .base import DeciderKind, even_part

_NO_CHANGE = hold("Everything above its average is held, and nothing else is.")


@dataclass(frozen=True, slots=True)
class Ema(Decider):
    """Sells what is not above its EMA, and buys what is."""

    timeframe: int = DAY
    span: int = 20

    @property
    def label(self) -> str:
        """For example `ema20`, or `ema80 (6h)`."""
        size = "" if self.timeframe == DAY else f" ({format_duration(self.timeframe)})"
        return f"ema{self.span}{size}"

    @property
    def timeframes(self) -> tuple[int]:
        """Its one candle size."""
        return (self.timeframe,)

    async def decide(self, context: DecisionContext) -> Decision:
        """Compare each pair's last finished close with its EMA."""
        snapshot, unpriced = context.snapshot, context.unpriced()
        sales, entries, young = [], [], []
        not_held = sum(pair not in context.book.holdings for pair in unpriced) if unpriced else 0
        for pair in snapshot.quotes:
            held = context.position(pair)
            if not held and pair not in context.pairs:
                continue
            not_held += not held
            candles = snapshot.candles(pair, self.timeframe)
            average, close = candles.value(ema, self.span), candles.close()
            if average is None or close is None:
                young.append(pair)
            elif held and close <= average:
                sales.append(Proposal(Side.SELL, pair, ONE, self._why(close, "not above", average)))
            elif not held and close > average:
                entries.append((pair, self._why(close, "above", average)))
        if sales or entries:
            buys = (Proposal(Side.BUY, pair, ONE / not_held, why) for pair, why in entries)
            return propose(*sales, *buys)
        if unpriced:
            return without_prices(unpriced)
        if young:
            needs = f"It needs {self.span} finished candles of {', '.join(young)}."
            return blocked(Cause.WARMING_UP, needs)
        return _NO_CHANGE

    def _why(self, close: float, relation: str, average: float) -> str:
        return f"The close of {close:.6g} is {relation} its EMA {self.span} of {average:.6g}."


KIND = DeciderKind(
    lambda options, _: Ema(**options),
    {
        probatio.Optional("timeframe"): validators.timeframe,
        probatio.Optional("span"): validators.whole_number(2, DEPTH),
    },
    least_buy=even_part,
)
