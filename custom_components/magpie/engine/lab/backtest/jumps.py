"""A replay that skips the slots and watches at which nothing can change.

It decides nothing itself. Once the pipeline has left a rule's sleeve as it was, it finds the next
moment at which that could be otherwise, and repeats the pipeline's own rows until then. Waking too
early only costs time, so every bound here errs that way.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, compress, islice
from math import inf
from operator import ne
from typing import NamedTuple

import numpy as np

from ...accounting.entries import skim_entry
from ...accounting.trader import Trader
from ...kernel import Portfolio
from ...model.decisions import Signal
from ...model.market import Listing, Mids, Pair
from ...model.money import exact
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow
from ...model.time import DAY, ManualClock, Timetable
from ...risk.breaker import BREAKER
from ...risk.checks import buyable_volume
from ...trading.schedule import Skipped, SleeveSchedule
from ..replay import Replay
from ..table import Floats, Table

# Blocks that no price ends, unless it crosses a venue's minimum.
LASTING_BLOCKS = frozenset(
    {
        *(Cause.WARMING_UP, Cause.EMPTY_SLEEVE, Cause.DRAWDOWN_BREAKER, Cause.VOLATILITY),
        *(Cause.COOLDOWN, Cause.ALREADY_HELD, Cause.OPEN_POSITIONS),
    }
)
# How many candles one search for an exit covers.
_SEARCH = 1_024
# Levels are decimals and candles are floats, so a price this close to a level counts as at it.
_SLACK = 1e-9

# A trader's number of ledger entries, and whether its breaker has tripped.
type Version = tuple[int, bool]


def is_repeatable(row: DiaryRow) -> bool:
    """Say whether a row is a hold or a lasting block, which later slots may share."""
    waits = row.outcome is Outcome.HELD or (
        row.outcome is Outcome.BLOCKED and row.cause in LASTING_BLOCKS
    )
    return waits and not row.model


class _Wait(NamedTuple):
    """The rows that each slot before `until` gets, while the trader stays at `version`."""

    rows: Sequence[DiaryRow]
    version: Version
    until: float


class _Sleeve(NamedTuple):
    """A sleeve on a cadence: its slots, and the close at which each one runs."""

    trader: Trader
    schedule: SleeveSchedule
    slots: Sequence[int]
    closes: Sequence[int]


class JumpingReplay(Replay):
    """Leaves the same ledger as `Replay`, on candles that are known in advance."""

    def __init__(
        self,
        portfolio: Portfolio,
        clock: ManualClock,
        watch_every: int,
        tables: Mapping[Pair, Table],
        end: int,
    ) -> None:
        """Take the candles that the portfolio trades on, which all have one size."""
        (interval,) = {table.interval for table in tables.values()}
        super().__init__(portfolio, clock, watch_every, interval)
        self._prices = _Prices(tables)
        self._sleeves: dict[tuple[str, str], _Sleeve] = {}
        self._funded: list[SleeveSchedule] = []
        irregular = [span for table in tables.values() for span in _unquoted(table, end)]
        longest_pause = float(watch_every)
        for trader in portfolio.traders:
            for name, schedule in portfolio.schedules[trader.id].sleeves.items():
                if (cadence := schedule.sleeve.cadence) is None:
                    self._funded.append(schedule)
                    continue
                days = Timetable(cadence, portfolio.setup.zone).by_day(int(clock.time) + 1, end)
                slots = np.fromiter(chain.from_iterable(days), np.int64)
                closes = slots + -slots % interval
                self._sleeves[trader.id, name] = _Sleeve(trader, schedule, slots.data, closes.data)
                # A change of the clocks can put two slots in one candle, and one is then missed.
                irregular += ((at, at) for at in closes[1:][np.diff(closes) == 0].tolist())
                longest_pause = min(longest_pause, 2 * DAY / cadence.slots_a_day)
        # In a gap a coin keeps the price at which it was last seen, so that look must be taken.
        self._irregular = _Spans(irregular, longest_pause + interval, end)
        self._waits: dict[tuple[str, str], _Wait] = {}
        self._flips: dict[tuple[Pair, Signal], Sequence[int]] = {}
        # The traders' versions when the last watch began, and when it said that exits may act.
        self._watched: dict[str, Version] = {}
        self._exits_at = 0.0

    async def cycle(self) -> Sequence[DiaryRow]:
        """Run what is due, and note how long each sleeve that only waited will go on doing so."""
        before, rows = self._versions(), await super().cycle()
        by_sleeve: dict[tuple[str, str], list[DiaryRow]] = {}
        for row in rows:
            by_sleeve.setdefault((row.trader, row.sleeve), []).append(row)
        for key, own in by_sleeve.items():
            self._waits.pop(key, None)
            if all(map(is_repeatable, own)) and (sleeve := self._sleeves.get(key)):
                self._waits[key] = _Wait(own, before[key[0]], self._same_until(sleeve, own))
        return rows

    async def watch(self) -> None:
        """Take a watch unless it would find nothing to do, and note when the next one could."""
        if self.clock.time >= self._watch_from(versions := self._versions()):
            await super().watch()
            if self.portfolio.monitor.needed:
                self._watched, self._exits_at = versions, self._next_exit()

    async def advance(self, until: float) -> None:
        """Go to the next slot or watch that must run, and record the slots on the way."""
        now, versions = self.clock.time, self._versions()
        self._waits = waits = {
            key: wait for key, wait in self._waits.items() if wait.version == versions[key[0]]
        }
        if not waits or any(each.due(inf, force=False, halted=False) for each in self._funded):
            # A funding that is still to be spent is tried again at every step.
            await super().advance(until)
            return
        watch_from = self._watch_from(versions)
        due = self.next_watch(max(now, min(watch_from, until) - 1))
        # Exits are also applied before each decision.
        exits_at = watch_from if self.portfolio.monitor.needed else inf
        for key, (_, schedule, _, closes) in self._sleeves.items():
            slot = schedule.next_run
            if wait := waits.get(key):
                first = bisect_left(closes, min(wait.until, exits_at))
                slot = max(slot, closes[first]) if first < len(closes) else inf
            due = min(due, slot)
        self.move_to(max(due, now + 1), until)
        for key, (_, schedule, slots, closes) in self._sleeves.items():
            if key in waits and schedule.next_slot < self.clock.time:
                first = bisect_left(slots, schedule.next_slot)
                if (last := bisect_left(closes, self.clock.time, first) - 1) >= first:
                    skipped = Skipped(slots[first], slots[last], last - first + 1)
                    for row in waits[key].rows:
                        await self.portfolio.diary.write_repeats(row, skipped, closes[last])

    def _versions(self) -> dict[str, Version]:
        state, versions = self.portfolio.state, {}
        for trader in self.portfolio.traders:
            breaker = trader.strategy.risk.max_drawdown_pct and state.of(trader.id).get(BREAKER)
            versions[trader.id] = trader.books.entries, bool(breaker and breaker.tripped)
        return versions

    def _watch_from(self, versions: Mapping[str, Version]) -> float:
        return self._exits_at if versions == self._watched else 0

    def _same_until(self, sleeve: _Sleeve, rows: Sequence[DiaryRow]) -> float:
        """Return the first moment at which a slot may end otherwise than the one just run."""
        trader, now, market = sleeve.trader, self.clock.time, self.portfolio.market
        policy, book = trader.strategy.risk, trader.books[sleeve.schedule.sleeve.name]
        buys = [row for row in rows if row.pair]
        until = self._irregular.next_start(now)
        if until <= now or policy.min_news_count or (buys and trader.decider.remembers):
            return now
        has_position = False
        for pair in self.portfolio.universe.pairs_of(trader):
            held = market.listings[pair].accepts(book.volume(pair), market.mids[pair])
            if (signal := trader.decider.signal(held=held)) is None:
                return now
            has_position |= held
            until = min(until, self._next_flip(pair, signal))
        # The gates on buying are asked only about a buy, or for a sleeve with nothing to sell.
        gated = policy.timeframes and (buys or not has_position)
        if gated and (policy.atr_spike_multiplier or rows[0].outcome is not Outcome.HELD):
            until = min(until, now - now % policy.atr_timeframe + policy.atr_timeframe)
        if buys and policy.cooldown:
            ends = (sold + policy.cooldown for sold in trader.books.last_sale.values())
            until = min([until, *(end for end in ends if end > now)])
        if self._same_sizes(sleeve, buys, has_position, *self._prices.extremes):
            return until
        candles = int(until - now - 1) // self.grid
        while candles > 0:
            if self._same_sizes(sleeve, buys, has_position, *self._prices.range(now, candles)):
                return min(until, now + (candles + 1) * self.grid)
            candles //= 4
        return now

    def _next_flip(self, pair: Pair, signal: Signal) -> float:
        """Return when the next candle closes at which a signal changes."""
        if (opens := self._flips.get((pair, signal))) is None:
            series = self.portfolio.market.candles.series[pair, signal.timeframe]
            column = series.column(signal.formula)
            changed = chain([True], map(ne, column, islice(column, 1, None), strict=False))
            opens = self._flips[pair, signal] = list(compress(series.times, changed))
        position = bisect_right(opens, self.clock.time - signal.timeframe)
        return opens[position] + signal.timeframe if position < len(opens) else inf

    def _same_sizes(
        self, sleeve: _Sleeve, buys: Sequence[DiaryRow], has_position: bool, lows: Mids, highs: Mids
    ) -> bool:
        """Say whether no price in a range crosses a venue's minimum, or makes a skim due."""
        trader, name, market = sleeve.trader, sleeve.schedule.sleeve.name, self.portfolio.market
        strategy, books = trader.strategy, trader.books
        volumes = [(pair, holding.volume) for pair, holding in books[name].holdings.items()]
        for pair, volume in [*volumes, *books.volumes.items()] if buys else volumes:
            listing = market.listings[pair]
            if listing.accepts(volume, lows[pair]) != listing.accepts(volume, highs[pair]):
                return False
        spends = [(row.pair, row.asked) for row in buys if row.pair and row.asked]
        if not has_position:
            spends += ((pair, books[name].cash) for pair in lows)
        fee = strategy.orders.worst_fee(market.prices.fees)
        for pair, funds in spends:
            if not _affords_alike(funds, fee, market.listings[pair], lows[pair], highs[pair]):
                return False
        vault = strategy.vault if strategy.skim else None
        return not (vault and skim_entry(books, name, vault, strategy.skim, highs, 0))

    def _next_exit(self) -> float:
        """Return the first close at which a stop, a target or a breaker may act."""
        now, prices = self.clock.time, self._prices
        candles = min(_SEARCH, int(self._irregular.next_start(now) - now) // self.grid)
        for trader in self.portfolio.traders:
            for pair, low, high in self.portfolio.monitor.quiet_ranges(trader):
                if low is not None and candles > 1:
                    candles = _first(prices.lows(pair, now, candles) <= float(low) * (1 + _SLACK))
                if high is not None and candles > 1:
                    closes = prices.closes(pair, now, candles)
                    candles = _first(closes >= float(high) * (1 - _SLACK))
            if (limit := trader.strategy.risk.max_drawdown_pct) and candles > 1:
                candles = self._until_breaker(trader, float(limit), candles)
        return now + candles * self.grid

    def _until_breaker(self, trader: Trader, limit_pct: float, candles: int) -> int:
        """Count the candles until a trader's growth makes a new peak or trips its breaker."""
        books, breaker = trader.books, self.portfolio.state.of(trader.id).get(BREAKER)
        if breaker is None:
            return 0
        if breaker.tripped or not (volumes := books.volumes):
            return candles
        equity = np.full(candles, float(books.cash))
        for pair, volume in volumes.items():
            equity += float(volume) * self._prices.closes(pair, self.clock.time, candles)
        peak = breaker.peak * float(books.units)
        trips = equity <= peak * (1 - limit_pct / 100 + _SLACK)
        return _first(trips | (equity >= peak * (1 - _SLACK)))


class _Prices:
    """The candles that follow a moment. There must be no gap among those that are asked for."""

    def __init__(self, tables: Mapping[Pair, Table]) -> None:
        self._times = {pair: (table.times + table.interval).data for pair, table in tables.items()}
        self._closes = {pair: table.values[3] for pair, table in tables.items()}
        # Some files have closes just under the low.
        self._lows = {pair: table.values[2:4].min(axis=0) for pair, table in tables.items()}
        self.extremes = _extremes(self._closes)

    def closes(self, pair: Pair, now: float, candles: int) -> Floats:
        first = bisect_right(self._times[pair], now)
        return self._closes[pair][first : first + candles]

    def lows(self, pair: Pair, now: float, candles: int) -> Floats:
        first = bisect_right(self._times[pair], now)
        return self._lows[pair][first : first + candles]

    def range(self, now: float, candles: int) -> tuple[Mids, Mids]:
        """Return each pair's lowest and highest close, with the present one."""
        return _extremes({pair: self.closes(pair, now - 1, candles + 1) for pair in self._closes})


class _Spans:
    """Periods in which nothing is skipped, each with a `lead` before it."""

    def __init__(self, spans: Iterable[tuple[int, int]], lead: float, end: int) -> None:
        self._starts: list[float] = []
        self._lasts: list[float] = []
        for first, last in sorted([*spans, (end, end)]):
            if self._lasts and first - lead <= self._lasts[-1]:
                self._lasts[-1] = max(last, self._lasts[-1])
            else:
                self._starts.append(first - lead if first < end else end)
                self._lasts.append(last)

    def next_start(self, now: float) -> float:
        """Return when the next one begins, which is `now` during one."""
        return max(now, self._starts[bisect_left(self._lasts, now)])


def _unquoted(table: Table, end: int) -> Iterator[tuple[int, int]]:
    """Yield the first and the last moment of each period in which a pair has no quote."""
    for opened, missing in table.gaps():
        yield opened + table.interval, opened + missing * table.interval
    if table.end < end:
        yield table.end, end


def _extremes(closes: Mapping[Pair, Floats]) -> tuple[Mids, Mids]:
    lows = {pair: exact(float(prices.min())) for pair, prices in closes.items()}
    return lows, {pair: exact(float(prices.max())) for pair, prices in closes.items()}


def _first(reached: np.ndarray) -> int:
    """Count the candles up to the first that is marked, or all of them."""
    position = int(reached.argmax())
    return position + 1 if reached[position] else len(reached)


def _affords_alike(
    funds: Decimal, fee: Decimal, listing: Listing, low: Decimal, high: Decimal
) -> bool:
    """Say whether funds pay for an order at every price in a range, or at none."""
    # This close to the least cost, rounding to a lot decides anew at each price.
    if 0 <= funds / (1 + fee) - listing.min_cost < high * listing.lot:
        return False
    at_low, at_high = (
        listing.accepts(buyable_volume(funds, price, fee, listing), price) for price in (low, high)
    )
    return at_low == at_high
