"""Ranks the traders by time-weighted return, over the time that all of them have been running."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from ..accounting.trader import HODLER, PROFILE
from ..model.json import Json, percent
from ..model.money import ZERO, plain, round_down
from ..model.records import Standing
from ..model.state import StateStore
from ..model.time import iso
from .performance import PerformanceTracker
from .track_record import WindowTotals

_COPIED = ("id", "name", "role", "model", "status", "status_reason", "verdict")
_NOT_RACING = ("retired", "standing_aside")


def leaderboard(
    performance: PerformanceTracker,
    traders: Sequence[Json],
    standings: Mapping[str, Standing],
    rate: Decimal | None,
    state: StateStore,
) -> Json:
    """Return the board, given the traders as the state describes them, verdicts included."""
    window = performance.window
    growths = {key: standing.growth for key, standing in standings.items()}
    for key, profile in state.every(PROFILE).items():
        if profile.retired and profile.retired.growth is not None:
            growths[key] = profile.retired.growth
    rows = [_row(performance, trader, growths, rate) for trader in traders]
    returns = [row["return_pct"] for row in rows if _races(row)]
    for row in filter(_races, rows):
        row["rank"] = 1 + sum(other > row["return_pct"] for other in returns)
    rows.sort(key=lambda row: (row["rank"] is None, row["rank"], row["status"] == "retired"))
    leaders = [row["name"] for row in rows if row["rank"] == 1]
    return {
        "since": iso(window),
        "leader": leaders[0] if len(leaders) == 1 else None,
        "usd_rate": rate and float(rate),
        "rows": rows,
    }


def _races(row: Json) -> bool:
    """Say whether a row gets a rank. Cash kept for want of an answer has not beaten anyone."""
    answered = 100 if row["answered_pct"] is None else row["answered_pct"]
    silent = answered == 0 or (answered < 50 and row["status"] in ("not_answering", "failing"))
    return not (silent or row["status"] in _NOT_RACING or row["return_pct"] is None)


def _row(
    performance: PerformanceTracker,
    trader: Json,
    growths: Mapping[str, float],
    rate: Decimal | None,
) -> Json:
    record, retired = performance.records[trader["id"]], trader["status"] == "retired"
    start = record.since if retired else performance.window
    tally = record.tallies[start]
    growth = growths.get(trader["id"])
    gain, gap = _gain(tally, growth), None
    if gain is not None and not retired:
        held = _gain(performance.records[HODLER.id].tallies[start], growths.get(HODLER.id))
        gap = None if held is None else gain - held
    return {
        **{key: trader[key] for key in _COPIED},
        "rank": None,
        "since": iso(start),
        "return_pct": percent(gain),
        "total_return_pct": trader["return_pct"],
        **_after_ai(tally, gain, rate),
        "vs_hodl_pct": percent(gap),
        "drawdown_pct": None if gain is None else percent(tally.drawdown_at(growth or 0)),
        "trades": tally.trades,
        "fees": plain(tally.fees),
        "answered_pct": percent(tally.answered_share),
    }


def _gain(tally: WindowTotals, growth: float | None) -> float | None:
    return growth / tally.base - 1 if tally.base and growth is not None else None


def _after_ai(tally: WindowTotals, gain: float | None, rate: Decimal | None) -> Json:
    if tally.ai_unknown or (tally.ai_usd and rate is None):
        return {"return_after_ai_pct": None, "ai_cost": None, "ai_cost_estimated": False}
    rate = rate or ZERO
    net = (
        gain - tally.ai_drag * float(rate) / tally.base if gain is not None and tally.base else None
    )
    return {
        "return_after_ai_pct": percent(net),
        "ai_cost": plain(round_down(tally.ai_usd * rate)),
        "ai_cost_estimated": tally.ai_estimated or bool(tally.ai_usd and rate != 1),
    }
