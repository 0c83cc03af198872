"""What came of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.json import Json, amount, percent
from ...core.ledger import Entry
from ...core.market import Pair
from ...core.money import ZERO, exact, round_down
from ...core.outcomes import Cause, Outcome
from ...trading.state.trader import Trader
from ..table import Table, Times
from .metrics import Course, trade_figures
from .shelf import could_decide
from .signals import Signals

CURVE_POINTS = 240


class Result(NamedTuple):
    """One trader's figures, and what they were made from."""

    figures: Json
    course: Course
    entries: Sequence[Entry]


def result_of(
    trader: Trader,
    ledger: Sequence[Entry],
    signals: Signals,
    times: Times,
    tables: Mapping[Pair, Table],
) -> Result:
    """Judge a trader at the last of `times`. What it still holds counts at the last close."""
    books, entries = trader.books, [entry for entry in ledger if entry.trader == trader.id]
    course = Course.of(entries, times, tables)
    closes = {pair: exact(table.closes_at(times[-1:]).item()) for pair, table in tables.items()}
    equity = books.equity(closes) or ZERO
    outcomes, causes = Counter(dict.fromkeys(Outcome, 0)), Counter[Cause]()
    for (owner, outcome, cause), count in signals.endings.items():
        if owner == trader.id and outcome:
            outcomes[outcome] += count
            causes.update({cause: count} if cause else {})
    figures = {
        "name": trader.entrant.name,
        "role": trader.entrant.role,
        "model": trader.decider.label,
        "final_equity": amount(round_down(equity)),
        "return_pct": percent(float(books.growth(equity)) - 1),
        **course.figures(),
        **trade_figures(entries),
        "fees": amount(books.fees),
        "buys": books.buys,
        "sells": books.sells,
        "outcomes": {str(outcome): count for outcome, count in outcomes.items()},
        "causes": {str(cause): count for cause, count in causes.most_common()},
    }
    if not could_decide(figures):
        figures |= dict.fromkeys(("return_pct", "sharpe", "max_drawdown_pct"))
    return Result(figures, course, entries)


def thinned(length: int, points: int) -> Times:
    """Return up to `points` evenly spread positions, with the first and the last."""
    return np.linspace(0, length - 1, min(length, points)).round().astype(np.int64)


def curves(results: Sequence[Result]) -> Json:
    """Return every trader's curve, thinned to what a card can show."""
    times = results[0].course.times
    shown = thinned(len(times), CURVE_POINTS)
    return {
        "times": times[shown].tolist(),
        "return_pct": [(100 * each.course.returns[shown]).round(3).tolist() for each in results],
    }


def hindrances(results: Sequence[Result]) -> Iterator[str]:
    """Say who could not act, since a flat curve looks the same as one that chose to wait."""
    for figures, *_ in results:
        name, outcomes = figures["name"], figures["outcomes"]
        if waited := figures["causes"].get(Cause.WARMING_UP):
            if waited == sum(outcomes.values()):
                yield f"The data is too short for {name}: it was still warming up at the end."
            else:
                yield f"{name} was warming up for {waited:,} slots. It had no earlier candles."
        for outcome in (Outcome.FAILED, Outcome.MISSED):
            if count := outcomes[outcome]:
                yield f"{name} has {count:,} {outcome} in its signals, where it could not act."
