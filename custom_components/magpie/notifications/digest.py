"""The digest: how the portfolio stands and what it did, in plain English. Bad news comes first."""

from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

from homeassistant.util import dt as dt_util

from ..coordinator import PublishedState
from ..engine.adapters.sqlite.diary import DiaryFilter, OutcomeCount, diary_rows, outcome_counts
from ..engine.adapters.sqlite.reads import notes
from ..engine.analytics.skill import RankingStatus
from ..engine.analytics.state import trader_names
from ..engine.analytics.views import CoinView, PortfolioState, TraderView
from ..engine.model.errors import JournalError
from ..engine.model.market import coin_of
from ..engine.model.money import plain
from ..engine.model.outcomes import Outcome
from ..engine.model.records import DiaryRow, Note
from ..engine.model.text import quoted
from ..engine.strategies.lessons import ADJUSTMENT, LESSONS
from ..runtime import Runtime
from .message import Message, counted, local, spoken
from .news import SOURCES, Wording

MAX_TRADES = 20

# Items in a list and characters in a quotation, from the full digest to the tightest.
_SIZES = ((MAX_TRADES, 500), (8, 160), (5, 120), (3, 90), (2, 60), (1, 40))
_TROUBLE = {
    Outcome.FAILED: ("Could not act", "time"),
    Outcome.MISSED: ("Missed", "slot"),
    Outcome.REJECTED: ("Rejected", "proposal"),
    Outcome.UNFILLED: ("Did not fill", "order"),
    Outcome.BLOCKED: ("Blocked", "time"),
}


async def async_digest(runtime: Runtime, start: float) -> Message:
    """Write the digest of the time since `start`."""
    portfolio = runtime.portfolio
    # A clock that was ahead has left rows of a time that has not come.
    end = int(portfolio.clock.now()) + 1
    try:
        period = await runtime.database.read(_read_period, portfolio.brain.id, int(start), end)
    except JournalError:
        period = None
    runtime.coordinator.publish()
    wording = Wording(runtime.hass, portfolio.setup.currency)
    digest = _Digest(
        runtime.coordinator.data, trader_names(portfolio.state), wording, period, start
    )
    return Message("Digest", digest.brief(), ["\n".join(digest.lines(*size)) for size in _SIZES])


@dataclass(frozen=True, slots=True)
class _Period:
    """The brain's diary in sum, its latest trades, and what any trader learned. Oldest first."""

    counts: list[OutcomeCount]
    trades: list[DiaryRow]
    learned: list[Note]

    def count(self, outcome: Outcome) -> int:
        """Return how often an outcome occurred."""
        return sum(count.number for count in self.counts if count.outcome is outcome)


def _read_period(connection: Connection, brain: str, start: int, end: int) -> _Period:
    """Return the period from `start` until before `end`."""
    wanted = DiaryFilter(
        trader=brain, outcome=Outcome.TRADED, start=start, end=end, limit=MAX_TRADES
    )
    adjustments, lessons = (
        [note for note in notes(connection, kind, None, start) if note.time < end]
        for kind in (ADJUSTMENT, LESSONS.name)
    )
    learned = [*adjustments, *{note.subject: note for note in lessons}.values()]
    counts = outcome_counts(connection, brain, start, end)
    return _Period(counts, diary_rows(connection, wanted)[::-1], learned)


