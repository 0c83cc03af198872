"""A replay that skips the slots and watches at which nothing can change.

It trades nothing itself. Once a rule's sleeve waits, it finds the next moment at which that could
be otherwise, and repeats the pipeline's own rows until then. Waking too early only costs time, so
every bound here errs that way.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from itertools import chain
from math import inf
from typing import NamedTuple, cast

import numpy as np

from ...accounting.books import FEE_PERIOD
from ...accounting.entries import skim_entry
from ...accounting.trader import Trader
from ...data.formulas import warm_up
from ...execution.monitor import ExitLevels
from ...kernel import Portfolio
from ...model.candles import Column
from ...model.decisions import Signal
from ...model.market import Listing, Mids, Pair
from ...model.money import ONE, ZERO, exact
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow
from ...model.time import DAY, Cadence, ManualClock, Timetable
from ...risk.breaker import BREAKER
from ...risk.checks import buyable_volume, fees_left
from ...trading.schedule import Skipped, SleeveSchedule
from ..replay import Replay
from ..table import Floats, Table, Times

# Blocks that no price ends, unless it crosses a venue's minimum.
LASTING_BLOCKS = frozenset(
    {
        *(Cause.WARMING_UP, Cause.EMPTY_SLEEVE, Cause.DRAWDOWN_BREAKER, Cause.VOLATILITY),
        *(Cause.COOLDOWN, Cause.ALREADY_HELD, Cause.OPEN_POSITIONS, Cause.FEE_LIMIT),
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


@dataclass(slots=True)
class _Wait:
    """The rows that each slot before `until` gets, while the trader stays at `version`."""

    rows: Sequence[DiaryRow]
    version: Version
    until: float


@dataclass(frozen=True, slots=True, eq=False)
class _Sleeve:
    """A sleeve on a cadence: its slots, the close at which each one runs, and its worst fee."""

    trader: Trader
    name: str
    schedule: SleeveSchedule
    slots: Sequence[int]
    closes: Sequence[int]
    fee: Decimal


@dataclass(slots=True)
class _Outlook:
    """A sleeve's signals, which stay as they are until `until`. `quiet` if all are false."""

    has_position: bool
    quiet: bool
    until: float


class _Flips(NamedTuple):
    """When each candle opened at which a signal changed, and what it changed to."""

    opens: Sequence[int]
    values: Column


class Foresight:
    """What is known in advance of a period, whoever trades in it. All candles have one size."""

    def __init__(self, tables: Mapping[Pair, Table], start: int, end: int) -> None:
        (self.interval,) = {table.interval for table in tables.values()}
        self.end = end
        self.prices = _Prices(tables)
        self.unquoted = [span for table in tables.values() for span in _unquoted(table, end)]
        self._start = start
        self._slots: dict[tuple[Cadence, tzinfo], tuple[Times, Times]] = {}

    def slots(self, cadence: Cadence, zone: tzinfo) -> tuple[Times, Times]:
        """Return the slots after the start, and the close at which each one runs."""
        if (cadence, zone) not in self._slots:
            runs = Timetable(cadence, zone).between(self._start + 1, self.end)
            slots = np.fromiter(chain.from_iterable(runs), np.int64)
            self._slots[cadence, zone] = slots, slots + -slots % self.interval
        return self._slots[cadence, zone]


