"""Everything that is stored about how one trader has done. Its size does not grow with time."""

from collections.abc import Iterable, Iterator, Mapping, Set as AbstractSet
from dataclasses import dataclass, field, fields, is_dataclass, replace
from decimal import Decimal
from functools import partial
from hashlib import sha256
from typing import Annotated

from mashumaro.types import Alias

from ..accounting.trader import TraderConfig
from ..accounting.valuation import drawdown
from ..adapters.sqlite.costs import Charge
from ..execution.forced_sales import Intervention
from ..model.ledger import Entry, EntryKind
from ..model.market import Pair
from ..model.money import ZERO, plain
from ..model.outcomes import Cause, Outcome
from ..model.records import DiaryRow, Valuation
from ..model.time import HOUR, misdated
from ..strategies.catalog import needs_model
from .evidence import Evidence
from .grades import Bookmark, Grades, Page

# Raise it when models are asked something else, so that each starts a new record.
PROMPT_VERSION = 2


@dataclass(slots=True)
class WindowTotals:
    """A trader's running totals since one moment.

    `base`, `peak` and `last` are values of the trader's growth index, and `ai_drag` is what its
    model calls would have taken off that index if a dollar were one of the portfolio's currency.
    """

    base: float | None = None
    peak: float = 0
    last: float | None = None
    drawdown: float = 0
    trades: int = 0
    fees: Decimal = ZERO
    answered: int = 0
    unanswered: int = 0
    ai_usd: Decimal = ZERO
    ai_drag: float = 0
    ai_estimated: bool = False
    ai_unpriced: bool = False
    # The sleeves whose latest slot counts as unanswered, which a retry may put right.
    retriable: list[str] = field(default_factory=list)

    @property
    def answered_share(self) -> float | None:
        """Of the slots at which it was asked, the share that got a usable answer."""
        asked = self.answered + self.unanswered
        return self.answered / asked if asked else None

    @property
    def ai_unknown(self) -> bool:
        """Whether `ai_usd` would mislead."""
        return self.ai_unpriced or (self.ai_estimated and not self.ai_usd)

    def drawdown_at(self, growth: float) -> float:
        """Return the deepest fall from a peak, the present included."""
        peak = max(self.peak, self.base or 0)
        return max(self.drawdown, drawdown(growth, peak)) if peak else self.drawdown

    def value(self, growth: float) -> None:
        """Take in a valuation. The first is where the return is counted from."""
        if self.base is None:
            self.base = growth
        self.drawdown = self.drawdown_at(growth)
        self.peak, self.last = max(self.peak, growth), growth

    def count_fills(self, trades: int, fees: Decimal) -> None:
        """Take in a number of trades, and their fees."""
        self.trades += trades
        self.fees += fees

    def scaled(self, factor: float) -> WindowTotals:
        """Return the same totals on another growth index, which is `factor` times this one."""
        return replace(
            self,
            base=self.base and self.base * factor,
            peak=self.peak * factor,
            last=self.last and self.last * factor,
            ai_drag=self.ai_drag * factor,
            retriable=[],
        )

    def book(self, entry: Entry) -> None:
        """Take in a ledger entry."""
        self.trades += entry.kind in (EntryKind.BUY, EntryKind.SELL)
        self.fees += entry.fee

    def charge(self, charge: Charge, drag: float) -> None:
        """Take in a model call."""
        self.ai_usd += charge.usd or ZERO
        self.ai_drag += drag
        # One call that timed out makes the sum rough. A model without a price makes it useless.
        self.ai_estimated |= charge.usd is None or (charge.estimated and charge.usd > 0)
        self.ai_unpriced |= charge.usd is None and charge.replied

    def count_slot(self, row: DiaryRow) -> None:
        """Take in a diary row. A slot counts once, however many rows and tries it took."""
        if row.decision not in (None, row.id):
            return
        if row.tries == 1 and row.slot is not None and row.sleeve in self.retriable:
            self.retriable.remove(row.sleeve)
        unasked = row.outcome in (Outcome.MISSED, Outcome.BLOCKED) and not row.side
        if unasked or (row.cause is Cause.NO_PRICES and not (row.side or row.model)):
            return
        if row.tries > 1 and row.sleeve in self.retriable:
            self.retriable.remove(row.sleeve)
            self.unanswered -= 1
        if row.outcome is not Outcome.FAILED or row.side:
            self.answered += 1
            return
        self.unanswered += 1
        if row.sleeve not in self.retriable:
            self.retriable.append(row.sleeve)


