"""What a model is shown of its own record in a review."""

from collections.abc import Iterable, Sequence

from ..core.json import Json
from ..core.records import Row
from ..core.time import DAY, format_duration, iso
from ..deciders.wording import in_quotes
from ..trading.state.trader import Trader

_VERDICTS = {
    "skill": "Your timing is better than luck would explain.",
    "promising": "Your timing looks better than luck, but that is not settled.",
    "undecided": "Your timing cannot be told from luck yet.",
}


def review_report(trader: Trader, view: Json, card: Json, rows: Sequence[Row]) -> str:
    """Write up a trader from its view, its scorecard and its diary rows, oldest first."""
    mandates = (
        f'{sleeve.name}, graded after {format_duration(sleeve.horizon)}: "{sleeve.mandate}"'
        for sleeve in trader.strategy.sleeves
    )
    standing = (
        f"Return since {view['joined'][:10]}: {_percent(view['return_pct'], '+')}.",
        f"Gap to buying and holding over the same time: {_percent(view['vs_hodl_pct'], '+')}.",
        f"Trades: {view['trades']}. Fees paid: {float(view['fees']):.2f}.",
        _VERDICTS[card["verdict"]],
    )
    sections = (
        _section("YOUR SLEEVES", mandates),
        _section("YOUR STANDING", standing),
        grades_section(card["grades"]),
        trips_section(card["round_trips"]),
        _section("YOUR DIARY, OLDEST FIRST", map(_diary_line, rows)),
    )
    return "\n\n".join(sections)


def grades_section(grades: Json) -> str:
    """Describe a scorecard's grades."""
    lines = [f"{_band(band)}: {_hits(band)}" for band in grades["bands"]]
    if grades["brier"] is not None:
        lines.append(f"Brier score {grades['brier']:.3f}. Always saying 0.5 scores 0.25.")
    lines += (
        f"{call['time'][:16]} {call['sleeve']}: {call['action']} {call['pair']}, "
        f"{'right' if call['right'] else 'wrong'}, the price moved {call['move_pct']:+.1f}%"
        for call in reversed(grades["recent"])
    )
    return _section("YOUR GRADES (each call at its sleeve's horizon, before fees)", lines)


def trips_section(trips: Json) -> str:
    """Describe a scorecard's round trips."""
    lines = []
    if trips["count"]:
        lines = [
            f"{trips['wins']} of {trips['count']} made money.",
            f"Average win: {_percent(trips['average_win_pct'], '+')}.",
            f"Average loss: {_percent(trips['average_loss_pct'], '+')}.",
            f"Held for {trips['average_holding_seconds'] / DAY:.1f} days on average.",
        ]
    return _section("YOUR CLOSED TRADES (after both fees)", lines)


def _section(title: str, lines: Iterable[str]) -> str:
    return "\n".join([title, *(list(lines) or ["None yet."])])


def _percent(value: float | None, sign: str = "") -> str:
    return "unknown" if value is None else f"{value:{sign}.1f}%"


def _band(band: Json) -> str:
    low, high = band["low"], band["high"]
    return "No confidence given" if low is None else f"Confidence {low} to {high}"


def _hits(band: Json) -> str:
    anyway = _percent(band["base_rate_pct"])
    return f"{band['hits']} of {band['count']} right; calls at random times: {anyway}."


def _diary_line(row: Row) -> str:
    words = [f"{iso(row.time)[:16]} {row.sleeve}:"]
    if row.side:
        words.append(f"{row.side} {row.pair} ({row.origin}),")
    words.append(f"{row.outcome} ({row.cause})" if row.cause else f"{row.outcome}")
    if row.fill:
        words.append(f"for {row.fill.cost:.2f} at {row.fill.price:.6g}")
    if row.confidence is not None:
        words.append(f"with confidence {row.confidence:.2f}")
    if row.reason:
        words.append(in_quotes(row.reason))
    return " ".join(words)
