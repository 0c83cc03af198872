"""The ranking test: whether a trader orders coins by tomorrow's return well enough to pay its fees.

The evidence is a mixture of e-values, so it may be read after every question, and a run may stop
as soon as it is decided.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import exp, log
from statistics import fmean, median
from typing import NamedTuple

from ..model.market import Fees

PANEL_SIZE = 12
SMALLEST_PANEL = 6
# How far from the panel's median a return counts, so that one coin cannot decide a day.
RETURN_CAP = 0.2
# The days over which a round trip's fees are spread.
HOLDING_DAYS = 3
# An e-value reaches this by luck in at most one run of 20.
THRESHOLD = 20
LEAST_ANSWERED = 0.8
_BETS = (4, 8, 16, 32, 64, 128)
# The spread of a day's score on twelve large coins in 2024 to 2026, until a trader has its own.
_USUAL_DEVIATION = 0.008
_OWN_DEVIATION_FROM = 20
_LONGEST_FORECAST = 3_650


class Finding(StrEnum):
    """What the test says on one question. It never says no to beating chance."""

    YES = "yes"
    NO = "no"
    UNDECIDED = "undecided"


@dataclass(frozen=True, slots=True)
class Edge:
    """The test's result. Percentages are of a day, and None while the scores cannot give them.

    `more_if_none` is about how many more answers it takes to say no to a trader with no edge.
    """

    asked: int
    answered: int
    edge_pct: float | None
    low_pct: float | None
    high_pct: float | None
    hurdle_pct: float
    beats_chance: Finding
    pays_fees: Finding
    more_if_none: int | None


class Sums(NamedTuple):
    """All that the e-values need of some scores."""

    number: float = 0
    total: float = 0
    squares: float = 0

    def plus(self, score: float) -> Sums:
        """Return the sums with one more score."""
        return Sums(self.number + 1, self.total + score, self.squares + score * score)

    def above(self, level: float) -> float:
        """Return the evidence that the mean score is above a level."""
        return self._evidence(level, 1)

    def below(self, level: float) -> float:
        """Return the evidence that the mean score is below a level."""
        return self._evidence(level, -1)

    def reaches(self, bar: float, level: float, sign: int) -> bool:
        """Say whether the evidence above a level, or with a sign of -1 below it, reaches a bar."""
        excess, spread = self._against(level, sign)
        # No bet's exponent exceeds excess ** 2 / (2 * spread), which settles most days cheaply.
        possible = excess > 0 and excess * excess >= 2 * spread * log(bar)
        return possible and self._evidence(level, sign) >= bar

    def _against(self, level: float, sign: int) -> tuple[float, float]:
        number, total, squares = self
        return sign * (total - number * level), squares - 2 * level * total + number * level * level

    def _evidence(self, level: float, sign: int) -> float:
        excess, spread = self._against(level, sign)
        # Far past any threshold, and short of overflowing.
        return fmean([exp(min(bet * excess - bet * bet * spread / 2, 500)) for bet in _BETS])


class RankingTest:
    """Takes the questions in order. A finding stands once its evidence has been reached.

    `tried` is how many models and prompts have sat the test, since the best of many looks good.
    """

    def __init__(self, hurdle: float, tried: int = 1) -> None:
        self._hurdle = hurdle
        self._bar = THRESHOLD * tried
        self._asked = 0
        self._sums = Sums()
        self._beats_chance = self._pays_fees = Finding.UNDECIDED

    @property
    def decided(self) -> bool:
        """Whether it is known if the trader pays its fees."""
        return self._enough_answered and self._pays_fees is not Finding.UNDECIDED

    def add(self, score: float | None) -> None:
        """Count a question, with None for one that got no usable answer."""
        self._asked += 1
        if score is None:
            return
        sums = self._sums = self._sums.plus(score)
        if self._beats_chance is Finding.UNDECIDED and sums.reaches(self._bar, 0, 1):
            self._beats_chance = Finding.YES
        if self._pays_fees is Finding.UNDECIDED:
            if sums.reaches(THRESHOLD, self._hurdle, -1):
                self._pays_fees = Finding.NO
            elif sums.reaches(self._bar, self._hurdle, 1):
                self._pays_fees = Finding.YES

    def result(self) -> Edge:
        """Return the result so far."""
        sums, counts = self._sums, self._enough_answered
        mean = sums.total / sums.number if sums.number else None
        return Edge(
            asked=self._asked,
            answered=int(sums.number),
            edge_pct=_percent(mean),
            low_pct=None if mean is None else _percent(_nearest_rejected(sums.above, mean, -1)),
            high_pct=None if mean is None else _percent(_nearest_rejected(sums.below, mean, 1)),
            hurdle_pct=round(100 * self._hurdle, 4),
            beats_chance=self._beats_chance if counts else Finding.UNDECIDED,
            pays_fees=self._pays_fees if counts else Finding.UNDECIDED,
            more_if_none=self._more_if_none() if self._pays_fees is Finding.UNDECIDED else None,
        )

    @property
    def _enough_answered(self) -> bool:
        return self._sums.number >= LEAST_ANSWERED * self._asked

    def _more_if_none(self) -> int | None:
        number, total, squares = self._sums
        variance = squares / number if number >= _OWN_DEVIATION_FROM else _USUAL_DEVIATION**2
        for more in range(5, _LONGEST_FORECAST, 5):
            later = Sums(number + more, total, squares + more * variance)
            if later.reaches(THRESHOLD, self._hurdle, -1):
                return more
        return None


def day_score(returns: Sequence[float]) -> float:
    """Score one answer, from its coins' returns in the order in which it ranked them."""
    middle, third = median(returns), len(returns) // 3
    excess = [max(-RETURN_CAP, min(RETURN_CAP, each - middle)) for each in returns]
    return (fmean(excess[:third]) - fmean(excess[-third:])) / 2


def fee_hurdle(fees: Fees) -> float:
    """Return the edge a day that just pays for a round trip at the maker fee."""
    return float(2 * fees.maker) / HOLDING_DAYS


def _nearest_rejected(evidence: Callable[[float], float], mean: float, side: int) -> float | None:
    """Return the level nearest to the mean, on one side, that the evidence rules out."""
    near, far = 0.0, 1e-4
    # The evidence falls again far from the mean, so the search widens in small steps.
    while evidence(mean + side * far) < THRESHOLD:
        near, far = far, far * 1.5
        if near > 2 * RETURN_CAP:
            return None
    for _ in range(20):
        middle = (near + far) / 2
        near, far = (middle, far) if evidence(mean + side * middle) < THRESHOLD else (near, middle)
    return mean + side * far


def _percent(fraction: float | None) -> float | None:
    return None if fraction is None else round(100 * fraction, 4)
