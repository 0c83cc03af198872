"""The trend rule: hold a coin while it closes above its moving average."""

from operator import gt, le

import probatio

from ..data.candles import DEPTH
from ..data.formulas import CLOSE, combine, indicator
from ..data.indicators import ema, settling
from ..model import validators
from ..model.candles import Candles
from ..model.market import Pair
from ..model.orders import Side
from ..model.time import DAY, format_duration
from .base import DeciderKind, even_part
from .signal_rule import SignalRule


class Ema(SignalRule):
    """Sells what is not above its EMA, and buys what is."""

    def __init__(self, timeframe: int = DAY, span: int = 20) -> None:
        self.span = span
        self._average = indicator(ema, span)
        super().__init__(
            timeframe,
            buy=combine(gt, CLOSE, self._average),
            sell=combine(le, CLOSE, self._average),
            hold_reason="Everything above its average is held, and nothing else is.",
        )

    @property
    def label(self) -> str:
        """For example `ema20`, or `ema80 (6h)`."""
        size = "" if self.timeframe == DAY else f" ({format_duration(self.timeframe)})"
        return f"ema{self.span}{size}"

    @property
    def settled_after(self) -> int:
        """Its span, and the candles in which the average forgets how it began."""
        return self.span + settling(ema, self.span)

    def reason(self, side: Side, candles: Candles) -> str:
        """Give the close and its average."""
        close, average = candles.close(), candles.latest(self._average)
        relation = "above" if side is Side.BUY else "not above"
        return f"The close of {close:.6g} is {relation} its EMA {self.span} of {average:.6g}."

    def needs(self, pairs: list[Pair]) -> str:
        """Give the length of the average."""
        return f"It needs {self.span} finished candles of {', '.join(pairs)}."


KIND = DeciderKind(
    lambda options, _: Ema(**options),
    {
        probatio.Optional("timeframe"): validators.timeframe,
        probatio.Optional("span"): validators.whole_number(2, DEPTH),
    },
    least_buy=even_part,
)
