"""One trader's verdict, grades, round trips and lessons, as JSON."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from ..accounting.round_trips import TripTotals
from ..accounting.trader import PROFILE
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.performance import latest_notes
from ..model.json import Json, percent
from ..model.money import plain, round_down
from ..model.state import StateStore
from ..model.time import iso
from ..strategies.lessons import LESSONS
from .evidence import PROMISING_AT, skill_at
from .grades import BAND_EDGES, NO_CONFIDENCE, Count, Grades
from .performance import PerformanceTracker

LAST_REVIEW = "last_review"
SHOWN_VERSIONS = 24


class Scorecards:
    """Describes how each trader has done."""

    def __init__(
        self, performance: PerformanceTracker, database: Database, state: StateStore
    ) -> None:
        self._performance = performance
        self._database = database
        self._state = state

    def summary(self, trader: str) -> Json:
        """Return what the state says of a trader, from memory."""
        record = self._performance.records[trader]
        evidence, grades = record.evidence, record.grades
        review = self._state.of(trader).raw.get(LAST_REVIEW)
        return {
            "verdict": evidence.verdict(self._performance.entered),
            "evidence": {
                "value": float(f"{evidence.value:.5g}"),
                "best": float(f"{evidence.best:.5g}"),
                "promising_at": PROMISING_AT,
                "skill_at": skill_at(self._performance.entered),
                "steps": evidence.steps,
                "since": iso(record.since),
            },
            "grades": {
                **rates(list(grades.counted())),
                "brier": None if grades.brier is None else round(grades.brier, 4),
                "overlapping": grades.overlapping,
                "ungraded": grades.ungraded,
            },
            "last_review": review and review_view(review),
        }

    async def of(self, trader: str) -> Json:
        """Return all that is known of how a trader has done."""
        versions = await self._database.read(latest_notes, LESSONS.name, trader, SHOWN_VERSIONS)
        card, record = self.summary(trader), self._performance.records[trader]
        recent = sorted(record.grades.recent, key=lambda call: call["id"], reverse=True)
        card["grades"] |= {"bands": _bands(record.grades), "recent": recent}
        return {
            "trader": self._state.of(trader)[PROFILE].name,
            "trader_id": trader,
            **card,
            "round_trips": trips_view(record.trips),
            "lessons": self._state.of(trader).get(LESSONS),
            "versions": [{"time": iso(time), **version} for time, version in versions],
        }


def review_view(review: Json) -> Json:
    """Describe how a stored review ended."""
    told = {key: review[key] for key in ("cause", "message", "model")}
    return {"time": iso(review["time"]), "ok": review["cause"] is None, **told}


def trips_view(totals: TripTotals) -> Json:
    """Describe closed trades. Both fees are in every figure."""
    count, wins, losses = totals.count, totals.wins, totals.count - totals.wins
    return {
        "count": count,
        "wins": wins,
        "win_rate_pct": _share(wins, count),
        "profit": plain(totals.won + totals.lost),
        "average_win": _mean(totals.won, wins),
        "average_loss": _mean(totals.lost, losses),
        "average_win_pct": _share(totals.won_share, wins),
        "average_loss_pct": _share(totals.lost_share, losses),
        "average_holding_seconds": totals.seconds // count if count else None,
    }


def _bands(grades: Grades) -> list[Json]:
    counts = list(grades.counted())
    edges = {**dict(enumerate(pairwise(BAND_EDGES))), NO_CONFIDENCE: (None, None)}
    return [
        {"low": low, "high": high, **rates(within)}
        for band, (low, high) in edges.items()
        if (within := [count for count in counts if count.band == band])
    ]


def rates(counts: Sequence[Count]) -> Json:
    """Describe how many calls were right, and how many would have been by chance."""
    calls, hits = sum(count.calls for count in counts), sum(count.hits for count in counts)
    rated = [(count.calls, count.base_rate) for count in counts if count.base_rate is not None]
    expected = sum(number * rate for number, rate in rated)
    return {
        "count": calls,
        "hits": hits,
        "hit_rate_pct": _share(hits, calls),
        "base_rate_pct": _share(expected, sum(number for number, _ in rated)),
    }


def _share(part: float, whole: int) -> float | None:
    return percent(part / whole) if whole else None


def _mean(total: Decimal, count: int) -> str | None:
    return plain(round_down(total / count)) if count else None
