"""Where a position is to be left: the level of its stop, and its targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

from mashumaro.config import BaseConfig

from ..data.indicators import atr
from ..model.decisions import Proposal
from ..model.json import Codec
from ..model.market import Pair, Snapshot
from ..model.money import ONE, ZERO, exact
from ..model.policy import (
    DEFAULT_STOP,
    FARTHEST_STOP,
    FARTHEST_TARGET,
    NEAREST_STOP,
    NEAREST_TARGET,
    Measure,
    Policy,
)
from ..model.status import ProfitTarget

ATR_SPAN = 14
# Where a buy's row keeps its terms, so that a fill booked after a crash still has them.
TERMS = "exits"
# In a wild market some ATRs add up to more than the price, and there is no stop at or under 0.
_DEEPEST_FALL = Decimal("0.99")


def _within(distance: Decimal | None, nearest: Decimal, farthest: Decimal) -> Decimal | None:
    return min(max(distance, nearest), farthest) if distance else None


@dataclass(frozen=True, slots=True)
class ExitTerms:
    """What was known at a buy: the exits that the decider asked for, and the ATR."""

    stop: Decimal | None = None
    atr: Decimal | None = None
    target: Decimal | None = None
    words: str | None = None

    class Config(BaseConfig):
        """Only the terms that are known are stored."""

        omit_none = True

    @classmethod
    def at(cls, policy: Policy, snapshot: Snapshot, pair: Pair, buy: Proposal | None) -> Self:
        """Gather the terms that a policy needs, and those of a buy within their bounds."""
        true_range = None
        if policy.exits_need_atr:
            true_range = snapshot.candles(pair, policy.atr_timeframe).value(atr, ATR_SPAN)
        known = exact(true_range) if true_range else None
        if buy is None:
            return cls(atr=known)
        stop = _within(buy.stop, NEAREST_STOP, FARTHEST_STOP) if policy.stop_loss else None
        target = _within(buy.target, NEAREST_TARGET, FARTHEST_TARGET)
        return cls(stop, known, target, buy.exit_plan or None)


EXIT_TERMS = Codec(ExitTerms)


class ExitPlan(NamedTuple):
    """One position's exits. Its stop's `level` never falls. `cancelled` is the owner's doing.

    `target` is the decider's own price, and `words` its plan, which only later prompts show.
    """

    level: Decimal | None = None
    atr: Decimal | None = None
    profit_taken: bool = False
    cancelled: bool = False
    target: Decimal | None = None
    words: str = ""

    @property
    def stop(self) -> Decimal | None:
        """The level at which a stop should rest now, if one should."""
        return None if self.cancelled else self.level

    @property
    def chosen(self) -> bool:
        """Whether a decider put something in it that stands without any rule of the policy."""
        return bool(self.target or self.words)

    def raised_to(self, level: Decimal) -> Self:
        """Return the plan with its stop at `level`, unless it is higher already."""
        return self._replace(level=max(level, self.level or ZERO))

    def entered(self, policy: Policy, price: Decimal, terms: ExitTerms) -> Self:
        """Return the plan for a position that was opened, or added to, at `price`."""
        plan = self._replace(
            atr=terms.atr or self.atr,
            target=price * (1 + terms.target) if terms.target else self.target,
            words=terms.words or self.words,
        )
        if (rule := policy.stop_loss) is None:
            return plan
        if rule.measure is Measure.ATR_MULTIPLE:
            fall = rule.value * plan.atr / price if plan.atr else DEFAULT_STOP
        else:
            fall = rule.value
        if terms.stop:
            # The owner's own distance is the farthest that a decider may have.
            fall = terms.stop if policy.asks_for_stop else min(fall, terms.stop)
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
        if self.target:
            yield ProfitTarget(self.target, ONE)
        if (rule := policy.take_profit) is None:
            return
        if rule.measure is Measure.FIXED_PCT:
            yield ProfitTarget(entry * (1 + rule.value), ONE)
        elif self.atr:
            yield ProfitTarget(entry + rule.value * self.atr, ONE)


NO_PLAN = ExitPlan()
