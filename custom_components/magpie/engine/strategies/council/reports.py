"""A council's work between slots: it reports failing agents, closed trades and each week."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from itertools import takewhile

from ...accounting.round_trips import Lot
from ...accounting.trader import PROFILE, Trader
from ...model.decisions import DecisionContext
from ...model.events import Problem, WeekSummarised
from ...model.json import Json, amount
from ...model.ledger import RoundTrip
from ...model.llm import Model
from ...model.market import Pair
from ...model.money import ZERO, round_down
from ...model.orders import Fill, Side
from ...model.outcomes import PASSING_CAUSES, SETUP_CAUSES, Cause
from ...model.records import DiaryRow, Note, State, Transcript
from ...model.retry import RetryPolicy
from ...model.state import Memory, StateKey
from ...model.time import DAY, HOUR, Cadence, Timetable, iso, misdated
from ...trading.jobs import DeciderJob, JobContext
from ...trading.schedule import SleeveSchedule
from .charter import Charter
from .voting import Vote, ask_for_prose

SHOWN_REFLECTIONS = 5
RETRY = RetryPolicy((HOUR,), max_tries=3)
REFLECT = """\
You review one closed trade of a small trading council. Say which arguments held and which did \
not, and what to watch next time. One trade is mostly luck, so draw no rule from it."""
SUMMARISE = """\
You sum up a week of a small trading council for its owner: what it did, why, and how that went. \
A slot that failed or was blocked is no choice to wait. Add no fact that you are not given."""
_WEEKLY = Cadence("sunday", 18 * HOUR)
# Of what was bought. Less than this is rounding.
_NOTHING_LEFT = Decimal("0.001")


@dataclass(frozen=True, slots=True)
class AgentFailure:
    """A failure that only the user can end. `model` is the agent's own, if its file names one."""

    agent: str
    model: str | None
    answering: str
    cause: Cause
    message: str


@dataclass(frozen=True, slots=True)
class OpenTrade:
    """A holding since it was last empty. `case` has the arguments for its first buy."""

    opened: int | None = None
    case: list[str] = field(default_factory=list)
    bought: Decimal = ZERO
    paid: Decimal = ZERO
    sold: Decimal = ZERO
    received: Decimal = ZERO


@dataclass(frozen=True, slots=True)
class FollowedTrades:
    """The id of the last row that was read, by sleeve, and what is open, by sleeve and pair."""

    read: dict[str, int] = field(default_factory=dict)
    open: dict[str, OpenTrade] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class TradeResult:
    """When a holding was sold out, and what it made after fees, if that is known."""

    time: int
    pair: Pair
    profit: Decimal | None
    return_pct: float | None

    def __str__(self) -> str:
        result = "an unknown result"
        if self.profit is not None:
            result = f"{self.profit:+.2f} ({self.return_pct:+.1f}%) after fees"
        return f"{self.pair} was sold {iso(self.time)}, for {result}."


@dataclass(frozen=True, slots=True)
class UnreviewedTrade(TradeResult):
    """A closed trade that awaits its reflection."""

    opened: int | None
    case: list[str]
    exit: str
    tries: int = 1
    retry_at: int = 0


@dataclass(frozen=True, slots=True)
class TradeReflection(TradeResult):
    """What the model made of a closed trade."""

    text: str


@dataclass(frozen=True, slots=True)
class WeeklySummary:
    """The latest summary."""

    time: int
    text: str


FAILING_AGENTS = StateKey("failing_agents", list[AgentFailure])
FOLLOWED = StateKey("followed_trades", FollowedTrades)
OWED = StateKey("reflections_owed", list[UnreviewedTrade])
SUNDAY = StateKey("summarised_sunday", int)
# The names of these two are also the kinds of the notes that keep them all.
REFLECTIONS = StateKey("reflections", list[TradeReflection])
SUMMARY = StateKey("weekly_summary", WeeklySummary)


def record_failing_agents(
    context: DecisionContext, votes: Sequence[Vote], reported: Cause | None
) -> list[State]:
    """Return the record of who cannot answer, if that has changed.

    `reported` is the slot's own failure, whose problem covers the trader's models already.
    """
    key = FAILING_AGENTS.for_sleeve(context.sleeve.name)
    before = context.memory.get(key) or []
    failing = {each.agent: each for each in before}
    for agent, model, answer, *_ in votes:
        if (cause := answer.cause) is None:
            failing.pop(agent.name, None)
        elif cause in SETUP_CAUSES and (agent.model or cause is not reported):
            failure = AgentFailure(agent.name, agent.model, model, cause, answer.message)
            failing[agent.name] = failure
    now = list(failing.values())
    return [] if now == before else [key.record(now or None, context.trader)]


