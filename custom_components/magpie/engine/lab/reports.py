"""Reports on what each trader did in a period, and how it fared against the controls."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from decimal import Decimal
from sqlite3 import Connection

from mashumaro import field_options, pass_through

from ..accounting.trader import Profile, Role
from ..adapters.llm.pricing import Cost
from ..adapters.sqlite import diary
from ..adapters.sqlite.archive import archived_equity
from ..adapters.sqlite.costs import cost_between
from ..adapters.sqlite.diary import DiaryPeriod
from ..adapters.sqlite.reads import books_at, valuation_at
from ..analytics.diary import cost_view
from ..analytics.grades import Bookmark, Grader, Grades
from ..analytics.scorecard import HitRate
from ..model.json import Encoder, Json, Moment, amount, flattened, percent
from ..model.market import Pair
from ..model.money import ZERO
from ..model.outcomes import SLOT_OUTCOMES
from ..model.time import HOUR, MINUTE, format_duration, iso
from ..strategies.catalog import REFLECTIONS, VERDICTS
from .document import Document, Section
from .experiments import Experiment, Growths

# Six years of the default slots, in about 25 MB with 20 pairs.
_CACHED_MOMENTS = 16_000
# Several queries read each trader's rows, which lie on a page each when there are many traders.
_CACHE_KB = 48_000
_GRADED_ROWS = 2_000
MAX_REFLECTIONS = 24
_DURATIONS = ("every", "horizon", "timeframe", "atr_timeframe")
_CHANGED = "The settings changed during this experiment. The changes are listed below."

type Cells = Iterable[object]


@dataclass(frozen=True, slots=True)
class ReportInputs:
    """What a report needs beside the database, copied so that a thread can read it.

    `horizons` are by trader and sleeve. Growths that are not given come from the valuations.
    """

    period: DiaryPeriod
    now: float
    profiles: Mapping[str, Profile]
    horizons: Mapping[str, Mapping[str, int]]
    pairs: Collection[Pair]
    opening: Growths | None = None
    closing: Growths | None = None


@dataclass(frozen=True, slots=True)
class CauseCount:
    """How often an outcome had a cause."""

    outcome: str
    cause: str
    count: int


@dataclass(frozen=True, slots=True)
class MarkoutCount:
    """How many decisions of one kind were checked soon after, and how many were right."""

    action: str
    count: int
    right: int


@dataclass(frozen=True, slots=True)
class Reflection:
    """What a model wrote when it looked back on its decisions."""

    time: Moment
    text: str


@dataclass(frozen=True, slots=True)
class Conduct:
    """What a trader did. `decided_by` counts by model, and `failed_calls` by cause."""

    trades: int
    fees: Decimal
    outcomes: dict[str, int]
    causes: list[CauseCount]
    decided_by: dict[str, int]
    retries: int
    recovered: int
    failed_calls: dict[str, int]
    ai_cost: Cost = field(metadata=field_options(serialize=cost_view))
    reviews: list[MarkoutCount]
    reflections: list[Reflection]


@dataclass(frozen=True, slots=True)
class TraderReport:
    """One trader's period. Only one that ran for all of it is compared with the hodler."""

    name: str
    role: Role
    model: str
    whole_period: bool
    return_pct: float | None
    vs_hodl_pct: float | None
    conduct: Conduct
    grades: HitRate

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "conduct")


@dataclass(frozen=True, slots=True)
class PeriodReport:
    """A portfolio's report on a period, which may be an experiment's."""

    name: str
    venue: str
    currency: str
    start: Moment
    end: Moment
    experiment: Experiment | None = field(metadata=field_options(serialize=pass_through))
    traders: list[TraderReport]

    def as_json(self) -> Json:
        """Return the response of `magpie.report`."""
        return {**_REPORT.encode(self), "experiment": self.experiment and self.experiment.view()}


_REPORT = Encoder(PeriodReport)