class JumpingReplay(Replay):
    """Leaves the same ledger as `Replay`, on candles that are known in advance."""

    def __init__(
        self,
        portfolio: Portfolio,
        clock: ManualClock,
        watch_every: int,
        foresight: Foresight,
    ) -> None:
        interval, end = foresight.interval, foresight.end
        super().__init__(portfolio, clock, watch_every, interval)
        self._prices = foresight.prices
        self._sleeves: dict[tuple[str, str], _Sleeve] = {}
        self._funded: list[SleeveSchedule] = []
        irregular = list(foresight.unquoted)
        longest_pause = float(watch_every)
        for trader in portfolio.traders:
            fee = trader.strategy.orders.worst_fee(portfolio.market.prices.fees)
            for name, schedule in portfolio.schedules[trader.id].sleeves.items():
                if (cadence := schedule.sleeve.cadence) is None:
                    self._funded.append(schedule)
                    continue
                slots, closes = foresight.slots(cadence, portfolio.setup.zone)
                sleeve = _Sleeve(trader, name, schedule, slots.data, closes.data, fee)
                self._sleeves[trader.id, name] = sleeve
                # A change of the clocks can put two slots in one candle, and one is then missed.
                irregular += ((at, at) for at in closes[1:][np.diff(closes) == 0].tolist())
                longest_pause = min(longest_pause, 2 * DAY / cadence.slots_a_day)
        # In a gap a coin keeps the price at which it was last seen, so that look must be taken.
        self._irregular = _Spans(irregular, longest_pause + interval, end)
        self._waits: dict[_Sleeve, _Wait] = {}
        self._holds: dict[_Sleeve, Sequence[DiaryRow]] = {}
        self._flips: dict[tuple[Pair, Signal], _Flips] = {}
        self._watches_every_close = watch_every == interval
        self._guarded = [
            trader
            for trader in portfolio.traders
            if trader.strategy.risk.has_exits or trader.strategy.risk.max_drawdown_pct
        ]
        # The present step's rows. Their traders' stops were looked at before the decisions.
        self._rows: Sequence[DiaryRow] = ()
        # The exits' levels, for as long as the traders stay at the versions in `_watched`.
        self._levels: dict[Trader, Sequence[ExitLevels]] = {}
        self._watched: dict[str, Version] = {}
        # No watch before this has anything to do.
        self._exits_at = 0.0

    async def cycle(self) -> Sequence[DiaryRow]:
        """Run what is due, and note how long each sleeve that only waited will go on doing so."""
        before = {sleeve: self._version(sleeve.trader) for sleeve in self._sleeves.values()}
        self._rows = rows = await super().cycle()
        by_sleeve: dict[_Sleeve, list[DiaryRow]] = {}
        for row in rows:
            if sleeve := self._sleeves.get((row.trader, row.sleeve)):
                by_sleeve.setdefault(sleeve, []).append(row)
        for sleeve, own in by_sleeve.items():
            self._waits.pop(sleeve, None)
            if all(map(is_repeatable, own)):
                if own[0].outcome is Outcome.HELD and not own[0].message:
                    self._holds[sleeve] = own
                if outlook := self._outlook(sleeve):
                    until = self._same_until(sleeve, own, outlook)
                    self._waits[sleeve] = _Wait(own, before[sleeve], until)
            elif (hold := self._holds.get(sleeve)) and all(map(_is_trade, own)):
                version, outlook = self._version(sleeve.trader), self._outlook(sleeve)
                if outlook and self._will_hold(sleeve, version, outlook):
                    until = self._same_until(sleeve, hold, outlook)
                    self._waits[sleeve] = _Wait(hold, version, until)
        return rows

    async def watch(self) -> None:
        """Take a watch, unless it would find nothing to do."""
        now, versions = self.clock.time, self._versions()
        if not self._guarded:
            await super().watch()
        elif now >= self._exits_at or versions != self._watched:
            decided = {row.trader for row in self._rows}
            looked = all(trader.id in decided for trader in self._guarded)
            if not (looked and self._irregular.next_start(now) > now and self._read_levels()):
                await super().watch()
                versions = versions if self._read_levels() else {}
            self._watched, self._exits_at = versions, inf

    async def advance(self, until: float) -> None:
        """Go to the next slot or watch that must run, and record the slots on the way."""
        now = self.clock.time
        self._waits = waits = {
            sleeve: wait
            for sleeve, wait in self._waits.items()
            if wait.version == self._version(sleeve.trader)
        }
        for schedule in self._funded:
            # A funding that is still to be spent is tried again at every step.
            if schedule.due(inf, force=False, halted=False):
                self._exits_at = 0
                await super().advance(until)
                return
        due = min(until, self._next_slot(inf))
        if not self._guarded:
            # Without exits, all that a watch leaves is the last price before a gap.
            due = min(due, self.next_watch(max(now, self._irregular.next_start(now) - 1)))
        else:
            at_rest = self._versions() == self._watched and now < self._exits_at
            self._exits_at = exits_at = self._next_exit(due) if at_rest else now
            if exits_at < due:
                # Exits are also applied before each decision.
                due = min(self._next_slot(exits_at), self.next_watch(max(now, exits_at - 1)))
        self.move_to(max(due, now + 1), until)
        for sleeve in filter(waits.__contains__, self._sleeves.values()):
            slots, closes = sleeve.slots, sleeve.closes
            first = bisect_left(slots, sleeve.schedule.next_slot)
            if (last := bisect_left(closes, self.clock.time, first) - 1) >= first:
                skipped = Skipped(slots[first], slots[last], last - first + 1)
                for row in waits[sleeve].rows:
                    await self.portfolio.diary.write_repeats(row, skipped, closes[last])

    def _versions(self) -> dict[str, Version]:
        return {trader.id: self._version(trader) for trader in self.portfolio.traders}

    def _version(self, trader: Trader) -> Version:
        if not trader.strategy.risk.max_drawdown_pct:
            return trader.books.entries, False
        breaker = self.portfolio.state.of(trader.id).get(BREAKER)
        return trader.books.entries, bool(breaker and breaker.tripped)

    def _next_slot(self, latest: float) -> float:
        """Return the first slot that cannot be skipped, if none from `latest` on can."""
        due = inf
        for sleeve in self._sleeves.values():
            slot, closes = sleeve.schedule.next_run, sleeve.closes
            if wait := self._waits.get(sleeve):
                first = bisect_left(closes, min(wait.until, latest))
                slot = max(slot, closes[first]) if first < len(closes) else inf
            due = min(due, slot)
        return due

    def _read_levels(self) -> bool:
        """Note the exits' levels, and say whether all of them are at rest."""
        for trader in self._guarded:
            if (levels := self.portfolio.monitor.levels(trader)) is None:
                return False
            self._levels[trader] = levels
        return True

    def _outlook(self, sleeve: _Sleeve) -> _Outlook | None:
        """Read a sleeve's signals, or return None if its next slot must run whatever they say."""
        trader, now, market = sleeve.trader, self.clock.time, self.portfolio.market
        if (until := self._irregular.next_start(now)) <= now or market.stale:
            return None
        book, has_position, quiet = trader.books[sleeve.name], False, True
        for pair in self.portfolio.universe.pairs_of(trader):
            held = market.listings[pair].accepts(book.volume(pair), market.mids[pair])
            if (signal := trader.decider.signal(held=held)) is None:
                return None
            value, changes_at = self._signal(pair, signal)
            has_position, quiet = has_position or held, quiet and value is False
            until = min(until, changes_at)
        return _Outlook(has_position, quiet, until)

    def _will_hold(self, sleeve: _Sleeve, version: Version, outlook: _Outlook) -> bool:
        """Say whether a sleeve that has just traded would be asked now, with no signal true."""
        trader, market = sleeve.trader, self.portfolio.market
        if trader.decider.remembers or not outlook.quiet:
            return False
        if outlook.has_position:
            return True
        if version[1] or trader.strategy.risk.timeframes or self._fees_used_up(trader, market.mids):
            return False
        cash, pairs = trader.books[sleeve.name].cash, self.portfolio.universe.pairs_of(trader)
        return any(_affords(cash, sleeve.fee, market.listings[p], market.mids[p]) for p in pairs)

    def _same_until(self, sleeve: _Sleeve, rows: Sequence[DiaryRow], outlook: _Outlook) -> float:
        """Return the first moment at which a slot may end otherwise than the one just run."""
        trader, now, policy = sleeve.trader, self.clock.time, sleeve.trader.strategy.risk
        until, has_position = outlook.until, outlook.has_position
        buys = [row for row in rows if row.pair]
        if policy.min_news_count or (buys and trader.decider.remembers):
            return now
        if policy.max_monthly_fees_pct:
            if self._fees_used_up(trader, self.portfolio.market.mids):
                ends = (time + FEE_PERIOD for time, _ in trader.books.recent_fees(now))
                until = min([until, *ends])
            elif any(row.cause is Cause.FEE_LIMIT for row in rows):
                # What is left of the budget moves with every price.
                return now
        # The gates on buying are asked only about a buy, or for a sleeve with nothing to sell.
        gated = (buys or not has_position) and policy.timeframes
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

    def _fees_used_up(self, trader: Trader, mids: Mids) -> bool:
        policy, books = trader.strategy.risk, trader.books
        if not policy.max_monthly_fees_pct:
            return False
        return not fees_left(
            policy, books.equity(mids) or ZERO, books.monthly_fees(self.clock.time)
        )

    def _signal(self, pair: Pair, signal: Signal) -> tuple[float | None, float]:
        """Return a signal's value now, and when the next candle closes at which it changes."""
        if (flips := self._flips.get((pair, signal))) is None:
            series = self.portfolio.market.candles.series[pair, signal.timeframe]
            places = _changes(column := series.column(signal.formula))
            flips = _Flips([series.times[at] for at in places], [column[at] for at in places])
            self._flips[pair, signal] = flips
        opens, values = flips
        position = bisect_right(opens, self.clock.time - signal.timeframe)
        until = opens[position] + signal.timeframe if position < len(opens) else inf
        return values[position - 1] if position else None, until

    def _same_sizes(
        self, sleeve: _Sleeve, buys: Sequence[DiaryRow], has_position: bool, lows: Mids, highs: Mids
    ) -> bool:
        """Say whether no price in a range crosses a venue's minimum, the fee budget, or a skim."""
        trader, name, listings = sleeve.trader, sleeve.name, self.portfolio.market.listings
        strategy, books, book = trader.strategy, trader.books, trader.books[name]
        budget = strategy.risk.max_monthly_fees_pct
        if budget and self._fees_used_up(trader, lows) != self._fees_used_up(trader, highs):
            return False
        volumes = [(pair, holding.volume) for pair, holding in book.holdings.items()]
        for pair, volume in [*volumes, *books.volumes.items()] if buys else volumes:
            listing = listings[pair]
            if listing.accepts(volume, lows[pair]) != listing.accepts(volume, highs[pair]):
                return False
        spends = [(row.pair, row.asked) for row in buys if row.pair and row.asked]
        if not has_position:
            spends += [(pair, book.cash) for pair in lows]
        for pair, funds in spends:
            if not _affords_alike(funds, sleeve.fee, listings[pair], lows[pair], highs[pair]):
                return False
        vault = strategy.vault if strategy.skim else None
        return not (vault and skim_entry(books, name, vault, strategy.skim, highs, 0))

    def _next_exit(self, due: float) -> float:
        """Return the next close at which exits must be looked at, and at the latest `due`."""
        now, grid, prices = self.clock.time, self.grid, self._prices
        candles = min(_SEARCH, int(min(due, self._irregular.next_start(now)) - now) // grid)
        # Prices or equity, each with the value from which it moves a stop or a breaker's peak.
        trails: list[tuple[Floats, float]] = []
        for trader, levels in self._levels.items() if candles > 1 else ():
            policy, books = trader.strategy.risk, trader.books
            for pair, stop, target, trails_from in levels:
                closes, lows = prices.after(pair, now, candles)
                if stop:
                    candles = _first(lows <= float(stop) * (1 + _SLACK))
                if target:
                    candles = min(candles, _first(closes >= float(target) * (1 - _SLACK)))
                if trails_from and policy.trailing_stop:
                    trails.append((closes, float(trails_from)))
                    fall = float(policy.trailing_stop.distance)
                    candles = min(candles, _first_fall(closes, lows, 0, fall))
            breaker = policy.max_drawdown_pct and self.portfolio.state.of(trader.id).get(BREAKER)
            if breaker and not breaker.tripped and (volumes := books.volumes):
                equity = np.full(candles, float(books.cash))
                for pair, volume in volumes.items():
                    equity += float(volume) * prices.after(pair, now, candles)[0]
                trails.append((equity, peak := breaker.peak * float(books.units)))
                candles = _first_fall(
                    equity, equity, peak, float(policy.max_drawdown_pct or 0) / 100
                )
        return now + self._first_high(trails, candles) * grid

    def _first_high(self, trails: Sequence[tuple[Floats, float]], candles: int) -> int:
        """Count the candles until a high that must be seen, among some in which nothing sells."""
        first = candles
        for values, least in trails if candles > 1 else ():
            # If every close is watched, the highest leaves the same level as all of them would.
            seen = values[: candles - 1]
            highs = seen >= least * (1 - _SLACK)
            if highs[position := int((seen if self._watches_every_close else highs).argmax())]:
                first = min(first, position + 1)
        return first


class _Prices:
    """The candles that follow a moment. There must be no gap among those that are asked for."""

    def __init__(self, tables: Mapping[Pair, Table]) -> None:
        self._times = {pair: (table.times + table.interval).data for pair, table in tables.items()}
        self._closes = {pair: table.values[3] for pair, table in tables.items()}
        # Some files have closes just under the low.
        self._lows = {pair: table.values[2:4].min(axis=0) for pair, table in tables.items()}
        self.extremes = _extremes(self._closes)

    def after(self, pair: Pair, now: float, candles: int) -> tuple[Floats, Floats]:
        """Return the closes and the lows of some candles."""
        first = bisect_right(self._times[pair], now)
        return self._closes[pair][first : first + candles], self._lows[pair][
            first : first + candles
        ]

    def range(self, now: float, candles: int) -> tuple[Mids, Mids]:
        """Return each pair's lowest and highest close, with the present one."""
        return _extremes({pair: self.after(pair, now - 1, candles + 1)[0] for pair in self._closes})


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


def _is_trade(row: DiaryRow) -> bool:
    return row.outcome is Outcome.TRADED


def _unquoted(table: Table, end: int) -> Iterator[tuple[int, int]]:
    """Yield the first and the last moment of each period in which a pair has no quote."""
    for opened, missing in table.gaps():
        yield opened + table.interval, opened + missing * table.interval
    if table.end < end:
        yield table.end, end


def _changes(column: Column) -> list[int]:
    """Return the place of a column's first value, and of each that differs from the one before."""
    if not (known := column[(first := warm_up(column)) :]):
        return []
    # A condition converts five times as fast through bytes.
    is_condition = isinstance(known[0], bool)
    values = (
        np.frombuffer(bytes(cast("list[bool]", known)), bool) if is_condition else np.array(known)
    )
    return [first, *(np.flatnonzero(values[1:] != values[:-1]) + first + 1).tolist()]


def _extremes(closes: Mapping[Pair, Floats]) -> tuple[Mids, Mids]:
    lows = {pair: exact(float(prices.min())) for pair, prices in closes.items()}
    return lows, {pair: exact(float(prices.max())) for pair, prices in closes.items()}


def _first(reached: np.ndarray) -> int:
    """Count the candles up to the first that is marked, or all of them."""
    position = int(reached.argmax())
    return position + 1 if reached[position] else len(reached)


def _first_fall(highs: Floats, lows: Floats, peak: float, fall: float) -> int:
    """Count the candles up to the first whose low is a share under the highest so far."""
    peaks = np.maximum(np.maximum.accumulate(highs), peak)
    return _first(lows <= peaks * (1 - fall + _SLACK))


def _affords_alike(
    funds: Decimal, fee: Decimal, listing: Listing, low: Decimal, high: Decimal
) -> bool:
    """Say whether funds pay for an order at every price in a range, or at none."""
    # This close to the least cost, rounding to a lot decides anew at each price.
    if ZERO <= funds / (ONE + fee) - listing.min_cost < high * listing.lot:
        return False
    return _affords(funds, fee, listing, low) == _affords(funds, fee, listing, high)


def _affords(funds: Decimal, fee: Decimal, listing: Listing, price: Decimal) -> bool:
    return listing.accepts(buyable_volume(funds, price, fee, listing), price)
