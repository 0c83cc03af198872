"""The race as curves, thinned to what a chart can show."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from sqlite3 import Connection

from ..engine.accounting.trader import PROFILE
from ..engine.adapters.sqlite.performance import (
    Point,
    Trade,
    points_at,
    sample_times,
    trades_since,
    unable_at,
)
from ..engine.model.json import Json
from ..engine.model.time import DAY
from ..runtime import Runtime

POINTS = 240
MAX_TRADES = 5_000


async def async_curves(runtime: Runtime, days: int | None) -> Json:
    """Return every trader's curve up to this moment, and the brain's trades."""
    portfolio = runtime.portfolio
    now = int(portfolio.clock.now())
    present = {
        trader.id: Point(float(standing.equity), standing.growth)
        for trader in portfolio.traders
        if (standing := portfolio.valuer.of(trader, portfolio.market.mids))
    }
    joined = {key: profile.joined for key, profile in portfolio.state.every(PROFILE).items()}
    start = now - days * DAY if days else 0
    race = await runtime.database.read(_curves, start, now, present, joined, portfolio.brain.id)
    for trader in portfolio.traders:
        if (reason := runtime.analytics.traders.standstill(trader)) and (
            curve := race["traders"].get(trader.id)
        ):
            # The last stretch, and its end.
            curve["unable"][-2:] = [cause or reason for cause in curve["unable"][-2:]]
    return race


def _curves(
    connection: Connection,
    start: int,
    now: int,
    present: Mapping[str, Point],
    joined: Mapping[str, int],
    brain: str,
) -> Json:
    times = sample_times(connection, start, now, POINTS)
    stored = points_at(connection, times)
    times.append(now)
    # Nothing is valued during an outage, so it lies between two points and touches neither.
    middles = [*((before + after) // 2 for before, after in pairwise(times)), now]
    curves = {}
    for trader, since in joined.items():
        points = [*map(stored.get(trader, {}).get, times[:-1]), present.get(trader)]
        if known := [point for point in points if point]:
            base = 1.0 if since >= start else known[0].growth
            curves[trader] = _curve(points, base, unable_at(connection, trader, middles))
    trades = trades_since(connection, brain, start, now, MAX_TRADES)
    return {"times": times, "traders": curves, "trades": _marks(trades, times)}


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
