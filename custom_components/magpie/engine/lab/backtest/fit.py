"""Whether candles of some size, over some period, can test a strategy."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from ...core.cadence import Cadence, Timetable
from ...core.records import Note
from ...core.time import DAY, format_duration
from ...deciders.briefing import TIMEFRAMES
from ...market.feeds.catalog import feed_named
from ...trading.portfolio import WATCH_EVERY
from ...trading.state.order_books import BookReader
from ...trading.state.trader import Entrant

# The longest average in a prompt, in candles.
PROMPT_DEPTH = 200
# A feed counts as there if it has a current reading for this share of the period.
FEED_COVERAGE = 0.9


def timeframes_of(entrant: Entrant) -> set[int]:
    """Return the candle sizes that a trader's decider and its risk rules read."""
    strategy = entrant.strategy
    return {*strategy.build_decider(entrant.models).timeframes, *strategy.risk.timeframes}


def too_coarse(entrant: Entrant, interval: int) -> str | None:
    """Return the candle size that a trader needs, if it cannot run on this one.

    A prompt can go without one of its usual trends. Whatever a rule reads must be there.
    """
    strategy, read = entrant.strategy, timeframes_of(entrant)
    lacking = {size for size in read if size % interval}
    if strategy.needs_model and lacking != read:
        lacking -= TIMEFRAMES.keys() - {
            *strategy.risk.timeframes,
            strategy.options.get("timeframe"),
        }
    steps = (sleeve.cadence.every for sleeve in strategy.sleeves if sleeve.cadence)
    lacking |= {step for step in steps if isinstance(step, int) and step < interval}
    return format_duration(min(lacking)) if lacking else None


def shortcomings(entrant: Entrant, interval: int, history: int) -> Iterator[str]:
    """Say how a run differs from live trading. `history` is the seconds of data before it."""
    name, size, read = entrant.name, format_duration(interval), timeframes_of(entrant)
    for lacking in sorted(timeframe for timeframe in read if timeframe % interval):
        yield f"{name} goes without its {format_duration(lacking)} candles: the data is in {size}."
    if entrant.strategy.needs_model and history < PROMPT_DEPTH * max(read, default=0):
        yield f"{name} has only {history / DAY:.1f} days of history for its long averages."
    if isinstance(entrant.strategy.build_decider(entrant.models), BookReader):
        yield f"{name} goes without the order book: candles hold none."
    risk = entrant.strategy.risk
    if interval > WATCH_EVERY and (
        risk.take_profit or risk.partial_take_profit or risk.trailing_stop
    ):
        live = format_duration(WATCH_EVERY)
        yield f"{name} takes profits and trails only at {size} closes. Live, it looks every {live}."


def is_recorded(feed: str, notes: Sequence[Note], start: int, end: int) -> bool:
    """Say whether a feed's stored readings cover a period."""
    life, covered, reached = feed_named(feed).life, 0, start
    for time in sorted(note.time for note in notes if note.subject == feed):
        until = min(time + life, end)
        covered += max(0, until - max(time, reached))
        reached = max(reached, until)
    return covered >= FEED_COVERAGE * (end - start)


def is_between_candles(cadence: Cadence, zone: tzinfo, interval: int, start: int) -> bool:
    """Say whether slots fall inside candles. It looks at both summer and winter time."""
    timetable = Timetable(cadence, zone)
    firsts = [timetable.after(start + days * DAY) for days in (0, 120, 240)]
    return any(slot % interval for first in firsts for slot in (first, timetable.after(first)))
