"""Writes a report as Markdown, in which every word from a user or a model stays text."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from ...model.json import Json
from ...model.outcomes import Outcome
from ...model.text import markdown_line
from ...model.time import HOUR, MINUTE, format_duration

_DURATIONS = ("every", "horizon", "timeframe", "atr_timeframe")

type Cells = Iterable[object]


def markdown(report: Json) -> str:
    """Return the document."""
    traders, experiment = report["traders"], report["experiment"]
    title = f"Experiment {experiment['id']}: {experiment['name']}" if experiment else "Report"
    about = (
        f"{report['name']}, on {report['venue'].replace('_', ' ').capitalize()}, "
        f"from {report['start']} until {report['end']}. Amounts are in {report['currency']}."
    )
    sections = (
        f"# {_text(title)}",
        _text(about),
        *(_plan(experiment) if experiment else ()),
        _results(traders),
        _table("Outcomes", ("Trader", *Outcome), _each(traders, "outcomes")),
        _grades(traders),
        _reviews(traders),
        *_failures(traders),
        _costs(traders),
        *(_settings(experiment) if experiment else ()),
    )
    return "\n\n".join(filter(None, sections)) + "\n"


def _text(value: object) -> str:
    return "unknown" if value is None else markdown_line(str(value))


def _table(title: str, head: Sequence[str], rows: Iterable[Cells], note: str = "") -> str:
    lines = [f"| {' | '.join(map(_text, cells))} |" for cells in rows]
    table = "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines])
    return "\n\n".join(filter(None, (f"## {title}", table if lines else "None.", note)))


def _each(traders: Sequence[Json], key: str) -> list[Cells]:
    return [(trader["name"], *trader[key].values()) for trader in traders]


def _percent(value: float | None, sign: str = "") -> str | None:
    return None if value is None else f"{value:{sign}z.2f}%"


def _plan(experiment: Json) -> Iterable[str]:
    yield f"## Hypothesis\n\n{_text(experiment['hypothesis'])}"
    for title, key in (("Assumptions", "assumptions"), ("Expected failure modes", "failure_modes")):
        if experiment[key]:
            yield "\n".join([f"## {title}\n", *(f"- {_text(item)}" for item in experiment[key])])
    if experiment["conclusion"]:
        yield f"## Conclusion\n\n{_text(experiment['conclusion'])}"
    if experiment["changes"]:
        yield "**The settings changed during this experiment.** The changes are listed below."


def _results(traders: Sequence[Json]) -> str:
    rows = (
        (
            *(trader["name"], trader["role"], _models(trader)),
            _percent(trader["return_pct"], "+"),
            _percent(trader["vs_hodl_pct"], "+") if trader["whole_period"] else "ran for a part",
            *(trader["trades"], f"{Decimal(trader['fees']):.2f}"),
        )
        for trader in traders
    )
    head = "Trader", "Role", "Model", "Return", "Against the hodler", "Trades", "Fees"
    note = "Returns are time-weighted and after fees. Over a short period they are mostly luck."
    return _table("Results against the controls", head, rows, note)


def _models(trader: Json) -> str:
    """Name the models that really decided, and how often, unless it was only its own."""
    counts = trader["decided_by"]
    if counts.keys() <= {trader["model"]}:
        return str(trader["model"])
    return ", ".join(f"{model} ({count})" for model, count in counts.items())


def _grades(traders: Sequence[Json]) -> str:
    rows = (
        (trader["name"], grades["count"], grades["hits"], _percent(grades["base_rate_pct"]))
        for trader in traders
        if (grades := trader["grades"])["count"]
    )
    note = "A buy or a sell is graded once its sleeve's horizon has passed."
    return _table("Grades", ("Trader", "Calls", "Right", "Right by chance"), rows, note)


def _reviews(traders: Sequence[Json]) -> str:
    rows = [(trader["name"], *each.values()) for trader in traders for each in trader["reviews"]]
    head = "Trader", "Action", "Reviewed", "Right"
    return _table("Two minutes later", head, rows) if rows else ""


def _failures(traders: Sequence[Json]) -> Iterable[str]:
    causes = ((trader["name"], *each.values()) for trader in traders for each in trader["causes"])
    yield _table("Causes", ("Trader", "Outcome", "Cause", "Count"), causes)
    rows = (
        (
            trader["name"],
            ", ".join(f"{n} {cause}" for cause, n in trader["failed_calls"].items()) or "none",
            *(trader["retries"], trader["recovered"]),
        )
        for trader in traders
        if trader["failed_calls"] or trader["retries"]
    )
    head = "Trader", "Failed model calls", "Slots tried again", "Of those, answered"
    yield _table("Failures and retries", head, rows)


def _costs(traders: Sequence[Json]) -> str:
    rows = (
        (trader["name"], cost["calls"], cost["usd"], cost["unknown_calls"])
        for trader in traders
        if (cost := trader["ai_cost"])["calls"]
    )
    return _table("AI cost", ("Trader", "Calls", "USD", "Calls of unknown cost"), rows)


def _settings(experiment: Json) -> Iterable[str]:
    changes = (
        (each["time"], key := each["setting"], _set(key, each["before"]), _set(key, each["after"]))
        for each in experiment["changes"]
    )
    yield _table("Changes of settings", ("Time", "Setting", "Before", "After"), changes)
    settings = ((key, _set(key, value)) for key, value in experiment["settings"].items())
    yield _table("Settings at the start", ("Setting", "Value"), settings)


def _set(key: str, value: str | None) -> str:
    """Write a setting as a strategy file would. Times are stored in seconds."""
    name = key.rpartition(".")[2]
    if value and value.isdecimal():
        if name in _DURATIONS:
            return format_duration(int(value))
        if name == "at":
            return f"{int(value) // HOUR:02}:{int(value) % HOUR // MINUTE:02}"
    return value or "not set"
