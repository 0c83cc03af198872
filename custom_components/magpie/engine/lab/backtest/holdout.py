"""Picks a sweep's winner on the past, and tests it on the period that was held out.

Only one record is tested, and it had no say in being picked, so the size of the grid does not
raise the rate of false findings.
"""

from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise
from math import sqrt
from statistics import median
from typing import NamedTuple

import numpy as np

from ...model.json import Json, percent
from ...model.time import DAY, iso
from ..table import Floats, Times
from .grid import Grid

# A score that luck reaches in one holdout of 100.
SIGNIFICANT = 2.33
LEAST_DAYS = 14


class Survival(StrEnum):
    """What became of the winner's gain. Only SURVIVED is a finding."""

    SURVIVED = "survived"
    UNPROVEN = "unproven"
    LOST = "lost"
    NO_GAIN = "no_gain"
    UNTESTED = "untested"


class EquitySample(NamedTuple):
    """A trader at each of the sweep's marks: once a day, and where a fold begins.

    `buys` counts those before each mark, and `exposure` is the mean up to the next one.
    """

    equity: Floats
    exposure: Floats
    buys: Times

    def growth(self, first: int, last: int) -> float:
        """Return the gain from one mark to another, as a fraction."""
        return float(self.equity[last] / self.equity[first] - 1)

    def returns(self, first: int, last: int) -> Floats:
        """Return the gain of each step between two marks."""
        return self.equity[first + 1 : last + 1] / self.equity[first:last] - 1


class _Steps(NamedTuple):
    """A held-out record: its returns, the hodler's, and its exposure then and before."""

    own: Floats
    hodler: Floats
    exposure: Floats
    usual_exposure: Floats

    @property
    def growth(self) -> float:
        return float(np.prod(1 + self.own) - 1)

    @property
    def hodler_growth(self) -> float:
        return float(np.prod(1 + self.exposure * self.hodler) - 1)

    def score(self) -> float:
        """Return its lead over the hodler, in standard errors.

        A rule that buys dips is invested most where prices fell, which flatters it against a
        hodler at that same exposure. So it must also beat one at its earlier exposure.
        """
        leads = (self.own - share * self.hodler for share in (self.exposure, self.usual_exposure))
        return min(float(lead.sum()) / (sqrt(lead @ lead) or 1) for lead in leads)


