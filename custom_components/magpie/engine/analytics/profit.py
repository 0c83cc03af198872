"""Profit in money, and where it came from: the market, timing, fees and AI.

The market's part is what a passive twin of the trader makes. The twin buys the trader's average
mix once and never trades, and gets the same top-ups, releases and fees. Timing is the rest.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import ROUND_HALF_UP, Decimal
from itertools import count, pairwise
from math import ceil, exp, gcd, inf, log, sumprod
from sqlite3 import Connection
from typing import NamedTuple

from ..accounting.books import FEE_PERIOD, Books
from ..accounting.trader import PROFILE, Role, Trader
from ..accounting.valuation import Valuer
from ..adapters.llm.pricing import Cost
from ..adapters.sqlite.archive import archived_equity
from ..adapters.sqlite.costs import cost_between
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.performance import Sample, fees_and_flows, sample_by, samples_at
from ..adapters.sqlite.reads import books_at, valuation_at
from ..data.market import Market
from ..model.json import Encoder, Moment, percent
from ..model.market import Pair
from ..model.money import CENT, ZERO, exact, round_down
from ..model.records import Standing
from ..model.state import StateStore
from ..model.time import DAY, HOUR, Clock
from ..trading.loop import WATCH_EVERY

# The most valuations from which an average mix is taken.
SAMPLES = 500
# A younger trader's first purchases would make an absurd pace.
SHORTEST_PACE = 7 * DAY

# When a fee was paid, and how much.
type Fee = tuple[int, Decimal]


class Profit(NamedTuple):
    """What a trader has made since it joined, after fees. None is unknown."""

    put_in: Decimal | None
    profit: Decimal | None
    after_ai: Decimal | None


@dataclass(frozen=True, slots=True)
class Parts:
    """Signed amounts in cents. The first three add up to `profit`, and with `ai` to the last."""

    market: Decimal
    timing: Decimal
    fees: Decimal
    ai: Decimal | None
    profit: Decimal
    profit_after_ai: Decimal | None
    # The average share of its equity that each coin had.
    mix_pct: dict[Pair, float]


@dataclass(frozen=True, slots=True)
class FeePace:
    """The fees of the last `days`, and what they come to in a year."""

    days: int
    paid: Decimal
    yearly: Decimal
    yearly_pct: float | None


@dataclass(frozen=True, slots=True)
class Attribution:
    """A trader's profit in a period. It has no `parts` while a holding has no price.

    The part for AI leaves out the `unknown_calls`.
    """

    trader: str
    trader_id: str
    start: Moment
    end: Moment
    parts: Parts | None
    fee_pace: FeePace | None
    unknown_calls: int = 0


ATTRIBUTION = Encoder(Attribution)


class Profits:
    """Knows the profit of every trader there has ever been."""

    def __init__(
        self,
        traders: Sequence[Trader],
        valuer: Valuer,
        market: Market,
        database: Database,
        state: StateStore,
        clock: Clock,
    ) -> None:
        self._traders = {trader.id: trader for trader in traders}
        self._valuer = valuer
        self._market = market
        self._database = database
        self._state = state
        self._clock = clock
        self._retired: dict[str, Sample | None] = {}

    async def start(self) -> None:
        """Look up where the retired traders last stood. Raises JournalError."""
        for key, profile in self._state.every(PROFILE).items():
            if profile.retired:
                span = profile.joined, profile.retired.time
                self._retired[key] = await self._database.read(sample_by, key, *span)

    def of(self, trader: Trader, standing: Standing | None, ai: Cost) -> Profit:
        """Return a running trader's profit at a standing, given the cost of all its calls."""
        return self._profit(trader.books.funded, standing.equity if standing else None, ai)

    def of_retired(self, trader: str, ai: Cost) -> Profit:
        """Return a retired trader's profit at its last valuation."""
        last = self._retired.get(trader)
        return self._profit(last.funded, last.equity, ai) if last else Profit(None, None, None)

    def _profit(self, funded: Decimal, equity: Decimal | None, ai: Cost) -> Profit:
        put_in, cost = round_down(funded), ai_cost_in_currency(ai, self._market.dollar_rate)
        if equity is None:
            return Profit(put_in, None, None)
        return Profit(put_in, equity - put_in, None if cost is None else equity - put_in - cost)

    async def attribution(self, trader: str, start: float = 0, end: float = inf) -> Attribution:
        """Split the profit between the last valuations by two moments. Raises JournalError."""
        profile, running = self._state.of(trader)[PROFILE], self._traders.get(trader)
        joined, now, last = profile.joined, self._clock.now(), self._latest(trader)
        pace = _fee_pace(running, now - joined, last, now) if running else None
        # A fill that is booked during the read is not in the equity that was just taken.
        entries = running.books.entries if running else -1
        if past := end < (last.time if last else now):
            last = await self._database.read(sample_by, trader, joined, end)
        if last is None:
            until = min(end, now)
            return Attribution(
                profile.name, trader, min(max(start, joined), until), until, None, pace
            )
        until = last.time if past else inf
        period = await self._database.read(_read, trader, joined, start, last, until, entries)
        ai = ai_cost_in_currency(period.ai, self._market.dollar_rate)
        # The hodler buys when money comes in, and that moment is its owner's choice.
        parts = attribute(period.samples, period.fees, ai, passive=profile.role is Role.HODLER)
        since, unknown = period.samples[0].time, period.ai.unknown_calls
        return Attribution(profile.name, trader, since, last.time, parts, pace, unknown)

    def _latest(self, key: str) -> Sample | None:
        if (trader := self._traders.get(key)) is None:
            return self._retired.get(key)
        mids = self._market.mids
        if (standing := self._valuer.of(trader, mids)) is None:
            return None
        prices = {pair: float(mid) for pair, mid in mids.items()}
        now = int(self._clock.now())
        return Sample(now, standing.equity, standing.funded, standing.weights, prices)


