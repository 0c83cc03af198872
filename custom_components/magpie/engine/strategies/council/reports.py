"""A council's hindsight: a reflection on each closed trade, and a summary of each week."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from decimal import Decimal
from itertools import takewhile
from typing import Any

from ...accounting.trader import PROFILE, Trader
from ...model.events import WeekSummarised
from ...model.json import Json
from ...model.llm import Model
from ...model.money import ZERO, plain, round_down
from ...model.orders import Fill, Side
from ...model.outcomes import PASSING_CAUSES
from ...model.records import DiaryRow, Note, State, Transcript
from ...model.time import DAY, HOUR, Cadence, Timetable, iso, misdated
from ...trading.jobs import DeciderJob, JobContext
from ...trading.schedule import SleeveSchedule
from .voting import ask_for_prose

# Of what was bought. Less than this is rounding.
_NOTHING_LEFT = Decimal("0.001")
_SUMS = ("bought", "paid", "sold", "received")


def follow(
    trader: Trader, sleeves: Mapping[str, SleeveSchedule], before: Mapping[str, Any]
) -> tuple[Json, list[Json]]:
    """Read on from `before`, an earlier result. Return the new one, and the trades that closed."""
    cursors, positions, closed = dict(before.get("read", {})), dict(before.get("open", {})), []
    for sleeve, schedule in sleeves.items():
        unread = (row for row in schedule.recent if row.id > cursors.get(sleeve, 0))
        rows = [row for row in takewhile(lambda row: row.outcome, unread) if row.fill]
        last = {row.pair: row for row in rows}
        for row in rows:
            if not (row.fill and row.pair):
                continue
            key, cursors[sleeve] = f"{sleeve} {row.pair}", row.id
            position = positions[key] = _after(positions.get(key, {}), row, row.fill)
            bought, _, sold, _ = _sums(position)
            # The books have the last word, since a withdrawal takes coins without a row.
            held = trader.books[sleeve].volume(row.pair) if row is last[row.pair] else bought - sold
            if row.side is Side.SELL and held <= max(bought, sold) * _NOTHING_LEFT:
                closed.append(_closed(positions.pop(key), row))
    return {"read": cursors, "open": positions}, closed


def _sums(position: Mapping[str, Any]) -> list[Decimal]:
    return [Decimal(position.get(name, ZERO)) for name in _SUMS]


def _after(position: Mapping[str, Any], row: DiaryRow, fill: Fill) -> Json:
    bought, paid, sold, received = _sums(position)
    if row.side is Side.SELL:
        sums = bought, paid, sold + fill.volume, received + fill.cost - fill.fee
    else:
        sums = bought + fill.volume, paid + fill.cost + fill.fee, sold, received
        votes = (row.detail or {}).get("council", {}).get("votes", ())
        said = [f'{v["agent"]}, {v["action"]}: "{v["reason"]}"' for v in votes if v["action"]]
        position = {"opened": row.time, "case": said or [f'"{row.reason}"'], **position}
    return {**position, **dict(zip(_SUMS, map(plain, sums), strict=True))}


def _closed(position: Mapping[str, Any], sale: DiaryRow) -> Json:
    bought, paid, sold, received = _sums(position)
    # What coins cost that were bought under an earlier strategy is not known here.
    cost = paid * sold / bought if sold <= bought else None
    return {
        "time": sale.time,
        "pair": sale.pair,
        "opened": position.get("opened"),
        "case": position.get("case", []),
        "exit": f'{sale.origin}: "{sale.reason or sale.message}"',
        "profit": plain(round_down(received - cost)) if cost else None,
        "return_pct": round(float(100 * (received / cost - 1)), 2) if cost else None,
    }


# Keys of a trader's state. The last two are also the kinds of the notes that keep them all.
FOLLOWED = "followed_trades"
OWED = "reflections_owed"
SUNDAY = "summarised_sunday"
REFLECTIONS = "reflections"
SUMMARY = "weekly_summary"
KEPT = 5
MAX_TRIES = 3
_WEEKLY = Cadence("sunday", 18 * HOUR)
REFLECT = """\
You review one closed trade of a small trading council. Say which arguments held and which did \
not, and what to watch next time. One trade is mostly luck, so draw no rule from it."""
SUMMARISE = """\
You sum up a week of a small trading council for its owner: what it did, why, and how that went. \
A slot that failed or was blocked is no choice to wait. Add no fact that you are not given."""


class CouncilReports(DeciderJob):
    """Writes about what is settled. Nothing here can cause or change a trade."""

    def __init__(self, model: Model, context: JobContext) -> None:
        self._model = model
        self._trader = context.trader
        self._schedule = context.schedule
        self._memory = context.memory.raw
        self._journal = context.journal
        self._events = context.events
        self._clock = context.clock
        self._joined = context.memory[PROFILE].joined
        self._sundays = Timetable(_WEEKLY, context.zone)
        self._summarising = asyncio.Lock()

    @property
    def commands(self) -> Mapping[str, Callable[[], Awaitable[Json]]]:
        """The weekly summary can be asked for at any time."""
        return {SUMMARY: self.summarise}

    async def run(self) -> None:
        """Reflect on a trade that has closed, and sum up a week that has ended."""
        memory, now = self._memory, self._clock.now()
        followed, closed = follow(self._trader, self._schedule.sleeves, memory.get(FOLLOWED, {}))
        if followed["read"] != memory.get(FOLLOWED, {}).get("read", {}):
            owed = [*memory.get(OWED, ()), *closed]
            await self._journal.write(self._state(FOLLOWED, followed), self._state(OWED, owed))
        while (owed := memory.get(OWED, [])) and now >= owed[0].get("retry_at", 0):
            await self._reflect(owed[0], owed[1:])
        sunday, last = self._sundays.latest(now), memory.get(SUNDAY, self._joined)
        if sunday > last or (SUNDAY in memory and misdated(last, now)):
            await self.summarise(self._state(SUNDAY, sunday))

    async def summarise(self, *also: State) -> dict[str, Any]:
        """Sum up the last seven days. If the model cannot, the counts go out alone and say so."""
        async with self._summarising:
            trader, now = self._trader.id, int(self._clock.now())
            counts, facts = self._week(now - 7 * DAY)
            words, answer = await ask_for_prose(self._model, SUMMARISE, f"{counts}\n\n{facts}")
            text = f"{counts} {words or f'The model wrote no summary ({answer.cause}).'}"
            await self._journal.write(
                Transcript(trader, answer.attempts, purpose="summary"),
                self._state(SUMMARY, {"time": now, "text": text}),
                Note(SUMMARY, trader, now, {"text": text}),
                *also,
            )
        told = {"trader": trader, "name": self._trader.config.name, "text": text}
        self._events.emit(WeekSummarised(**told))
        return told

    async def _reflect(self, trade: Mapping[str, Any], others: list[Any]) -> None:
        trader, now = self._trader.id, int(self._clock.now())
        opened = iso(trade["opened"]) if trade["opened"] else "at an unknown time"
        facts = (_ending(trade), f"Bought {opened}, because:", *trade["case"], trade["exit"])
        text, answer = await ask_for_prose(self._model, REFLECT, "\n".join(facts))
        calls = Transcript(trader, answer.attempts, purpose="reflection")
        if answer.cause in PASSING_CAUSES and (tries := trade.get("tries", 1)) < MAX_TRIES:
            again = {**trade, "tries": tries + 1, "retry_at": now + HOUR}
            await self._journal.write(calls, self._state(OWED, [again, *others]))
            return
        reflection = {key: trade[key] for key in ("time", "pair", "profit", "return_pct")}
        reflection["text"] = text or f"The model wrote no reflection ({answer.cause})."
        latest = [reflection, *self._memory.get(REFLECTIONS, ())][:KEPT]
        stored = self._state(OWED, others), self._state(REFLECTIONS, latest)
        await self._journal.write(calls, *stored, Note(REFLECTIONS, trader, now, reflection))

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
        cut = any(len(d.recent) == d.recent.maxlen and d.recent[0].time > start for d in schedules)
        lines = [
            f"{iso(row.time)} {row.side or ''} {row.outcome} {row.cause or ''}: "
            f'"{row.reason or row.message}"'
            for row in rows
        ]
        lines += (
            f'{_ending(trade)} "{trade["text"]}"'
            for trade in self._memory.get(REFLECTIONS, ())
            if trade["time"] > start
        )
        span = "Its latest slots" if cut else "The last seven days"
        return f"{span}: {counts or 'no slots'}.", "\n".join(lines)

    def _state(self, key: str, value: object) -> State:
        return State(self._trader.id, key, value or None)


def _ending(trade: Mapping[str, Any]) -> str:
    result = "an unknown result"
    if trade["profit"] is not None:
        result = f"{Decimal(trade['profit']):+.2f} ({trade['return_pct']:+.1f}%) after fees"
    return f"{trade['pair']} was sold {iso(trade['time'])}, for {result}."


def reports_view(memory: Mapping[str, Any]) -> Json:
    """Describe a council's latest reflections and its latest weekly summary."""
    summary = memory.get(SUMMARY)
    return {
        "reflections": [each | {"time": iso(each["time"])} for each in memory.get(REFLECTIONS, ())],
        "weekly_summary": summary and summary | {"time": iso(summary["time"])},
    }