@dataclass(frozen=True, slots=True)
class _Digest:
    state: PublishedState
    names: dict[str, str]
    wording: Wording
    period: _Period | None
    start: float

    @property
    def portfolio(self) -> PortfolioState:
        return self.state.portfolio

    @property
    def brain(self) -> TraderView:
        return self.portfolio.brain

    def brief(self) -> str:
        period, gap = self.period, self.brain.vs_hodl_pct
        alerts = ["HALTED"] if self.portfolio.halted else []
        if self.portfolio.paused:
            alerts.append("BUYING PAUSED")
        if problems := self.state.alarms:
            alerts.append(counted(len(problems), "problem"))
        if period is None:
            alerts.append("diary unreadable")
        else:
            lost = (Outcome.FAILED, Outcome.MISSED)
            alerts += [f"{number} {word}" for word in lost if (number := period.count(word))]
            alerts.append(counted(period.count(Outcome.TRADED), "trade"))
        stale = " (old prices)" if self.brain.stale else ""
        return (
            f"{', '.join(alerts)}. Profit {self.wording.cash(self.brain.profit, '+')}."
            f" Equity {self.wording.cash(self.brain.equity)}{stale},"
            f" today {self.wording.cash(self.portfolio.profit_today, '+')},"
            f" vs hodl {'unknown' if gap is None else f'{gap:+z.2f} pts'}."
        )

    def lines(self, items: int, quote: int) -> Iterator[str]:
        yield self._standing()
        if self.portfolio.halted:
            yield "Trading is halted."
        if self.portfolio.paused:
            yield "Buying is paused."
        yield from _section("Open problems", self._problems(), items)
        if (period := self.period) is None:
            yield "\nThe diary could not be read, so trades and failures are unknown."
        else:
            yield f"\n{self._activity(period)}"
            yield from (
                f"- {self._trouble(count)}"
                for outcome in _TROUBLE
                for count in period.counts
                if count.outcome is outcome
            )
            trades = [self.wording.row(row, quote).text for row in reversed(period.trades)]
            yield from _section("Trades, newest first", trades, items, period.count(Outcome.TRADED))
        yield from _section("Positions", list(map(self._position, self.portfolio.holdings)), items)
        yield f"\nCash: {self.wording.cash(self.brain.cash)}."
        if skill := self._skill():
            yield f"\n{skill}"
        # It is the first to go when room is short.
        if items == MAX_TRADES and (leader := self._leader()):
            yield f"\n{leader}"
        if period:
            yield from _section("Learned or adjusted", self._learned(period, quote), items)

    def _standing(self) -> str:
        gap = self.brain.vs_hodl_pct
        if gap is None:
            race = "The gap to the hodler is unknown."
        elif round(gap, 2):
            side = "ahead of" if gap > 0 else "behind"
            race = f"It is {abs(gap):.2f} percentage points {side} the hodler."
        else:
            race = "It is level with the hodler."
        stale = ", at prices that are out of date" if self.brain.stale else ""
        brain, cash = self.brain, self.wording.cash
        after_ai = f", and {cash(brain.profit_after_ai, '+')} after AI cost"
        if brain.profit_after_ai is not None and (unknown := brain.ai_cost.total.unknown_calls):
            after_ai += f", not counting {counted(unknown, 'call')} of unknown cost"
        weighted = "unknown" if brain.return_pct is None else f"{brain.return_pct:+z.2f}%"
        return (
            f"Profit is {cash(brain.profit, '+')} after {cash(brain.fees)} in fees"
            f"{after_ai if brain.ai_cost.total.calls else ''}."
            f" Equity is {cash(brain.equity)}{stale}, with {cash(brain.put_in)} put in."
            f" Today's result is {cash(self.portfolio.profit_today, '+')}."
            f" The time-weighted return is {weighted}, since {_day(brain.joined)}. {race}"
        )

    def _leader(self) -> str:
        board = self.portfolio.leaderboard
        return f"{board.leader} leads the race since {_day(board.since)}." if board.leader else ""

    def _skill(self) -> str:
        skill, edge = self.portfolio.skill, self.brain.edge
        parts = [f"Skill, {SOURCES[skill.source]}: {skill.sentence}."] if skill.source else []
        if edge.status is RankingStatus.FAILED and edge.cause:
            parts.append(f"The daily ranking failed: {self.wording.cause(edge.cause)}.")
        return " ".join(parts)

    def _problems(self) -> list[str]:
        prefix = f"{self.state.name}: "
        titles = (problem.title.removeprefix(prefix) for problem in self.state.alarms)
        arms = (
            f"the arm {arm.name} cannot act ({spoken(arm.status_reason)})"
            for arm in self.portfolio.traders[1:]
            if arm.status.failing and arm.status_reason
        )
        return [f"{quoted(line[:1].upper() + line[1:], 120)}." for line in (*titles, *arms)]

    def _activity(self, period: _Period) -> str:
        since = f"Since {local(self.start)}"
        waiting = any(sleeve.working for sleeve in self.brain.sleeves)
        pending = " An order has not been settled yet." if waiting else ""
        if not period.counts:
            return f"{since} no decision was completed.{pending}"
        done = [f"made {counted(period.count(Outcome.TRADED), 'trade')}"]
        for outcome, verb in ((Outcome.HELD, "chose to wait"), (Outcome.OBSERVED, "only observed")):
            if number := period.count(outcome):
                done.append(f"{verb} {counted(number, 'time')}")
        return f"{since} it {' and '.join(done)}.{pending}"

    def _trouble(self, count: OutcomeCount) -> str:
        verb, noun = _TROUBLE[count.outcome]
        # A run of missed or halted slots is one row, which may reach back further.
        earlier = f", counted from {local(count.first)}" if count.first < int(self.start) else ""
        why = f": {self.wording.cause(count.cause)}" if count.cause else ""
        return f"{verb} {counted(count.number, noun)}{earlier}{why}."

    def _position(self, coin: CoinView) -> str:
        held = f"{plain(coin.volume)} {coin_of(coin.pair)}"
        if coin.value is None:
            return f"{held}, value unknown."
        gain = self.wording.cash(coin.value - coin.cost, "+")
        stale = " at an old price" if coin.stale else ""
        return f"{held}, worth {self.wording.cash(coin.value)}{stale} ({gain})."

    def _learned(self, period: _Period, quote: int) -> list[str]:
        lines = []
        for note in sorted(period.learned, key=lambda n: (n.subject != self.brain.id, -n.time)):
            who = "" if note.subject == self.brain.id else f"{self.names[note.subject]} (arm): "
            text = quoted(note.data["text"], quote)
            if note.kind == LESSONS.name:
                text = f'New lessons: "{text}"' if text else "The lessons were cleared."
            lines.append(who + text)
        return lines


def _day(time: float) -> str:
    return f"{dt_util.as_local(dt_util.utc_from_timestamp(time)):%Y-%m-%d}"


def _section(title: str, lines: list[str], items: int, total: int = 0) -> Iterator[str]:
    if lines:
        yield f"\n{title}:"
        yield from (f"- {line}" for line in lines[:items])
        if (left := max(total, len(lines)) - items) > 0:
            yield f"- And {left} more."