class DailyProfit:
    """The brain's profit since the last local midnight."""

    def __init__(self, brain: Trader, database: Database, clock: Clock, zone: tzinfo) -> None:
        self._brain = brain
        self._database = database
        self._clock = clock
        self._zone = zone
        self._at_midnight: Decimal | None = None
        # Rebuilding them reads the whole ledger.
        self._books_at: dict[float, Books] = {}

    def at(self, equity: Decimal | None) -> Decimal | None:
        """Return today's profit at the brain's present equity, or None if it is unknown."""
        if equity is None or self._at_midnight is None:
            return None
        return equity - round_down(self._brain.books.funded) - self._at_midnight

    async def refresh(self) -> None:
        """Look up the profit at the last midnight. Raises JournalError."""
        local = datetime.fromtimestamp(self._clock.now(), self._zone)
        midnight = local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).timestamp()
        # The hour's valuation is taken by its first watch.
        valuation = await self._database.read(valuation_at, midnight + WATCH_EVERY)
        standings = valuation.standings if valuation and valuation.time > midnight - HOUR else {}
        if standing := standings.get(self._brain.id):
            self._at_midnight = standing.equity - standing.funded
        else:
            self._at_midnight = await self._from_candles(midnight)

    async def _from_candles(self, midnight: float) -> Decimal | None:
        """Value the books of a midnight that an outage covered. None until its candles are in."""
        if (books := self._books_at.get(midnight)) is None:
            books = await self._database.read(books_at, self._brain.id, midnight)
            self._books_at = {midnight: books}
        equity = await self._database.read(archived_equity, books, midnight)
        return None if equity is None else round_down(equity) - round_down(books.funded)


def ai_cost_in_currency(cost: Cost, dollar_rate: Decimal | None) -> Decimal | None:
    """Convert the cost of model calls, or return None if a price or the rate is missing.

    Failed calls of unknown cost are left out, since no price will ever be found for them.
    """
    if cost.usd is None or cost.unknown_calls > cost.unknown_failures:
        return None
    if not cost.usd:
        return ZERO
    return None if dollar_rate is None else round_down(cost.usd * dollar_rate)


def attribute(
    samples: Sequence[Sample], fees: Sequence[Fee], ai: Decimal | None, *, passive: bool = False
) -> Parts:
    """Split the profit from the first sample to the last. A `passive` trader has no timing."""
    profit = samples[-1].profit - samples[0].profit
    net, paid = _cents(profit), _cents(sum((fee for _, fee in fees), ZERO))
    # Each step counts with the holdings at its end, for as long as it lasted.
    lengths = [max(1, after.time - before.time) for before, after in pairwise(samples)]
    shares = [length / total for total in [sum(lengths)] for length in lengths]
    pairs = sorted({pair for sample in samples[1:] for pair in sample.weights})
    weights = {pair: [sample.weights.get(pair, 0) for sample in samples[1:]] for pair in pairs}
    market = net + paid
    if not passive:
        market = _cents(exact(_twin_gain(samples, fees, _twin_index(samples, weights, shares))))
    after_ai = None if ai is None else _cents(profit - ai)
    return Parts(
        market=market,
        timing=net + paid - market,
        fees=ZERO - paid,
        ai=None if after_ai is None else after_ai - net,
        profit=net,
        profit_after_ai=after_ai,
        mix_pct={pair: round(100 * sumprod(weights[pair], shares), 1) for pair in pairs},
    )


