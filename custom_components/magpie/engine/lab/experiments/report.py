"""What each trader did in a period, and how it fared against the controls."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from sqlite3 import Connection

from ...accounting.trader import Profile, Role
from ...adapters.sqlite import diary
from ...adapters.sqlite.diary import DiaryPeriod
from ...adapters.sqlite.performance import archived_equity, closes_at, cost_between
from ...adapters.sqlite.reads import books_at, valuation_at
from ...analytics.diary import cost_view
from ...analytics.grades import Bookmark, Closes, Grades, grade_page
from ...analytics.scorecard import HitRate
from ...model.json import Json, percent
from ...model.market import Pair
from ...model.money import ZERO, plain
from ...model.outcomes import Outcome
from ...model.time import HOUR
from ...strategies.catalog import VERDICTS
from .register import Growths

# Six years of the default slots, in about 25 MB with 20 pairs.
_CACHED_MOMENTS = 16_000


@dataclass(frozen=True, slots=True)
class Brief:
    """What a report needs beside the database, copied so that a thread can read it.

    `horizons` are by trader and sleeve. Growths that are not given come from the valuations.
    """

    period: DiaryPeriod
    now: float
    profiles: Mapping[str, Profile]
    horizons: Mapping[str, Mapping[str, int]]
    pairs: Collection[Pair]
    opening: Growths | None = None
    closing: Growths | None = None


def trader_reports(connection: Connection, brief: Brief) -> list[Json]:
    """Report on every trader that ran in the period, the brain first. It blocks."""
    # A clock that was ahead has left records of a time that has not come.
    brief = replace(brief, period=brief.period._replace(end=min(brief.period.end, brief.now + 1)))
    start, end, _ = brief.period
    present = {
        key: profile
        for key, profile in brief.profiles.items()
        if profile.joined < end and (profile.retired.time if profile.retired else end) >= start
    }
    opening = _valued(connection, start, brief.now) if brief.opening is None else brief.opening
    closing = _valued(connection, end, brief.now) if brief.closing is None else brief.closing
    returns = {key: _return(key, each, start, opening, closing) for key, each in present.items()}
    # Traders share their slots, so each would look up the same prices.
    closes, reports = lru_cache(_CACHED_MOMENTS)(closes_at), []
    for key in sorted(present, key=lambda key: list(Role).index(present[key].role)):
        profile, own, hodler = present[key], returns[key], returns.get(Role.HODLER)
        late = profile.joined > max(start, brief.profiles[Role.HODLER].joined)
        whole = not late and (profile.retired.time if profile.retired else end) >= end
        gap = own - hodler if whole and own is not None and hodler is not None else None
        reports.append(
            {
                "name": profile.name,
                "role": profile.role,
                "model": profile.model,
                "whole_period": whole,
                "return_pct": percent(own),
                "vs_hodl_pct": percent(gap),
                **_conduct(connection, key, brief.period),
                "grades": _grades(connection, key, brief, closes),
            }
        )
    return reports


def _valued(connection: Connection, moment: float, now: float) -> Growths:
    if (valuation := valuation_at(connection, moment)) is None:
        return {}
    if moment >= now or moment - valuation.time <= 2 * HOUR:
        return {key: held.growth for key, held in valuation.standings.items()}
    # An outage covered the moment, and its earlier part is not the period's.
    growths = {}
    for key in valuation.standings:
        books = books_at(connection, key, moment)
        if (equity := archived_equity(connection, books, moment)) is not None:
            growths[key] = float(books.growth(equity))
    return growths


def _return(
    key: str, profile: Profile, start: float, opening: Growths, closing: Growths
) -> float | None:
    """Return the period's growth. A trader too new to have been valued starts at 1."""
    last = closing.get(key, profile.retired.growth if profile.retired else None)
    first = opening.get(key, 1 if profile.joined > start - HOUR else None)
    return last / first - 1 if last is not None and first else None


def _conduct(connection: Connection, trader: str, period: DiaryPeriod) -> Json:
    outcomes: Counter[str] = Counter()
    causes = []
    for outcome, cause, count in diary.endings(connection, trader, period):
        outcomes[outcome] += count
        if cause:
            causes.append({"outcome": outcome, "cause": cause, "count": count})
    fees = [fill.fee for fill in diary.fills(connection, trader, period)]
    tried, recovered = diary.retries(connection, trader, period)
    return {
        "trades": len(fees),
        "fees": plain(sum(fees, ZERO)),
        "outcomes": {str(outcome): outcomes[outcome] for outcome in Outcome},
        "causes": causes,
        "decided_by": diary.deciding_models(connection, trader, period),
        "retries": tried,
        "recovered": recovered,
        "failed_calls": diary.failed_calls(connection, trader, period),
        "ai_cost": cost_view(cost_between(connection, trader, period.start, period.end)),
        "reviews": [
            {"action": action, "count": count, "right": right}
            for verdict in VERDICTS
            for action, count, right in diary.reviews(connection, trader, period, verdict)
        ],
    }


def _grades(connection: Connection, trader: str, brief: Brief, closes: Closes) -> Json:
    """Grade the period's calls as the verdict does, those whose horizon has passed."""
    grades, horizons = Grades(), brief.horizons.get(trader, {})
    for sleeve, first, last in diary.id_ranges(connection, trader, brief.period):
        mark = Bookmark(horizons.get(sleeve, 0), graded=first - 1)
        while mark.horizon and mark.graded < last:
            page = grade_page(connection, (trader, sleeve), mark, brief.pairs, 0, brief.now, closes)
            within = [each for each in page.calls if each and each[0].id <= last]
            page._replace(calls=list(within)).add_to(grades, sleeve)
            if page.bookmark.graded == mark.graded:
                break
            mark = page.bookmark
    return asdict(HitRate.of(list(grades.counted())))