@dataclass(frozen=True, slots=True)
class Anchor:
    """The moment that the next step of the evidence is measured from."""

    step: int
    mids: dict[Pair, float]
    weights: dict[Pair, float]


@dataclass(frozen=True, slots=True)
class PendingGrades:
    """A sleeve's rows that await their grades in the diary of `books` that the trader has left."""

    books: str
    sleeve: str
    bookmark: Bookmark


@dataclass(slots=True)
class TrackRecord:
    """A trader's `number`th record, which began at `since`.

    `windows` has the totals since each moment that it may be ranked from.
    """

    fingerprint: str
    since: int
    number: int = 1
    anchor: Anchor | None = None
    evidence: Evidence = field(default_factory=Evidence)
    grades: Grades = field(default_factory=Grades)
    bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    windows: Annotated[dict[int, WindowTotals], Alias("tallies")] = field(default_factory=dict)
    # When the evidence began, if that was in the paper portfolio that this one copied.
    copied_since: int | None = None
    # Oldest first.
    pending: list[PendingGrades] = field(default_factory=list)

    @property
    def evidence_since(self) -> int:
        """When its evidence began."""
        return self.copied_since or self.since

    def follow(self, horizons: Mapping[str, int], starts: Iterable[int]) -> None:
        """Grade these sleeves at these horizons, and keep totals from each of these moments."""
        for sleeve, horizon in horizons.items():
            mark = self.bookmarks.get(sleeve, Bookmark(horizon))
            self.bookmarks[sleeve] = replace(mark, horizon=horizon)
        self.windows = {
            start: self.windows.get(start) or WindowTotals()
            for start in starts
            if start >= self.since
        }

    def correct_dates(self, now: int) -> None:
        """Move each start that a clock far ahead has left to the present, with its totals."""
        if misdated(self.since, now):
            self.since = now
        self.windows = {
            now if misdated(start, now) else start: self.windows[start]
            for start in sorted(self.windows)
        }

    def successor(self, fingerprint: str, now: int) -> TrackRecord:
        """Return the record that starts when the trader has been changed."""
        bookmarks = {
            name: Bookmark(mark.horizon, mark.counted, mark.counted)
            for name, mark in self.bookmarks.items()
        }
        return TrackRecord(fingerprint, now, self.number + 1, bookmarks=bookmarks)

    def moved_to(self, other: TrackRecord, factor: float, books: str) -> TrackRecord:
        """Return this record on another's books, which have grown `factor` times as its `books`."""
        place = other.successor(self.fingerprint, self.since)
        left = (
            PendingGrades(books, sleeve, mark)
            for sleeve, mark in self.bookmarks.items()
            if mark.graded < mark.counted
        )
        pending = [*self.pending, *left]
        return replace(
            self,
            anchor=None,
            bookmarks={each.sleeve: Bookmark(each.bookmark.horizon) for each in pending}
            | place.bookmarks,
            pending=pending,
            windows={start: totals.scaled(factor) for start, totals in self.windows.items()},
        )

    def windows_at(self, time: int) -> Iterator[WindowTotals]:
        """Return the totals of the windows that hold a moment."""
        return (totals for start, totals in self.windows.items() if start <= time)

    def count_slots(self, sleeve: str, rows: Iterable[DiaryRow]) -> None:
        """Take in a sleeve's next diary rows."""
        for row in rows:
            self.bookmarks[sleeve] = replace(self.bookmarks[sleeve], counted=row.id)
            for totals in self.windows_at(row.time):
                totals.count_slot(row)

    def next_to_grade(self, books: str, sleeve: str) -> PendingGrades:
        """Return a sleeve's oldest rows without grades: on earlier books, or else on these."""
        earlier = (each for each in self.pending if each.sleeve == sleeve)
        return next(earlier, None) or PendingGrades(books, sleeve, self.bookmarks[sleeve])

    def grade(self, rows: PendingGrades, page: Page) -> None:
        """Take in the grades of the rows from `next_to_grade`."""
        sleeve, mark = rows.sleeve, page.bookmark
        self.grades.add_page(sleeve, page)
        if rows not in self.pending:
            self.bookmarks[sleeve] = mark
            return
        place = self.pending.index(rows)
        if mark.graded < mark.counted:
            self.pending[place] = replace(rows, bookmark=mark)
            return
        del self.pending[place]
        # A call on the next books overlaps the last one on these.
        carry_on = partial(replace, free_at=mark.free_at, sample_at=mark.sample_at)
        self.bookmarks[sleeve] = carry_on(self.bookmarks[sleeve])
        self.pending = [
            replace(each, bookmark=carry_on(each.bookmark)) if each.sleeve == sleeve else each
            for each in self.pending
        ]

    def book(self, entry: Entry) -> None:
        """Take in a ledger entry."""
        for totals in self.windows_at(entry.time):
            totals.book(entry)

    def value(
        self,
        trader: str,
        valuation: Valuation,
        step: int,
        interventions: Iterable[Intervention] = (),
    ) -> None:
        """Take in a valuation. The first of each step is the one that the evidence uses.

        A pair that the owner has just sold is no evidence: the trader did not choose its weight.
        """
        standing = valuation.standings.get(trader)
        if standing is None or valuation.time < self.since:
            return
        for totals in self.windows_at(valuation.time):
            totals.value(standing.growth)
        if (anchor := self.anchor) and anchor.step == step:
            return
        mids = {pair: float(mid) for pair, mid in valuation.mids.items()}
        if anchor:
            returns = {
                pair: mids[pair] / mid - 1 for pair, mid in anchor.mids.items() if pair in mids
            }
            self.evidence.step(anchor.weights, returns)
        for pair, start, end in interventions:
            if start <= valuation.time < end:
                mids.pop(pair, None)
        self.anchor = Anchor(step, mids, dict(standing.weights))


