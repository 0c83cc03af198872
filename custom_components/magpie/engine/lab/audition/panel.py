"""The coins and days of an audition, and the masked market that a model is shown."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from decimal import Decimal
import json
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ...analytics.edge import PANEL_SIZE, SMALLEST_PANEL, day_score
from ...data.candles import DEPTH
from ...data.ranking import most_traded
from ...model.candles import Candle, Series
from ...model.errors import RefusalError
from ...model.market import Fees, Listing, Pair, Quote, Snapshot
from ...model.money import ONE, ZERO, exact
from ...model.ports import Prices
from ...model.time import DAY
from ...strategies.ranking import shuffled

# The candles that every coin must have before a day that is asked.
WARM_UP = 90
MOST_QUESTIONS = 400
# Fewer could hardly decide anything.
FEWEST_DAYS = 20
# How far down the most traded coins a panel is looked for.
_MOST_FETCHED = 2 * PANEL_SIZE
_SEED = "audition"
# Every masked market has this time, these prices and these rules.
_MASKED_TIME = 10_000 * DAY
_MASKED_PRICE = 100
_MASKED_QUOTE = Quote(*[Decimal(_MASKED_PRICE)] * 3)
_MASKED_LISTING = Listing(Decimal("1e-8"), Decimal("1e-8"), ZERO, ONE)

type DailyCandles = Mapping[Pair, Sequence[Candle]]


class MaskedDay(NamedTuple):
    """A day's market under false names, and the real pair behind each."""

    snapshot: Snapshot
    real: Mapping[Pair, Pair]


class Panel:
    """Some coins' daily candles. A day is named by the time at which its candle closed.

    `days` are those that can be asked, in a seeded order.
    """

    def __init__(self, candles: DailyCandles, fees: Fees) -> None:
        """Raise RefusalError if there are too few coins or days."""
        if len(candles) < SMALLEST_PANEL:
            found, needed = str(len(candles)), str(SMALLEST_PANEL)
            raise RefusalError("audition_few_coins", found=found, needed=needed)
        # All keep the same days, since a gap or a short history would tell one coin from the rest.
        shared = set.intersection(*({row.time for row in rows} for rows in candles.values()))
        self.fees = fees
        self.pairs = sorted(candles)
        self._series = {
            pair: Series.of(DAY, (row for row in candles[pair] if row.time in shared))
            for pair in self.pairs
        }
        self._positions = {time + DAY: position for position, time in enumerate(sorted(shared))}
        days = [day for day, at in self._positions.items() if at >= WARM_UP and day in shared]
        if len(days) < FEWEST_DAYS:
            raise RefusalError(
                "audition_few_days",
                found=str(len(days)),
                needed=str(FEWEST_DAYS),
                earlier=str(WARM_UP),
            )
        self.days = shuffled(days, _SEED)

    def score(self, day: int, ranked: Sequence[Pair]) -> float:
        """Score a ranking of the real pairs by their returns over the next 24 hours."""
        at = self._positions[day]
        closes = (self._series[pair].closes for pair in ranked)
        return day_score([each[at + 1] / each[at] - 1 for each in closes])

    def unmasked(self, day: int) -> Snapshot:
        """Return the market at a day's close, for a rule, which remembers nothing."""
        at = self._positions[day]
        quotes = {pair: Quote(*[exact(s.closes[at])] * 3) for pair, s in self._series.items()}
        series = {(pair, DAY): each for pair, each in self._series.items()}
        return Snapshot(day, self.fees, {}, quotes, series, {})

    def masked(self, day: int) -> MaskedDay:
        """Return the market at a day's close, with only the shape of each coin's past left in it.

        Nothing later is copied, and no name, time, price level or size of trade. So a prompt cannot
        give them away, whatever it shows of the snapshot.
        """
        order = shuffled(self.pairs, f"{_SEED} {day}")
        real = {f"COIN{number}/USD": pair for number, pair in enumerate(order, 1)}
        stop = self._positions[day] + 1
        past = slice(max(0, stop - DEPTH), stop)
        times = [time - day + _MASKED_TIME for time in self._series[order[0]].times[past]]
        series = {(name, DAY): _rebased(self._series[real[name]], past, times) for name in real}
        listings, quotes = dict.fromkeys(real, _MASKED_LISTING), dict.fromkeys(real, _MASKED_QUOTE)
        return MaskedDay(Snapshot(_MASKED_TIME, self.fees, listings, quotes, series, {}), real)


def _rebased(series: Series, past: slice, times: Sequence[int]) -> Series:
    """Return some candles with the last close, and the mean volume, at 100."""
    last, volumes = series.closes[past.stop - 1], series.volumes[past]
    columns = [
        *((each[past], last) for each in (series.opens, series.highs, series.lows, series.closes)),
        (volumes, fmean(volumes) or 1),
    ]
    scaled = ([value / unit * _MASKED_PRICE for value in column] for column, unit in columns)
    return Series(DAY, [times, *scaled])


async def fetch_panel(
    venues: Sequence[Prices], now: int, give_way: Callable[[], Awaitable[None]]
) -> DailyCandles:
    """Return the candles of the most traded coins, from the first of `venues` that has enough.

    A coin that is too new to fill an audition is passed over, unless the smallest panel needs it.
    Raises VenueError.
    """
    best: DailyCandles = {}
    for prices in venues:
        found: dict[Pair, Sequence[Candle]] = {}
        young: dict[Pair, Sequence[Candle]] = {}
        for pair in (await most_traded(prices))[:_MOST_FETCHED]:
            await give_way()
            candles = await prices.candles(pair, DAY, now - now % DAY - DEPTH * DAY)
            (found if len(candles) > WARM_UP + MOST_QUESTIONS else young)[pair] = candles
            if len(found) == PANEL_SIZE:
                return found
        oldest = sorted(young.items(), key=lambda each: -len(each[1]))
        found.update(oldest[: max(0, SMALLEST_PANEL - len(found))])
        best = max(best, found, key=lambda each: (len(each), sum(map(len, each.values()))))
    return best


def save_candles(path: Path, day: int, candles: DailyCandles) -> None:
    """Keep the candles that were fetched on a day. It blocks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A line for each coin, since the interpreter is held while one is written or read.
    lines = [str(day), *map(json.dumps, candles.items())]
    (partial := path.with_suffix(".partial")).write_text("\n".join(lines))
    partial.replace(path)


def load_candles(path: Path, day: int) -> DailyCandles | None:
    """Return the candles that were kept on a day, or None. It blocks."""
    try:
        saved, *coins = map(json.loads, path.read_text().splitlines())
    except FileNotFoundError, ValueError:
        return None
    return {pair: list(map(Candle._make, rows)) for pair, rows in coins} if saved == day else None
