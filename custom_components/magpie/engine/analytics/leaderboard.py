"""Ranks the traders by time-weighted return over one period, by default the brain's record."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from ..accounting.trader import PROFILE, Role
from ..accounting.valuation import Valuer
from ..adapters.sqlite.costs import charges_between
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.performance import (
    curve_between,
    fills_between,
    points_at,
    slots_after,
    valued_by,
)
from ..data.market import Market
from ..model.json import percent
from ..model.money import ZERO, round_down
from ..model.state import StateStore
from ..model.time import DAY, Clock
from ..trading.promotions import Stint, stint_at, stints
from .performance import PerformanceTracker
from .track_record import WindowTotals
from .views import BaseTraderView, Leaderboard, LeaderboardRow, TraderStatus

_NOT_RACING = (TraderStatus.RETIRED, TraderStatus.STANDING_ASIDE)
# Diary rows in one read: when any answer will do, and when all are counted.
_FEW_ROWS, _MANY_ROWS = 20, 2_000


class Leaderboards:
    """A trader whose record began within the period is provisional, and has no rank."""

    def __init__(
        self,
        performance: PerformanceTracker,
        valuer: Valuer,
        market: Market,
        database: Database,
        state: StateStore,
        clock: Clock,
    ) -> None:
        self._performance = performance
        self._valuer = valuer
        self._market = market
        self._database = database
        self._state = state
        self._clock = clock

    def usual(self, traders: Sequence[BaseTraderView]) -> Leaderboard:
        """Rank over the brain's record, from memory."""
        return self._ranked(traders, self._performance.records[Role.BRAIN].since, {})

    async def over(
        self, traders: Sequence[BaseTraderView], days: int, opened: str | None
    ) -> Leaderboard:
        """Rank over the last days, or all that there are.

        Totals over any period take long to read, so only the `opened` row is sure to have them.
        """
        records = self._performance.records
        valued = await self._database.read(valued_by, self._clock.now() - days * DAY)
        start = max(valued or 0, records[Role.HODLER].since)
        points = await self._database.read(points_at, [start])
        read, brief = {}, set()
        for trader in traders:
            record = records[trader.id]
            if trader.status is TraderStatus.RETIRED or record.since > start:
                continue
            if start not in record.windows:
                own = stints(self._state, trader.id)
                first = stint_at(own, start)
                point = points.get(first.books, {}).get(start)
                totals = read[trader.id] = WindowTotals(
                    point.growth * first.scale if point else None
                )
                for stint in own:
                    if stint.end > start:
                        await self._add_up(totals, trader, stint, start, whole=trader.id == opened)
                if trader.id != opened:
                    brief.add(trader.id)
        board = self._ranked(traders, start, read)
        return replace(board, rows=[_brief(row) if row.id in brief else row for row in board.rows])

    async def _add_up(
        self, totals: WindowTotals, trader: BaseTraderView, stint: Stint, start: int, *, whole: bool
    ) -> None:
        """Take in the part of a stint from `start` on: all of it, or what decides the rank."""
        read, start = self._database.read, int(max(start, stint.start))
        every_slot, after = whole or trader.status.failing, (start, 0)
        size = _MANY_ROWS if every_slot else _FEW_ROWS
        while (every_slot or not totals.answered) and (
            rows := await read(slots_after, stint.books, after, stint.end, size)
        ):
            for row in rows:
                totals.count_slot(row)
            after, size = (rows[-1].time, rows[-1].id), _MANY_ROWS
        if not whole:
            return
        span = stint.books, start, stint.end
        totals.count_fills(*await read(fills_between, *span))
        curve = await read(curve_between, *span)
        for _, growth, _ in curve:
            totals.value(growth * stint.scale)
        for charge in await read(charges_between, *span):
            # Growth over equity changes only when money comes or goes.
            place = max(bisect_left(curve, (charge.time + 1,)) - 1, 0)
            _, growth, equity = curve[place] if curve else (0, 0, 0)
            drag = float(charge.usd or 0) * stint.scale * growth / equity if equity else 0
            totals.charge(charge, drag)

    def _ranked(
        self, traders: Sequence[BaseTraderView], start: int, read: Mapping[str, WindowTotals]
    ) -> Leaderboard:
        growths, rate = self._valuer.growths(self._market.mids), self._market.dollar_rate
        for key, profile in self._state.every(PROFILE).items():
            if profile.retired and profile.retired.growth is not None:
                growths[key] = profile.retired.growth
        unranked = [self._row(trader, start, read, growths) for trader in traders]
        # As they are shown, so that two equal figures never have different ranks.
        returns = {
            row.id: round(row.return_pct, 2)
            for row in unranked
            if row.return_pct is not None and _races(row)
        }
        ranks = {
            key: 1 + sum(other > own for other in returns.values()) for key, own in returns.items()
        }
        rows = [replace(row, rank=ranks.get(row.id)) for row in unranked]
        rows.sort(
            key=lambda r: (r.rank is None, r.rank, r.status is TraderStatus.RETIRED, r.provisional)
        )
        leaders = [row.name for row in rows if row.rank == 1]
        leader = leaders[0] if len(leaders) == 1 else None
        return Leaderboard(start, leader, None if rate is None else float(rate), rows)

    def _row(
        self,
        trader: BaseTraderView,
        start: int,
        read: Mapping[str, WindowTotals],
        growths: Mapping[str, float],
    ) -> LeaderboardRow:
        records, retired = self._performance.records, trader.status is TraderStatus.RETIRED
        began = records[trader.id].since
        since = began if retired else max(start, began)

        def totals_of(key: str) -> WindowTotals:
            found = read.get(key) if since == start else None
            return found or records[key].windows.get(since) or WindowTotals()

        def gap_to(key: str) -> float | None:
            other = _gain(totals_of(key), growths.get(key))
            return None if retired or gain is None or other is None else percent(gain - other)

        totals, growth = totals_of(trader.id), growths.get(trader.id)
        gain = _gain(totals, growth)
        net, cost, estimated = _after_ai(totals, gain, self._market.dollar_rate)
        return LeaderboardRow(
            id=trader.id,
            name=trader.name,
            role=trader.role,
            model=trader.model,
            status=trader.status,
            status_reason=trader.status_reason,
            verdict=trader.score.verdict,
            rank=None,
            provisional=not retired and began > start,
            since=since,
            return_pct=percent(gain),
            total_return_pct=trader.return_pct,
            return_after_ai_pct=percent(net),
            ai_cost=cost,
            ai_cost_estimated=estimated,
            vs_brain_pct=gap_to(Role.BRAIN),
            vs_hodl_pct=gap_to(Role.HODLER),
            drawdown_pct=None if gain is None else percent(totals.drawdown_at(growth or 0)),
            trades=totals.trades,
            fees=totals.fees,
            answered_pct=percent(totals.answered_share),
        )


def _races(row: LeaderboardRow) -> bool:
    """Say whether a row may be ranked. Cash held for want of an answer has not beaten anyone."""
    answered = 100 if row.answered_pct is None else row.answered_pct
    silent = answered == 0 or (answered < 50 and row.status.failing)
    return not (silent or row.provisional or row.status in _NOT_RACING)


def _brief(row: LeaderboardRow) -> LeaderboardRow:
    return replace(
        row,
        return_after_ai_pct=None,
        ai_cost=None,
        drawdown_pct=None,
        trades=None,
        fees=None,
        answered_pct=None,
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
