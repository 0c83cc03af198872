"""Writes a run's report: one HTML file with no script, which fetches nothing."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from ...core.json import Json
from ...core.ledger import EntryKind
from ...core.market import Pair
from ...core.time import iso
from .charts import MAX_MARKS, Chart
from .mask import NoMask
from .plan import Plan
from .results import Result

MAX_PRICE_CHARTS = 12


def write_report(
    path: Path, summary: Json, results: Sequence[Result], plan: Plan, mask: NoMask
) -> None:
    """Write the report. The brain is the first result, and the hodler the last."""
    times = results[0].course.times
    page = _template().render(
        run=summary,
        returns=Chart(times, [result.course.returns for result in results], _signed),
        drawdowns=Chart(times, [-result.course.drawdowns for result in results], _signed),
        prices=_price_charts(results[0], plan, mask),
    )
    path.write_text(page, encoding="utf-8")


@cache
def _template() -> Template:
    folder = FileSystemLoader(Path(__file__).parent)
    # It is rendered once, so optimizing it takes longer than it saves.
    environment = Environment(
        loader=folder, autoescape=True, undefined=StrictUndefined, optimized=False
    )
    environment.filters |= {"number": _number, "minute": _minute}
    return environment.get_template("report.html")


def _price_charts(brain: Result, plan: Plan, mask: NoMask) -> Iterator[tuple[Pair, Chart, int]]:
    """Yield each pair's chart, with the brain's latest trades on it, and how many there were."""
    times = brain.course.times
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