class AgentMonitor(DeciderJob):
    """Reports the agents that cannot answer, also while the others carry the vote."""

    follows_rows = True

    def __init__(self, charter: Charter, context: JobContext) -> None:
        self._seats = {(seat.name, seat.model) for seat in charter.seats}
        self._trader = context.trader
        self._memory = context.memory
        self._problems = context.problems

    async def run(self) -> None:
        """Raise or clear the problem."""
        trader = self._trader
        failing = [
            each
            for sleeve in trader.strategy.shares
            for each in self._memory.get(FAILING_AGENTS.for_sleeve(sleeve)) or ()
            if (each.agent, each.model) in self._seats
        ]
        texts = {
            "trader": trader.config.name,
            "agents": ", ".join(dict.fromkeys(f"{f.agent} ({f.answering})" for f in failing)),
            "error": " ".join(dict.fromkeys(each.message or each.cause for each in failing)),
        }
        problem = Problem("agent_failing", texts, trader.id, repair=True, arm=trader.is_arm)
        self._problems.report(f"agents/{trader.id}", *([problem] if failing else ()))


class CouncilReports(DeciderJob):
    """Writes about what is settled. Nothing here can cause or change a trade."""

    def __init__(self, model: Model, context: JobContext) -> None:
        self._model = model
        self._trader = context.trader
        self._schedule = context.schedule
        self._memory = context.memory
        self._journal = context.journal
        self._events = context.events
        self._clock = context.clock
        self._sundays = Timetable(_WEEKLY, context.zone)
        self._summarising = asyncio.Lock()

    @property
    def commands(self) -> Mapping[str, Callable[[], Awaitable[Json]]]:
        """The weekly summary can be asked for at any time."""
        return {"weekly_summary": self.summarise}

    async def run(self) -> None:
        """Reflect on a trade that has closed, and sum up a week that has ended."""
        memory, trader, now = self._memory, self._trader.id, self._clock.now()
        before = memory.get(FOLLOWED) or FollowedTrades()
        followed, closed = _follow(self._trader, self._schedule.sleeves, before)
        if followed.read != before.read:
            queue = OWED.record([*(memory.get(OWED) or ()), *closed] or None, trader)
            await self._journal.write(FOLLOWED.record(followed, trader), queue)
        while (owed := memory.get(OWED)) and now >= owed[0].retry_at:
            await self._reflect(owed[0], owed[1:])
        sunday, last = self._sundays.latest(now), memory.get(SUNDAY)
        if sunday > (last or memory[PROFILE].joined) or (last and misdated(last, now)):
            await self.summarise(SUNDAY.record(sunday, trader))

    async def summarise(self, *also: State) -> Json:
        """Sum up the last seven days. If the model cannot, the counts go out alone and say so."""
        async with self._summarising:
            trader, now = self._trader.id, int(self._clock.now())
            counts, facts = self._week(now - 7 * DAY)
            words, answer = await ask_for_prose(self._model, SUMMARISE, f"{counts}\n\n{facts}")
            text = f"{counts} {words or f'The model wrote no summary ({answer.cause}).'}"
            await self._journal.write(
                Transcript(trader, answer.attempts, purpose="summary"),
                SUMMARY.record(WeeklySummary(now, text), trader),
                Note(SUMMARY.name, trader, now, {"text": text}),
                *also,
            )
        summary = {"trader": trader, "name": self._trader.config.name, "text": text}
        self._events.emit(WeekSummarised(**summary))
        return summary

    async def _reflect(self, trade: UnreviewedTrade, others: list[UnreviewedTrade]) -> None:
        trader, now = self._trader.id, int(self._clock.now())
        opened = iso(trade.opened) if trade.opened else "at an unknown time"
        facts = (str(trade), f"Bought {opened}, because:", *trade.case, trade.exit)
        text, answer = await ask_for_prose(self._model, REFLECT, "\n".join(facts))
        calls = Transcript(trader, answer.attempts, purpose="reflection")
        if answer.cause in PASSING_CAUSES and RETRY.allows_retry(trade.tries):
            again = replace(trade, tries=trade.tries + 1, retry_at=now + RETRY.pause(trade.tries))
            await self._journal.write(calls, OWED.record([again, *others], trader))
            return
        text = text or f"The model wrote no reflection ({answer.cause})."
        reflection = TradeReflection(trade.time, trade.pair, trade.profit, trade.return_pct, text)
        earlier = self._memory.get(REFLECTIONS) or ()
        latest = REFLECTIONS.record([reflection, *earlier][:SHOWN_REFLECTIONS], trader)
        note = Note(REFLECTIONS.name, trader, now, latest.value[0])
        await self._journal.write(calls, OWED.record(others or None, trader), latest, note)

    def _week(self, start: int) -> tuple[str, str]:
        schedules = self._schedule.sleeves.values()
        rows = [
            row
            for schedule in schedules
            for row in schedule.recent
            if row.outcome and row.time > start
        ]
        outcomes = Counter(row.outcome for row in rows for _ in range(row.count))
        counts = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items())
        cut = any(len(s.recent) == s.recent.maxlen and s.recent[0].time > start for s in schedules)
        lines = [
            f"{iso(row.time)} {row.side or ''} {row.outcome} {row.cause or ''}: "
            f'"{row.reason or row.message}"'
            for row in rows
        ]
        reflections = self._memory.get(REFLECTIONS) or ()
        lines += (f'{each} "{each.text}"' for each in reflections if each.time > start)
        span = "Its latest slots" if cut else "The last seven days"
        return f"{span}: {counts or 'no slots'}.", "\n".join(lines)


