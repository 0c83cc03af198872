"""Writes a run's report: one HTML file with no script, which fetches nothing."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import batched
from math import ceil, floor, log10
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
import numpy as np

from ...model.json import Json
from ...model.ledger import EntryKind
from ...model.market import Pair
from ...model.time import DAY, HOUR, iso
from ..table import Floats, Times
from .grid import label_of
from .mask import NoMask
from .plan import BacktestPlan
from .results import Result

COLUMNS = 400
MAX_MARKS = 400
MAX_PRICE_CHARTS = 12
_MAX_TIME_LABELS = 6
_TIME_STEPS = (300, 900, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 240)


class Tick(NamedTuple):
    """A label on an axis."""

    at: float
    label: str


class Chart:
    """Lines over one period, on one scale."""

    # The width and the height of the lines' own coordinates, which are whole numbers.
    units = 5_000

    def __init__(
        self, times: Times, lines: Sequence[Floats], label: Callable[[float], str]
    ) -> None:
        self._start, self._span = int(times[0]), max(1, int(times[-1] - times[0]))
        low, high = min(line.min() for line in lines), max(line.max() for line in lines)
        step = _round_step(float(high - low) / 5 or abs(float(high)) / 100 or 0.01)
        first, last = floor(low / step), max(ceil(high / step), floor(low / step) + 1)
        self._top: float = last * step
        self._height: float = (last - first) * step
        self.levels = [Tick(self.y(n * step), label(n * step)) for n in range(first, last + 1)]
        self.dates = [Tick(self.x(at), text) for at, text in _dates(self._start, self._span)]
        self.paths = [self._path(times, line) for line in lines]
        self.marks: list[tuple[float, float, str, str]] = []

    def x(self, time: float) -> float:
        """Return how far from the left a moment is."""
        return round(100 * (time - self._start) / self._span, 2)

    def y(self, value: float) -> float:
        """Return how far from the top a value is."""
        return round(100 * (self._top - value) / self._height, 2)

    def _path(self, times: Times, line: Floats) -> str:
        """Keep the highest and lowest point of each column, so that thinning hides no spike."""
        size = ceil(len(line) / COLUMNS)
        columns = np.pad(line, (0, -len(line) % size), "edge").reshape(-1, size)
        starts = np.arange(0, len(line), size)
        extremes = starts + columns.argmin(axis=1), starts + columns.argmax(axis=1)
        shown = np.unique(np.concatenate([*extremes, [0, len(line) - 1]]))
        across = (times[shown] - self._start) / self._span
        down = (self._top - line[shown]) / self._height
        points = (self.units * np.column_stack([across, down])).round().astype(np.int64)
        return " ".join(map(str, points.ravel().tolist()))


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _dates(start: int, span: int) -> list[tuple[int, str]]:
    if step := next((step for step in _TIME_STEPS if span / step <= _MAX_TIME_LABELS), None):
        form = "%d %b" if step >= DAY else "%d %b %H:%M"
        moments = range(start + -start % min(step, DAY), start + span + 1, step)
        return [(moment, f"{datetime.fromtimestamp(moment, UTC):{form}}") for moment in moments]
    months = next(n for n in _MONTH_STEPS if span / (n * 31 * DAY) <= _MAX_TIME_LABELS)
    first, last = (datetime.fromtimestamp(moment, UTC) for moment in (start, start + span))
    numbers = range(first.year * 12, last.year * 12 + 12)
    days = (datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in numbers if n % months == 0)
    form = "%Y" if months >= 12 else "%b %Y"
    return [(int(day.timestamp()), f"{day:{form}}") for day in days if first <= day <= last]


def write_report(
    path: Path, summary: Json, results: Sequence[Result], plan: BacktestPlan, mask: NoMask
) -> None:
    """Write the report. The brain is the first result, and the hodler the last."""
    times, grid = results[0].curve.times, plan.job.grid
    page = _TEMPLATE.render(
        run=summary,
        returns=Chart(times, [result.curve.returns for result in results], _signed),
        drawdowns=Chart(times, [-result.curve.drawdowns for result in results], _signed),
        prices=_price_charts(results[0], plan, mask),
        held_out=grid.edges(plan.start, plan.end, plan.interval)[:1] if grid else (),
    )
    path.write_text(page, encoding="utf-8")


def _grid_rows(run: Json, part: str) -> list[tuple[str, list[tuple[int, Json, float]]]]:
    """Lay a sweep's variants out with the last name across, each with its shade from -1 to 1."""
    variants, (*names, last) = run["variants"], run["sweep"]["axes"]
    largest = max(abs(variant[part]["return_pct"]) for variant in variants) or 1
    cells = [(n, each, each[part]["return_pct"] / largest) for n, each in enumerate(variants)]
    return [
        (label_of({name: row[0][1]["params"][name] for name in names}), list(row))
        for row in batched(cells, len(run["sweep"]["axes"][last]), strict=True)
    ]


def _price_charts(
    brain: Result, plan: BacktestPlan, mask: NoMask
) -> Iterator[tuple[Pair, Chart, int]]:
    """Yield each pair's chart, with the brain's latest trades on it, and how many there were."""
    times = brain.curve.times
    trades = [entry for entry in brain.entries if entry.kind in (EntryKind.BUY, EntryKind.SELL)]
    for alias in list(mask.recordings)[:MAX_PRICE_CHARTS]:
        pair = mask.real_pair(alias)
        closes = plan.recordings[pair].table.closes_at(times)
        chart = Chart(times, [closes], lambda price: f"{price:,.8g}")
        own = [entry for entry in trades if entry.postings[0].pair == alias]
        for entry in own[-MAX_MARKS:]:
            posting = entry.postings[0]
            price = mask.real_price(alias, abs((posting.cash + entry.fee) / posting.volume))
            words = f"{entry.kind} at {price:,.6g}, {_minute(iso(entry.time))}"
            chart.marks.append((chart.x(entry.time), chart.y(price), entry.kind, words))
        yield pair, chart, len(own)


def _signed(fraction: float) -> str:
    return f"{100 * fraction:+,.6g}%" if fraction else "0%"


def _number(value: str | float | None, form: str = ",.2f", unit: str = "") -> str:
    return "\N{EN DASH}" if value is None else f"{Decimal(value):{form}}{unit}"


def _minute(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _compile_template() -> Template:
    folder = FileSystemLoader(Path(__file__).parent)
    # It is rendered once a run, so optimizing it takes longer than it saves.
    environment = Environment(
        loader=folder, autoescape=True, undefined=StrictUndefined, optimized=False
    )
    environment.filters.update(number=_number, minute=_minute, grid_rows=_grid_rows, label=label_of)
    return environment.get_template("report.html")


# A broken template is then found before a run has paid for any answer.
_TEMPLATE = _compile_template()
