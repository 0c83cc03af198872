"""Ranks the traders by time-weighted return, over the time that all of them have been running."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from ..accounting.trader import HODLER, PROFILE
from ..model.json import percent
from ..model.money import ZERO, round_down
from ..model.records import Standing
from ..model.state import StateStore
from .performance import PerformanceTracker
from .track_record import TrackRecord, WindowTotals
from .views import BaseTraderView, Leaderboard, LeaderboardRow, TraderStatus

_NOT_RACING = (TraderStatus.RETIRED, TraderStatus.STANDING_ASIDE)


def leaderboard(
    performance: PerformanceTracker,
    traders: Sequence[BaseTraderView],
    standings: Mapping[str, Standing],
    rate: Decimal | None,
    state: StateStore,
) -> Leaderboard:
    """Rank the traders. `rate` is what a dollar is in the portfolio's currency."""
    window = performance.window
    growths = {key: standing.growth for key, standing in standings.items()}
    for key, profile in state.every(PROFILE).items():
        if profile.retired and profile.retired.growth is not None:
            growths[key] = profile.retired.growth
    unranked = [_row(performance.records, window, trader, growths, rate) for trader in traders]
    returns = {
        row.id: row.return_pct for row in unranked if row.return_pct is not None and _races(row)
    }
    ranks = {
        key: 1 + sum(other > own for other in returns.values()) for key, own in returns.items()
    }
    rows = [replace(row, rank=ranks.get(row.id)) for row in unranked]
    rows.sort(key=lambda row: (row.rank is None, row.rank, row.status is TraderStatus.RETIRED))
    leaders = [row.name for row in rows if row.rank == 1]
    leader = leaders[0] if len(leaders) == 1 else None
    return Leaderboard(window, leader, None if rate is None else float(rate), rows)


def _races(row: LeaderboardRow) -> bool:
    """Say whether a row may be ranked. Cash held for want of an answer has not beaten anyone."""
    answered = 100 if row.answered_pct is None else row.answered_pct
    silent = answered == 0 or (answered < 50 and row.status.failing)
    return not (silent or row.status in _NOT_RACING)


def _row(
    records: Mapping[str, TrackRecord],
    window: int,
    trader: BaseTraderView,
    growths: Mapping[str, float],
    rate: Decimal | None,
) -> LeaderboardRow:
    record, retired = records[trader.id], trader.status is TraderStatus.RETIRED
    start = record.since if retired else window
    totals, growth = record.windows[start], growths.get(trader.id)
    gain, gap = _gain(totals, growth), None
    if gain is not None and not retired:
        held = _gain(records[HODLER.id].windows[start], growths.get(HODLER.id))
        gap = None if held is None else gain - held
    net, cost, estimated = _after_ai(totals, gain, rate)
    return LeaderboardRow(
        id=trader.id,
        name=trader.name,
        role=trader.role,
        model=trader.model,
        status=trader.status,
        status_reason=trader.status_reason,
        verdict=trader.score.verdict,
        rank=None,
        since=start,
        return_pct=percent(gain),
        total_return_pct=trader.return_pct,
        return_after_ai_pct=percent(net),
        ai_cost=cost,
        ai_cost_estimated=estimated,
        vs_hodl_pct=percent(gap),
        drawdown_pct=None if gain is None else percent(totals.drawdown_at(growth or 0)),
        trades=totals.trades,
        fees=totals.fees,
        answered_pct=percent(totals.answered_share),
    )


def _gain(totals: WindowTotals, growth: float | None) -> float | None:
    return growth / totals.base - 1 if totals.base and growth is not None else None


def _after_ai(
    totals: WindowTotals, gain: float | None, rate: Decimal | None
) -> tuple[float | None, Decimal | None, bool]:
    """Return the gain less the cost of model calls, that cost, and whether it is an estimate."""
    if totals.ai_unknown or (totals.ai_usd and rate is None):
        return None, None, False
    rate = rate or ZERO
    net = (
        gain - totals.ai_drag * float(rate) / totals.base
        if gain is not None and totals.base
        else None
    )
    estimated = totals.ai_estimated or bool(totals.ai_usd and rate != 1)
    return net, round_down(totals.ai_usd * rate), estimated