def fingerprint(config: TraderConfig) -> str:
    """Digest the models and the whole strategy, mandates and prompts included, but no name."""
    strategy, models = config.strategy, config.models
    labels = [models.fast.label, models.deep.label] if models and needs_model(strategy) else []
    terms = _terms(([*labels, PROMPT_VERSION] if labels else [], replace(strategy, name="")))
    return sha256(terms.encode()).hexdigest()[:16]


def earlier_fingerprint(config: TraderConfig) -> str | None:
    """Return a trader's digest from before the presets had a cooldown: no change by the user."""
    strategy = config.strategy
    section = strategy.document.get("risk") or {}
    if section.get("cooldown") != "6h" or strategy.risk.cooldown != 6 * HOUR:
        return None
    risk = replace(strategy.risk, cooldown=None)
    return fingerprint(replace(config, strategy=replace(strategy, risk=risk)))


def _terms(value: object) -> str:
    """Write a value the same way in every process."""
    if is_dataclass(value):
        # Without the defaults, so that an update which adds a setting ends nobody's record.
        given = ((field, getattr(value, field.name)) for field in fields(value) if field.compare)
        value = {field.name: held for field, held in given if held != field.default}
    match value:
        case Mapping():
            return f"{{{','.join(sorted(map(_terms, value.items())))}}}"
        case AbstractSet():
            return f"{{{','.join(sorted(map(_terms, value)))}}}"
        case list() | tuple():
            return f"[{','.join(map(_terms, value))}]"
        case Decimal():
            return plain(value)
        case _:
            return str(value)