class Holdout:
    """Reads the samples of every variant. `edges` are the times at which the folds begin."""

    def __init__(
        self,
        grid: Grid,
        marks: Times,
        edges: Sequence[int],
        samples: Sequence[EquitySample],
        hodler: EquitySample,
        fee: float,
    ) -> None:
        self._grid = grid
        self._marks = marks
        self._samples = samples
        self._hodler = hodler
        self._fee = fee
        self._bounds: list[int] = [*marks.searchsorted(edges).tolist(), len(marks) - 1]
        self._earliest = self._best(self._bounds[0])
        # In a walk forward, the one that was picked last.
        self.winner = self._earliest
        if edges and self._earliest is not None:
            self.winner = self._best(self._bounds[-2])

    def view(self) -> Json:
        """Return the winner, what came of it, and the sentence that says so."""
        first, last = self._bounds[0], self._bounds[-1]
        view: Json = {"axes": self._grid.view(), **self._pick(self.winner)}
        view |= {"before": None, "holdout": None, "score": None}
        if (earliest := self._earliest) is None:
            when = " before the holdout" if first < last else ""
            return view | _verdict(Survival.NO_GAIN, f"No variant bought{when}, so none has won.")
        name, before = self._grid.variants[earliest].label, self._steps(earliest, 0, first)
        view["before"] = self._pick(earliest) | self._figures(before, 0, first)
        if first == last:
            words = f"Nothing was held out, so the {before.growth:+.1%} of {name} may be luck."
            return view | _verdict(Survival.UNTESTED, words)
        tested, folds, gain = self._walk_forward()
        view["holdout"] = folds[0]
        if len(folds) > 1:
            view["holdout"] = self._figures(tested, first, last) | {"folds": folds}
            name = f"the winners of {len(folds)} folds"
        days = float(self._marks[last] - self._marks[first]) / DAY
        return view | {"score": round(tested.score(), 2)} | _judged(tested, name, gain, days)

    def _gain(self, variant: int, until: int) -> float:
        return self._samples[variant].growth(0, until)

    def _best(self, until: int) -> int | None:
        """Return the variant that had gained most by a mark, among those that had bought."""
        active = (place for place, sample in enumerate(self._samples) if sample.buys[until])
        return max(active, key=lambda place: self._gain(place, until), default=None)

    def _pick(self, variant: int | None) -> Json:
        params = None if variant is None else self._grid.variants[variant].view()
        return {"winner": variant, "params": params}

    def _exposure(self, variant: int, first: int, last: int) -> float:
        lengths = np.diff(self._marks[first : last + 1])
        shares = self._samples[variant].exposure[first:last]
        return float(np.average(shares, weights=lengths)) if first < last else 0

    def _steps(self, variant: int, first: int, last: int) -> _Steps:
        shares = self._exposure(variant, first, last), self._exposure(variant, 0, first)
        return _Steps(
            self._samples[variant].returns(first, last),
            self._hodler.returns(first, last),
            *(np.full(last - first, share) for share in shares),
        )

    def _figures(self, steps: _Steps, first: int, last: int) -> Json:
        lengths = np.diff(self._marks[first : last + 1])
        return {
            "start": iso(self._marks[first]),
            "end": iso(self._marks[last]),
            "return_pct": percent(steps.growth),
            "exposure_pct": percent(float(np.average(steps.exposure, weights=lengths))),
            "hodler_same_exposure_pct": percent(steps.hodler_growth),
            "hodler_return_pct": percent(self._hodler.growth(first, last)),
            "median_return_pct": percent(median(s.growth(first, last) for s in self._samples)),
        }

    def _walk_forward(self) -> tuple[_Steps, list[Json], float]:
        """Follow each fold's winner. Also return the folds, and the best gain that won one."""
        parts, folds, gains, held = [], [], [], None
        for first, last in pairwise(self._bounds):
            # Somebody had bought before the first fold.
            winner = self._best(first) or 0
            steps = self._steps(winner, first, last)
            if held not in (None, winner):
                # Changing over may sell one's coins and buy the other's.
                shares = (self._samples[each or 0].exposure[first] for each in (held, winner))
                steps.own[0] -= self._fee * sum(shares)
            parts.append(steps)
            folds.append(self._pick(held := winner) | self._figures(steps, first, last))
            gains.append(self._gain(winner, first))
        return _Steps(*map(np.concatenate, zip(*parts, strict=True))), folds, max(gains)


def _judged(steps: _Steps, name: str, gain: float, days: float) -> Json:
    own, hodler = steps.growth, steps.hodler_growth
    facts = (
        f"in the holdout {name} made {own:+.1%}, and the hodler at the same exposure {hodler:+.1%}"
    )
    if gain <= 0:
        return _verdict(Survival.NO_GAIN, f"No variant gained before the holdout; {facts}.")
    if days < LEAST_DAYS:
        return _verdict(Survival.UNTESTED, f"Under {LEAST_DAYS} days are too few to tell: {facts}.")
    if not steps.exposure.any():
        return _verdict(Survival.LOST, f"The gain did not survive: {name} never bought again.")
    if own <= max(0, hodler):
        return _verdict(Survival.LOST, f"The gain did not survive: {facts}.")
    if steps.score() < SIGNIFICANT:
        return _verdict(Survival.UNPROVEN, f"The gain may be luck: {facts}, which chance can do.")
    rare = "a lead that luck gives about once in 100 sweeps"
    return _verdict(Survival.SURVIVED, f"The gain survived: {facts}, {rare}.")


def _verdict(verdict: Survival, sentence: str) -> Json:
    return {"verdict": verdict, "sentence": sentence}