def trader_reports(connection: Connection, inputs: ReportInputs) -> list[TraderReport]:
    """Report on every trader that ran in the period, the brain first. It blocks."""
    connection.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
    # A clock that was ahead has left records of a time that has not come.
    inputs = replace(
        inputs, period=inputs.period._replace(end=min(inputs.period.end, inputs.now + 1))
    )
    start, end, _ = inputs.period
    present = {
        key: profile
        for key, profile in inputs.profiles.items()
        if profile.joined < end and (profile.retired.time if profile.retired else end) >= start
    }
    opening = _valued(connection, start, inputs.now) if inputs.opening is None else inputs.opening
    closing = _valued(connection, end, inputs.now) if inputs.closing is None else inputs.closing
    returns = {key: _return(key, each, start, opening, closing) for key, each in present.items()}
    grader, reports = Grader(connection, inputs.pairs, inputs.now, _CACHED_MOMENTS), []
    for key in sorted(present, key=lambda key: list(Role).index(present[key].role)):
        profile, own, hodler = present[key], returns[key], returns.get(Role.HODLER)
        late = profile.joined > max(start, inputs.profiles[Role.HODLER].joined)
        whole = not late and (profile.retired.time if profile.retired else end) >= end
        gap = own - hodler if whole and own is not None and hodler is not None else None
        reports.append(
            TraderReport(
                name=profile.name,
                role=profile.role,
                model=profile.model,
                whole_period=whole,
                return_pct=percent(own),
                vs_hodl_pct=percent(gap),
                conduct=_conduct(connection, key, inputs.period),
                grades=_grades(connection, key, inputs, grader),
            )
        )
    return reports


def document(report: PeriodReport) -> Document:
    """Put a report into words."""
    traders, experiment = report.traders, report.experiment
    title = f"Experiment {experiment.id}: {experiment.start.name}" if experiment else "Report"
    about = (
        f"{report.name}, on {report.venue.replace('_', ' ').capitalize()}, "
        f"from {iso(report.start)} until {iso(report.end)}. Amounts are in {report.currency}."
    )
    sections = (
        *(_plan(experiment) if experiment else ()),
        _results(traders),
        _outcomes(traders),
        _hit_rates(traders),
        _reviews(traders),
        _reflections(traders),
        *_failures(traders),
        _costs(traders),
        *(_settings(experiment) if experiment else ()),
    )
    warning = _CHANGED if experiment and experiment.changes else ""
    return Document(title, about, warning, list(filter(None, sections)))


def _valued(connection: Connection, moment: float, now: float) -> Growths:
    if (valuation := valuation_at(connection, moment)) is None:
        return {}
    if moment >= now or moment - valuation.time <= 2 * HOUR:
        return {key: held.growth for key, held in valuation.standings.items()}
    # An outage covered the moment, and its earlier part is not the period's.
    growths = {}
    for key in valuation.standings:
        books = books_at(connection, key, moment)
        if (equity := archived_equity(connection, books, moment)) is not None:
            growths[key] = float(books.growth(equity))
    return growths


def _return(
    key: str, profile: Profile, start: float, opening: Growths, closing: Growths
) -> float | None:
    """Return the period's growth. A trader too new to have been valued starts at 1."""
    last = closing.get(key, profile.retired.growth if profile.retired else None)
    first = opening.get(key, 1 if profile.joined > start - HOUR else None)
    return last / first - 1 if last is not None and first else None


def _conduct(connection: Connection, trader: str, period: DiaryPeriod) -> Conduct:
    outcomes: Counter[str] = Counter()
    causes = []
    for outcome, cause, count in diary.endings(connection, trader, period):
        outcomes[outcome] += count
        if cause:
            causes.append(CauseCount(outcome, cause, count))
    fees = diary.fees(connection, trader, period)
    tried, recovered = diary.retries(connection, trader, period)
    return Conduct(
        trades=len(fees),
        fees=sum(fees, ZERO),
        outcomes={str(outcome): outcomes[outcome] for outcome in SLOT_OUTCOMES},
        causes=causes,
        decided_by=diary.deciding_models(connection, trader, period),
        retries=tried,
        recovered=recovered,
        failed_calls=diary.failed_calls(connection, trader, period),
        ai_cost=cost_between(connection, trader, period.start, period.end),
        reviews=[
            MarkoutCount(action, count, right)
            for verdict in VERDICTS
            for action, count, right in diary.reviews(connection, trader, period, verdict)
        ],
        reflections=[
            Reflection(*found)
            for path in REFLECTIONS
            for found in diary.latest_texts(connection, trader, period, path, MAX_REFLECTIONS)
        ],
    )


def _grades(connection: Connection, trader: str, inputs: ReportInputs, grader: Grader) -> HitRate:
    """Grade the period's calls as the verdict does, those whose horizon has passed."""
    grades, horizons = Grades(), inputs.horizons.get(trader, {})
    for sleeve, first, last in diary.id_ranges(connection, trader, inputs.period):
        mark = Bookmark(horizons.get(sleeve, 0), graded=first - 1)
        while mark.horizon and mark.graded < last:
            page = grader.page((trader, sleeve), mark, 0, min(_GRADED_ROWS, last - mark.graded))
            within = [each for each in page.calls if each and each[0].id <= last]
            grades.add_page(sleeve, page._replace(calls=list(within)))
            if page.bookmark.graded == mark.graded:
                break
            mark = page.bookmark
    return HitRate.of(list(grades.counted()))


