"""Gates: conditions in the market under which nothing is bought."""

from statistics import fmean

from ..core.decisions import Situation
from ..core.market import Pair
from ..core.outcomes import Cause, Obstacle
from ..market.feeds.headlines import headlines_in
from ..market.indicators import atr
from .breaker import breaker_objection
from .plan import ATR_SPAN

ATR_MEAN_CANDLES = 30


def closed_to_all(situation: Situation) -> Obstacle | None:
    """Say why no pair at all may be bought, if none may."""
    if objection := breaker_objection(situation) or _too_few_headlines(situation):
        return objection
    priced = (pair for pair in situation.pairs if pair in situation.snapshot.quotes)
    for pair in priced:
        if not (objection := _by_atr(situation, pair)):
            break
    return objection


def closed_to(situation: Situation, pair: Pair) -> Obstacle | None:
    """Say why a pair may not be bought, if it may not."""
    return breaker_objection(situation) or _too_few_headlines(situation) or _by_atr(situation, pair)


def _too_few_headlines(situation: Situation) -> Obstacle | None:
    wanted = situation.risk.min_news_count
    if (
        wanted
        and (count := len(headlines_in(situation.snapshot.readings, situation.feeds))) < wanted
    ):
        return Cause.TOO_FEW_HEADLINES, f"A buy needs {wanted} headlines, and there are {count}."
    return None


def _by_atr(situation: Situation, pair: Pair) -> Obstacle | None:
    """Object to a spike, and to a pair too young for the rules that read its ATR."""
    policy = situation.risk
    if not policy.timeframes:
        return None
    multiple = policy.atr_spike_multiplier
    needed = ATR_MEAN_CANDLES if multiple else 1
    candles = situation.snapshot.candles(pair, policy.atr_timeframe)
    values = (candles.value(atr, ATR_SPAN, ago) for ago in range(needed))
    ranges = [value for value in values if value is not None]
    if len(ranges) < needed:
        return Cause.WARMING_UP, f"The ATR of {pair} needs {ATR_SPAN + needed} finished candles."
    if multiple and ranges[0] > float(multiple) * (mean := fmean(ranges)):
        return Cause.VOLATILITY, f"The ATR of {pair} is {ranges[0] / mean:.1f} times its mean."
    return None
