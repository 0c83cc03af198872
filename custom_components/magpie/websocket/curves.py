"""The race as curves, thinned to what a chart can show."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from sqlite3 import Connection

from ..engine.accounting.trader import PROFILE, Role
from ..engine.adapters.sqlite.performance import (
    Point,
    Trade,
    points_at,
    sample_times,
    trades_since,
    unable_at,
    valued_from,
)
from ..engine.model.json import Json
from ..engine.model.time import DAY
from ..engine.trading.promotions import Stint, stints
from ..runtime import Runtime

POINTS = 240
MAX_TRADES = 5_000


async def async_curves(runtime: Runtime, days: int | None, *, record: bool) -> Json:
    """Return every trader's curve up to this moment, and the brain's trades.

    With `record` they begin with the brain's record, once that has a day to show.
    """
    portfolio = runtime.portfolio
    now = int(portfolio.clock.now())
    present = {
        trader.id: Point(float(standing.equity), standing.growth)
        for trader in portfolio.traders
        if (standing := portfolio.valuer.of(trader, portfolio.market.mids))
    }
    joined = {key: profile.joined for key, profile in portfolio.state.every(PROFILE).items()}
    start = now - days * DAY if days else 0
    began = runtime.analytics.performance.records[portfolio.brain.id].since
    if record and min(joined.values()) < began <= now - DAY:
        start = began
    places = {key: stints(portfolio.state, key) for key in joined}
    first = await runtime.database.read(valued_from, start) if start == began else None
    race = await runtime.database.read(_curves, start, first or start, now, present, joined, places)
    for trader in portfolio.traders:
        if (reason := runtime.analytics.statuses.standstill(trader)) and (
            curve := race["traders"].get(trader.id)
        ):
            # The last stretch, and its end.
            curve["unable"][-2:] = [cause or reason for cause in curve["unable"][-2:]]
    return race


def _curves(
    connection: Connection,
    start: int,
    first: int,
    now: int,
    present: Mapping[str, Point],
    joined: Mapping[str, int],
    places: Mapping[str, Sequence[Stint]],
) -> Json:
    times = sample_times(connection, first, now, POINTS)
    stored = points_at(connection, times)
    times.append(now)
    # Nothing is valued during an outage, so it lies between two points and touches neither.
    middles = [*((before + after) // 2 for before, after in pairwise(times)), now]
    curves = {}
    for trader, own in places.items():
        points, unable = list[Point | None](), list[str | None]()
        for stint in own:
            points += _points(stored.get(stint.books, {}), stint, times[len(points) : -1])
            if moments := _during(stint, middles[len(unable) :]):
                unable += unable_at(connection, stint.books, moments, now)
        points.append(present.get(trader))
        if first_point := next(filter(None, points), None):
            base = own[0].scale if joined[own[0].books] >= start else first_point.growth
            curves[trader] = _curve(points, base, unable)
    trades = [
        trade
        for begin, end, books, _ in places[Role.BRAIN]
        for trade in trades_since(
            connection, books, max(start, begin), min(now, end - 1), MAX_TRADES
        )
    ]
    return {"times": times, "traders": curves, "trades": _marks(trades, times)}


def _during(stint: Stint, times: Sequence[int]) -> Sequence[int]:
    return times[: bisect_left(times, stint.end)]


def _points(stored: Mapping[int, Point], stint: Stint, times: Sequence[int]) -> list[Point | None]:
    points = list(map(stored.get, _during(stint, times)))
    if stint.scale == 1:
        return points
    return [point and point._replace(growth=point.growth * stint.scale) for point in points]


def _curve(points: Sequence[Point | None], base: float, unable: Sequence[str | None]) -> Json:
    return {
        "return_pct": [
            round(100 * (point.growth / base - 1), 3) if point and base else None
            for point in points
        ],
        "equity": [point and round(point.equity, 2) for point in points],
        "unable": unable,
    }


def _marks(trades: Sequence[Trade], times: Sequence[int]) -> list[Json]:
    """Put each trade on the first point after it."""
    counts = Counter(
        (min(bisect_right(times, trade.time), len(times) - 1), trade.side, trade.pair)
        for trade in trades
    )
    marks: dict[tuple[int, str], Json] = {}
    for (index, side, pair), count in sorted(counts.items()):
        mark = marks.setdefault((index, side), {"index": index, "action": side, "pairs": {}})
        mark["pairs"][pair] = count
    return list(marks.values())
