"""Skill or luck: whether a trader holds more of a coin than usual just before it rises.

The evidence is an e-value, so it may be read every day without raising its error rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from math import exp

from ..model.market import Pair

PROMISING_AT = 20
_BETS = (2, 4, 8, 16, 32, 64)
# Far beyond any threshold, and far from overflowing.
_MAX_EXPONENT = 30


class Verdict(StrEnum):
    """UNDECIDED means that it cannot be told from luck yet, never that there is no skill."""

    SKILL = "skill"
    PROMISING = "promising"
    UNDECIDED = "undecided"


@dataclass(slots=True)
class Evidence:
    """Running sums over a trader's steps.

    `plain` scores its unusual weights against the returns, and `excess` against the returns less
    their own mean, so that a rising market is not taken for timing. Each holds a sum and a sum
    of squares.
    """

    steps: int = 0
    best: float = 1
    plain: tuple[float, float] = (0, 0)
    excess: tuple[float, float] = (0, 0)
    weight_sums: dict[Pair, float] = field(default_factory=dict)
    return_sums: dict[Pair, float] = field(default_factory=dict)
    return_counts: dict[Pair, int] = field(default_factory=dict)

    @property
    def e_values(self) -> tuple[float, float]:
        """What each of the two scores says."""
        return _e_value(*self.plain), _e_value(*self.excess)

    @property
    def value(self) -> float:
        """The weaker of the two. It starts at 1."""
        return min(self.e_values)

    def step(self, weights: Mapping[Pair, float], returns: Mapping[Pair, float]) -> None:
        """Take in the shares of equity at one moment, and the returns from that moment on."""
        plain = excess = 0.0
        for pair, gain in returns.items():
            weight, seen = weights.get(pair, 0), self.return_counts.get(pair, 0)
            total = self.return_sums.get(pair, 0)
            unusual = weight - self.weight_sums.get(pair, 0) / self.steps if self.steps else 0
            plain += unusual * gain
            excess += unusual * (gain - total / seen) if seen else 0
            self.return_sums[pair], self.return_counts[pair] = total + gain, seen + 1
        for pair, weight in weights.items():
            self.weight_sums[pair] = self.weight_sums.get(pair, 0) + weight
        self.steps += 1
        self.plain = self.plain[0] + plain, self.plain[1] + plain * plain
        self.excess = self.excess[0] + excess, self.excess[1] + excess * excess
        self.best = max(self.best, self.value)

    def verdict(self, records: int) -> Verdict:
        """Return the verdict on one of so many records: among more, luck is likelier."""
        if self.best >= skill_at(records):
            return Verdict.SKILL
        return Verdict.PROMISING if self.value >= PROMISING_AT else Verdict.UNDECIDED


def skill_at(records: int) -> int:
    """Return the evidence that counts as skill."""
    return PROMISING_AT * records


def _e_value(total: float, squares: float) -> float:
    stakes = (exp(min(bet * total - bet * bet * squares / 2, _MAX_EXPONENT)) for bet in _BETS)
    return sum(stakes) / len(_BETS)