def _twin_index(
    samples: Sequence[Sample], weights: dict[Pair, list[float]], shares: Sequence[float]
) -> list[float]:
    """Return what the average mix, bought once and kept, is worth at each sample.

    Mixes are averaged at the period's mean prices, so that the drift of prices does not count as a
    change of mix, and a trader that never trades is its own twin.
    """
    levels = []
    for pair in weights:
        price = next(sample.prices[pair] for sample in samples if pair in sample.prices)
        prices = [price := sample.prices.get(pair, price) for sample in samples]
        mean = exp(sumprod(map(log, prices[1:]), shares))
        levels.append([price / mean for price in prices])
    by_sample = list(zip(*levels, [1.0] * len(samples), strict=True))
    mix = [0.0] * (len(weights) + 1)
    for share, level, *held in zip(shares, by_sample[1:], *weights.values(), strict=True):
        amounts = [weight / at for weight, at in zip((*held, 1 - sum(held)), level, strict=True)]
        scale = share / sum(amounts)
        mix = [so_far + amount * scale for so_far, amount in zip(mix, amounts, strict=True)]
    return [sumprod(mix, level) for level in by_sample]


def _twin_gain(samples: Sequence[Sample], fees: Sequence[Fee], index: Sequence[float]) -> float:
    """Return what prices add to the twin. Cash and fees move at the start of their step."""
    ends = [sample.time for sample in samples[1:-1]]
    paid = [0.0] * (len(ends) + 1)
    for time, fee in fees:
        paid[bisect_left(ends, time)] += float(fee)
    worth, gain = float(samples[0].equity), 0.0
    for step, (before, after) in enumerate(pairwise(samples)):
        if not before.prices:
            worth = float(after.equity)
            # Rebuilt books have a past without valuations, in which no timing can be told.
            if after.time - before.time > HOUR:
                gain = float(after.profit - before.profit) + paid[step]
            continue
        flow = float(after.funded - before.funded)
        put_in, taken = max(flow, 0), max(-flow, 0) + paid[step]
        # It loses the same share, so that it cannot be asked for more than it has.
        had = float(before.equity) + put_in
        worth = (worth + put_in) * (max(0, 1 - taken / had) if had else 0)
        change = worth * (index[step + 1] / index[step] - 1)
        worth, gain = worth + change, gain + change
    return gain


class _Period(NamedTuple):
    samples: list[Sample]
    fees: list[Fee]
    ai: Cost


def _read(
    connection: Connection,
    trader: str,
    joined: int,
    start: float,
    last: Sample,
    until: float,
    entries: int,
) -> _Period:
    """Read a period that ends with `last`. Without a valuation by `start`, it has no past."""
    first = sample_by(connection, trader, joined, min(start, last.time)) if start > joined else None
    since = first.time if first else -1
    first = first or Sample(min(joined, last.time), ZERO, ZERO, {}, {})
    fees, flows = fees_and_flows(connection, trader, since, until, entries)
    # A fixed grid keeps the average steady, and one that fits no day or week sees all their hours.
    least = ceil((last.time - first.time + 1) / HOUR / SAMPLES)
    step = HOUR * next(hours for hours in count(least) if gcd(hours, 24 * 7) == 1)
    grid = range(first.time - first.time % step, last.time, step)
    around = (time + side for time in flows for side in (-HOUR, 1))
    between = samples_at(connection, trader, [first.time, *grid, *around], since, last.time)
    ai = cost_between(connection, trader, since + 1, until + 1)
    return _Period([first, *between, last], fees, ai)


def _fee_pace(trader: Trader, age: float, latest: Sample | None, now: float) -> FeePace:
    days = ceil(min(FEE_PERIOD, max(SHORTEST_PACE, age)) / DAY)
    paid = trader.books.monthly_fees(now)
    yearly = paid * 365 / days
    share = float(yearly / latest.equity) if latest and latest.equity else None
    return FeePace(days, _cents(paid), _cents(yearly), percent(share))


def _cents(amount: Decimal) -> Decimal:
    """Round as the cards do, and never to a negative zero."""
    return amount.quantize(CENT, ROUND_HALF_UP) + ZERO