def _table(title: str, head: Sequence[str], rows: Iterable[Cells], note: str = "") -> Section:
    texts = [["unknown" if cell is None else str(cell) for cell in cells] for cells in rows]
    return Section(title, "" if texts else "None.", (), list(map(str, head)), texts, note)


def _percent(value: float | None, sign: str = "") -> str | None:
    return None if value is None else f"{value:{sign}z.2f}%"


def _plan(experiment: Experiment) -> Iterable[Section]:
    yield Section("Hypothesis", experiment.start.hypothesis)
    lists = {
        "Assumptions": experiment.start.assumptions,
        "Expected failure modes": experiment.start.failure_modes,
    }
    yield from (Section(title, items=items) for title, items in lists.items() if items)
    if experiment.end and experiment.end.conclusion:
        yield Section("Conclusion", experiment.end.conclusion)


def _results(traders: Sequence[TraderReport]) -> Section:
    rows = (
        (
            *(trader.name, trader.role, _models(trader)),
            _percent(trader.return_pct, "+"),
            _percent(trader.vs_hodl_pct, "+") if trader.whole_period else "ran for a part",
            *(trader.conduct.trades, f"{trader.conduct.fees:.2f}"),
        )
        for trader in traders
    )
    head = "Trader", "Role", "Model", "Return", "Against the hodler", "Trades", "Fees"
    note = "Returns are time-weighted and after fees. Over a short period they are mostly luck."
    return _table("Results against the controls", head, rows, note)


def _models(trader: TraderReport) -> str:
    """Name the models that really decided, and how often, unless it was only its own."""
    counts = trader.conduct.decided_by
    if counts.keys() <= {trader.model}:
        return trader.model
    return ", ".join(f"{model} ({count})" for model, count in counts.items())


def _outcomes(traders: Sequence[TraderReport]) -> Section:
    rows = ((trader.name, *trader.conduct.outcomes.values()) for trader in traders)
    return _table("Outcomes", ("Trader", *SLOT_OUTCOMES), rows)


def _hit_rates(traders: Sequence[TraderReport]) -> Section:
    rows = (
        (trader.name, grades.count, grades.hits, _percent(grades.base_rate_pct))
        for trader in traders
        if (grades := trader.grades).count
    )
    note = "A buy or a sell is graded once its sleeve's horizon has passed."
    return _table("Grades", ("Trader", "Calls", "Right", "Right by chance"), rows, note)


def _reviews(traders: Sequence[TraderReport]) -> Section | None:
    rows = [(trader.name, *astuple(each)) for trader in traders for each in trader.conduct.reviews]
    head = "Trader", "Action", "Reviewed", "Right"
    return _table("Two minutes later", head, rows) if rows else None


def _reflections(traders: Sequence[TraderReport]) -> Section | None:
    rows = [(t.name, iso(each.time), each.text) for t in traders for each in t.conduct.reflections]
    note = f"Each trader's last {MAX_REFLECTIONS} at most, in its model's own words."
    return _table("Reflections", ("Trader", "Time", "Reflection"), rows, note) if rows else None


def _failures(traders: Sequence[TraderReport]) -> Iterable[Section]:
    causes = ((trader.name, *astuple(each)) for trader in traders for each in trader.conduct.causes)
    yield _table("Causes", ("Trader", "Outcome", "Cause", "Count"), causes)
    rows = (
        (
            trader.name,
            ", ".join(f"{n} {cause}" for cause, n in trader.conduct.failed_calls.items()) or "none",
            *(trader.conduct.retries, trader.conduct.recovered),
        )
        for trader in traders
        if trader.conduct.failed_calls or trader.conduct.retries
    )
    head = "Trader", "Failed model calls", "Slots tried again", "Of those, answered"
    yield _table("Failures and retries", head, rows)


def _costs(traders: Sequence[TraderReport]) -> Section:
    rows = (
        (trader.name, cost.calls, amount(cost.usd), cost.unknown_calls)
        for trader in traders
        if (cost := trader.conduct.ai_cost).calls
    )
    return _table("AI cost", ("Trader", "Calls", "USD", "Calls of unknown cost"), rows)


def _settings(experiment: Experiment) -> Iterable[Section]:
    changes = (
        (iso(time), key := each.setting, _set(key, each.before), _set(key, each.after))
        for time, each in experiment.changes
    )
    yield _table("Changes of settings", ("Time", "Setting", "Before", "After"), changes)
    settings = ((key, _set(key, value)) for key, value in experiment.start.settings.items())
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
