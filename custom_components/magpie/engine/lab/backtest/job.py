"""What a user asks of a backtest, and which candles can answer it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal

from ...accounting.trader import TraderConfig
from ...adapters.kraken import CANDLE_SIZES
from ...data.candles import DEPTH, served_size
from ...data.feeds.catalog import feed_named
from ...model.decisions import Decider
from ...model.errors import RefusalError
from ...model.market import Fees, Pair, currency_of
from ...model.records import Note
from ...model.time import DAY, Cadence, Timetable, format_duration
from ...strategies.briefing import TIMEFRAMES
from ...strategies.catalog import build_decider, needs_model
from ...trading.loop import WATCH_EVERY
from ..caps import Cap
from .grid import Grid

MAX_PAIRS = 50
MAX_STAKE = 1_000_000_000
# No coin has a candle from before.
FIRST_DAY = date(2009, 1, 1)


@dataclass(frozen=True, slots=True)
class Job:
    """The brain is the first trader. A period left open is as long as the data.

    With `warm_up`, indicators start from the candles before it.
    `feed_notes` are the readings that a live portfolio stored, and those from files.
    `spare` is what the month's budget can give, in USD.
    With a `grid`, the brain's variants are swept.
    """

    configs: Sequence[TraderConfig]
    stake: Decimal
    fees: Fees
    zone: tzinfo = UTC
    start: int | None = None
    end: int | None = None
    warm_up: bool = True
    mask: bool = True
    cap: Cap = Cap()  # noqa: RUF009 - it is a tuple
    feed_notes: Sequence[Note] = ()
    spare: Decimal | None = None
    grid: Grid | None = None

    @property
    def readers(self) -> Sequence[TraderConfig]:
        """The traders, with a sweep's variants for the brain: one for each need of candles."""
        if not self.grid:
            return self.configs
        brain, *arms = self.configs
        variants = (replace(brain, strategy=variant.strategy) for variant in self.grid.variants)
        needs = {
            (frozenset(timeframes_of(each)), each.strategy.sleeves, each.strategy.pairs): each
            for each in variants
        }
        return [*needs.values(), *arms]

    @property
    def asks_a_model(self) -> bool:
        """Whether any trader does."""
        return any(needs_model(config.strategy) for config in self.configs)

    @property
    def masked(self) -> bool:
        """Whether there is a model to hide anything from, and the user has not said otherwise."""
        return self.mask and self.asks_a_model

    @property
    def wants_feeds(self) -> bool:
        """Whether stored readings would be used. They would give a masked run away."""
        gated = any(config.strategy.risk.min_news_count for config in self.configs)
        return (self.asks_a_model or gated) and not self.masked

    @property
    def feeds(self) -> Sequence[str]:
        """The feeds that any trader lists."""
        return list(dict.fromkeys(feed for each in self.configs for feed in each.strategy.feeds))

    @property
    def shown_notes(self) -> Sequence[Note]:
        """The readings that the traders may see."""
        return () if self.masked else self.feed_notes

    def has_headlines(self, config: TraderConfig) -> bool:
        """Say whether there is any headline for a trader's `min_news_count` to count."""
        feeds = {feed for feed in config.strategy.feeds if feed_named(feed).headlines}
        return any(note.subject in feeds for note in self.shown_notes)


def period(first: date | None, last: date | None) -> tuple[int | None, int | None]:
    """Return the start of the first day and the end of the last. Like candles, they are in UTC."""
    if first and last and last < first:
        raise RefusalError("backtest_backwards")

    def midnight(day: date) -> int:
        return int(datetime.combine(max(day, FIRST_DAY), time(), UTC).timestamp())

    return midnight(first) if first else None, midnight(last) + DAY if last else None


def common_currency(pairs: Mapping[Pair, object]) -> str:
    """Return the currency that the pairs share."""
    return currency_of(next(iter(pairs)))


# The longest average in a prompt, in candles.
PROMPT_DEPTH = 200
# A feed counts as there if it has a current reading for this share of the period.
FEED_COVERAGE = 0.9


def timeframes_of(config: TraderConfig) -> set[int]:
    """Return the candle sizes that a trader's decider and its risk rules read."""
    strategy = config.strategy
    return {*build_decider(strategy, config.models).timeframes, *strategy.risk.timeframes}


def too_coarse(config: TraderConfig, interval: int) -> str | None:
    """Return the candle size that a trader needs, if it cannot run on this one.

    A prompt can go without one of its usual trends. Whatever a rule reads must be there.
    """
    strategy, read = config.strategy, timeframes_of(config)
    lacking = {size for size in read if size % interval}
    if needs_model(strategy) and lacking != read:
        lacking -= TIMEFRAMES.keys() - {
            *strategy.risk.timeframes,
            strategy.options.get("timeframe"),
        }
    steps = (sleeve.cadence.every for sleeve in strategy.sleeves if sleeve.cadence)
    lacking |= {step for step in steps if isinstance(step, int) and step < interval}
    return format_duration(min(lacking)) if lacking else None


def shortcomings(config: TraderConfig, interval: int, history: int) -> Iterator[str]:
    """Say how a run differs from live trading. `history` is the seconds of data before it."""
    name, size, read = config.name, format_duration(interval), timeframes_of(config)
    for lacking in sorted(timeframe for timeframe in read if timeframe % interval):
        yield f"{name} goes without its {format_duration(lacking)} candles: the data is in {size}."
    if needs_model(config.strategy) and history < PROMPT_DEPTH * max(read, default=0):
        yield f"{name} has only {history / DAY:.1f} days of history for its long averages."
    decider = build_decider(config.strategy, config.models)
    if decider.reads_order_books:
        yield f"{name} goes without the order book: candles hold none."
    yield from _unsettled(name, decider)
    risk = config.strategy.risk
    if interval > WATCH_EVERY and (
        risk.take_profit or risk.partial_take_profit or risk.trailing_stop
    ):
        live = format_duration(WATCH_EVERY)
        yield f"{name} takes profits and trails only at {size} closes. Live, it looks every {live}."


def _unsettled(name: str, decider: Decider) -> Iterator[str]:
    """Say so if a rule has too few candles live to give the signals that were tested."""
    needed = decider.settled_after
    for timeframe in decider.timeframes:
        served = served_size(CANDLE_SIZES, timeframe)
        # The newest that it serves is unfinished.
        if needed > (at_first := (DEPTH - 1) * served // timeframe):
            yield (
                f"{name} takes {needed:,} candles of {format_duration(timeframe)} to settle, and "
                f"Kraken's history makes {at_first}. Until a portfolio has collected the rest, "
                "it may wait or give other signals than here."
            )


def is_recorded(feed: str, notes: Sequence[Note], start: int, end: int) -> bool:
    """Say whether a feed's stored readings cover a period."""
    life, covered, reached = feed_named(feed).life, 0, start
    for taken in sorted(note.time for note in notes if note.subject == feed):
        until = min(taken + life, end)
        covered += max(0, until - max(taken, reached))
        reached = max(reached, until)
    return covered >= FEED_COVERAGE * (end - start)


def is_between_candles(cadence: Cadence, zone: tzinfo, interval: int, start: int) -> bool:
    """Say whether slots fall inside candles. It looks at both summer and winter time."""
    timetable = Timetable(cadence, zone)
    firsts = [timetable.after(start + days * DAY) for days in (0, 120, 240)]
    return any(slot % interval for first in firsts for slot in (first, timetable.after(first)))
