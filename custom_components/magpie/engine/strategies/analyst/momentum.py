"""The momentum rule: the last six steps will go on for another three."""

from dataclasses import dataclass

from ...model.decisions import Decider, Decision, DecisionContext, blocked
from ...model.market import Pair, Snapshot
from ...model.outcomes import Cause
from ...model.time import format_duration
from ..base import DeciderKind
from ..briefing import tradable_pairs
from .forecast import MOMENTUM, OPTIONS, Forecast, Outlook, TradeRules, least_buy

STEPS = 6
STEPS_AHEAD = 3
STRONG_MOVE = 0.05
DEEP_MARKET = 2_000_000
_WARMING_UP = blocked(Cause.WARMING_UP, f"It needs {STEPS + 1} finished candles.")


def momentum_forecast(snapshot: Snapshot, pair: Pair, timeframe: int) -> Forecast | None:
    """Return the forecast, or None for a pair with too few candles."""
    candles = snapshot.candles(pair, timeframe)
    later, total = candles.close(), 0.0
    for ago in range(1, STEPS + 1):
        if not (later and (earlier := candles.close(ago))):
            return None
        total += later / earlier - 1
        later = earlier
    expected = STEPS_AHEAD * total / STEPS
    quote = snapshot.quotes[pair]
    strength = min(1, abs(expected) / STRONG_MOVE)
    depth = min(1, float(quote.day_volume * quote.mid) / DEEP_MARKET)
    return Forecast(expected, 0.4 + 0.4 * strength + 0.2 * depth)


@dataclass(frozen=True, slots=True)
class Momentum(Decider):
    """Trades on momentum alone, and learns nothing."""

    terms: TradeRules

    @property
    def label(self) -> str:
        """For example `momentum (15m)`."""
        return f"momentum ({format_duration(self.terms.timeframe)})"

    @property
    def timeframes(self) -> tuple[int]:
        """Its one candle size."""
        return (self.terms.timeframe,)

    async def decide(self, context: DecisionContext) -> Decision:
        """Forecast each pair."""
        outlooks = [
            Outlook(pair, forecast, {MOMENTUM: forecast}, {MOMENTUM: 1})
            for pair in tradable_pairs(context)
            if (forecast := momentum_forecast(context.snapshot, pair, self.terms.timeframe))
        ]
        if not outlooks:
            return _WARMING_UP
        return self.terms.decide(context, outlooks, self.terms.min_confidence)


KIND = DeciderKind(lambda options, _: Momentum(TradeRules(**options)), OPTIONS, least_buy=least_buy)