def reports_view(memory: Memory) -> Json:
    """Describe a council's latest reflections and its latest weekly summary."""
    summary = memory.get(SUMMARY)
    return {
        "reflections": [
            {**asdict(each), "time": iso(each.time), "profit": amount(each.profit)}
            for each in memory.get(REFLECTIONS) or ()
        ],
        "weekly_summary": summary and {"time": iso(summary.time), "text": summary.text},
    }


def _follow(
    trader: Trader, sleeves: Mapping[str, SleeveSchedule], before: FollowedTrades
) -> tuple[FollowedTrades, list[UnreviewedTrade]]:
    """Read the rows that are new since `before`. Also return the trades that they closed."""
    cursors, trades, closed = dict(before.read), dict(before.open), []
    for sleeve, schedule in sleeves.items():
        unread = (row for row in schedule.recent if row.id > cursors.get(sleeve, 0))
        rows = [row for row in takewhile(lambda row: row.outcome, unread) if row.fill]
        last = {row.pair: row for row in rows}
        for row in rows:
            if not (row.fill and row.pair):
                continue
            key, cursors[sleeve] = f"{sleeve} {row.pair}", row.id
            trade = trades[key] = _after(trades.get(key, OpenTrade()), row, row.fill)
            held = trade.bought - trade.sold
            if row is last[row.pair]:
                # The books have the last word, since a withdrawal takes coins without a row.
                held = trader.books[sleeve].volume(row.pair)
            if row.side is Side.SELL and held <= max(trade.bought, trade.sold) * _NOTHING_LEFT:
                closed.append(_closed(trades.pop(key), row, row.pair))
    return FollowedTrades(cursors, trades), closed


def _after(trade: OpenTrade, row: DiaryRow, fill: Fill) -> OpenTrade:
    if row.side is Side.SELL:
        received = trade.received + fill.cost - fill.fee
        return replace(trade, sold=trade.sold + fill.volume, received=received)
    if trade.opened is None:
        votes = (row.detail or {}).get("council", {}).get("votes", ())
        said = [f'{v["agent"]}, {v["action"]}: "{v["reason"]}"' for v in votes if v["action"]]
        trade = replace(trade, opened=row.time, case=said or [f'"{row.reason}"'])
    return replace(trade, bought=trade.bought + fill.volume, paid=trade.paid + fill.cost + fill.fee)


def _closed(trade: OpenTrade, sale: DiaryRow, pair: Pair) -> UnreviewedTrade:
    profit, return_pct = None, None
    # What coins cost that were bought under an earlier strategy is not known here.
    if trade.opened and trade.sold <= trade.bought:
        lot = Lot(trade.opened, trade.bought, trade.paid).part(trade.sold)
        trip = RoundTrip(
            sale.trader,
            sale.sleeve,
            pair,
            lot.time,
            sale.time,
            lot.volume,
            lot.paid,
            trade.received,
        )
        if trip.gain is not None:
            profit = round_down(trip.profit)
            return_pct = round(100 * trip.gain, 2)
    reason = f'{sale.origin}: "{sale.reason or sale.message}"'
    return UnreviewedTrade(sale.time, pair, profit, return_pct, trade.opened, trade.case, reason)
