"""The owner's own rule: a condition to buy on and one to sell on, written as text."""

from collections.abc import Mapping
from typing import Any
from zlib import crc32

import probatio

from ..data.expressions import (
    MAX_NUMBER,
    Condition,
    ExpressionError,
    compile_condition,
    is_free_name,
)
from ..data.formulas import known_from
from ..model import validators
from ..model.candles import Candles
from ..model.market import Pair
from ..model.orders import Side
from ..model.time import DAY, format_duration
from .base import DeciderKind, even_part
from .signal_rule import SignalRule

MAX_PARAMS = 20
_LABEL_LENGTH = 32


class TextRule(SignalRule):
    """It buys only once it has the candles to tell when to sell, too."""

    def __init__(self, timeframe: int, buy: Condition, sell: Condition) -> None:
        self._conditions = {Side.BUY: buy, Side.SELL: sell}
        self._candles = max(buy.candles, sell.candles)
        entry = (
            buy.formula if buy.candles >= sell.candles else known_from(buy.formula, sell.candles)
        )
        super().__init__(
            timeframe, entry, sell.formula, "Its rule calls for neither a buy nor a sale."
        )

    @property
    def label(self) -> str:
        """The start of `buy`, and a checksum, so that a changed rule has a record of its own."""
        buy, sell = (condition.text for condition in self._conditions.values())
        checksum = crc32(f"{self.timeframe};{buy};{sell}".replace(" ", "").encode()) % 0x10000
        start = buy if len(buy) <= _LABEL_LENGTH else f"{buy[: _LABEL_LENGTH - 1]}…"
        return f"{start} ({format_duration(self.timeframe)}, {checksum:04x})"

    @property
    def settled_after(self) -> int:
        """The longer of its conditions."""
        return max(condition.settled for condition in self._conditions.values())

    def reason(self, side: Side, candles: Candles) -> str:
        """Give the condition, and the values in it."""
        *_, text, terms = self._conditions[side]
        values = [f"{name} is {candles.latest(formula):.6g}" for name, formula in terms.items()]
        return f"The rule {text} is met: {', '.join(values)}."

    def needs(self, pairs: list[Pair]) -> str:
        """Give the longest reach of its conditions."""
        return f"It needs {self._candles} finished candles of {', '.join(pairs)}."


def _build(options: Mapping[str, Any]) -> TextRule:
    conditions = []
    for key in ("buy", "sell"):
        try:
            conditions.append(compile_condition(options[key], options.get("params", {})))
        except ExpressionError as error:
            raise probatio.Invalid(str(error), path=[key]) from None
    return TextRule(options.get("timeframe", DAY), *conditions)


def _free_names(params: dict[str, float]) -> dict[str, float]:
    for name in params:
        if not is_free_name(name):
            raise probatio.Invalid("expected a word that rules do not use already", path=[name])
    return params


KIND = DeciderKind(
    lambda options, _: _build(options),
    {
        probatio.Optional("timeframe"): validators.timeframe,
        probatio.Optional("params"): probatio.All(
            {str: validators.real(-MAX_NUMBER, MAX_NUMBER)},
            probatio.Length(max=MAX_PARAMS),
            _free_names,
        ),
        probatio.Required("buy"): str,
        probatio.Required("sell"): str,
    },
    check=_build,
    least_buy=even_part,
)
