"""Where a position is to be left: the level of its stop, and its targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

from mashumaro.config import BaseConfig

from ..data.indicators import atr
from ..model.json import Codec
from ..model.market import Pair, Snapshot
from ..model.money import ONE, ZERO, exact
from ..model.policy import DEFAULT_STOP, FARTHEST_STOP, NEAREST_STOP, Measure, Policy

ATR_SPAN = 14
# Where a buy's row keeps its terms, so that a fill booked after a crash still has them.
TERMS = "exits"
# In a wild market some ATRs add up to more than the price, and there is no stop at or under 0.
_DEEPEST_FALL = Decimal("0.99")


@dataclass(frozen=True, slots=True)
class ExitTerms:
    """What was known at a buy: the distance that the decider asked for, and the ATR."""

    stop: Decimal | None = None
    atr: Decimal | None = None

    class Config(BaseConfig):
        """Only the terms that are known are stored."""

        omit_none = True

    @classmethod
    def at(cls, policy: Policy, snapshot: Snapshot, pair: Pair, stop: Decimal | None) -> Self:
        """Gather the terms that a policy needs."""
        true_range = None
        if policy.exits_need_atr:
            true_range = snapshot.candles(pair, policy.atr_timeframe).value(atr, ATR_SPAN)
        chosen = stop and policy.asks_for_stop and min(max(stop, NEAREST_STOP), FARTHEST_STOP)
        return cls(chosen or None, exact(true_range) if true_range else None)


EXIT_TERMS = Codec(ExitTerms)


class ProfitTarget(NamedTuple):
    """A price at which a fraction of the position is sold."""

    price: Decimal
    fraction: Decimal


class ExitPlan(NamedTuple):
    """One position's exits. Its stop's `level` never falls. `cancelled` is the owner's doing."""

    level: Decimal | None = None
    atr: Decimal | None = None
    profit_taken: bool = False
    cancelled: bool = False

    @property
    def stop(self) -> Decimal | None:
        """The level at which a stop should rest now, if one should."""
        return None if self.cancelled else self.level

    def raised_to(self, level: Decimal) -> Self:
        """Return the plan with its stop at `level`, unless it is higher already."""
        return self._replace(level=max(level, self.level or ZERO))

    def entered(self, policy: Policy, price: Decimal, terms: ExitTerms) -> Self:
        """Return the plan for a position that was opened, or added to, at `price`."""
        plan = self._replace(atr=terms.atr or self.atr)
        if (rule := policy.stop_loss) is None:
            return plan
        if rule.measure is Measure.ATR_MULTIPLE:
            fall = rule.value * plan.atr / price if plan.atr else DEFAULT_STOP
        else:
            fall = terms.stop or rule.value
        return plan.raised_to(price * (1 - min(fall, _DEEPEST_FALL)))

    def trailed(self, policy: Policy, entry: Decimal, high: Decimal) -> Self:
        """Return the plan once the price has been at `high`."""
        rule = policy.trailing_stop
        if rule and high >= entry * (1 + rule.after):
            return self.raised_to(high * (1 - rule.distance))
        return self

    def trails_from(self, policy: Policy, entry: Decimal) -> Decimal | None:
        """Return the price from which `trailed` may raise the stop, if it ever does."""
        if (rule := policy.trailing_stop) is None:
            return None
        return max(entry * (1 + rule.after), (self.level or ZERO) / (1 - rule.distance))

    def targets(self, policy: Policy, entry: Decimal) -> Iterator[ProfitTarget]:
        """Yield the take-profits that are still to come, the partial one first."""
        if (partial := policy.partial_take_profit) and not self.profit_taken:
            yield ProfitTarget(entry * (1 + partial.at), partial.fraction)
        if (rule := policy.take_profit) is None:
            return
        if rule.measure is Measure.FIXED_PCT:
            yield ProfitTarget(entry * (1 + rule.value), ONE)
        elif self.atr:
            yield ProfitTarget(entry + rule.value * self.atr, ONE)


NO_PLAN = ExitPlan()
