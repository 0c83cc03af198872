"""A council's hindsight: a reflection on each closed trade, and a summary of each week."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from datetime import tzinfo
from decimal import Decimal
from typing import Any

from ...core.cadence import Cadence, Timetable
from ...core.events import Activity
from ...core.model import Model
from ...core.outcomes import PASSING_CAUSES
from ...core.records import Note, State, Transcript
from ...core.time import DAY, HOUR, iso, misdated
from ...deciders.council.votes import ask_for_prose
from ..state.keeper import Keeper
from ..state.roster import PROFILE
from ..state.trader import Trader
from .closed_trades import follow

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


class Minutes:
    """Writes about what is settled. Nothing here can cause or change a trade."""

    def __init__(self, trader: Trader, model: Model, keeper: Keeper, zone: tzinfo) -> None:
        self._trader = trader
        self._model = model
        self._keeper = keeper
        self._memory = keeper.state[trader.id]
        self._sundays = Timetable(_WEEKLY, zone)
        self._summarising = asyncio.Lock()

    async def run(self) -> None:
        """Reflect on a trade that has closed, and sum up a week that has ended."""
        memory, now = self._memory, self._keeper.clock.now()
        followed, closed = follow(self._trader, memory.get(FOLLOWED, {}))
        if followed["read"] != memory.get(FOLLOWED, {}).get("read", {}):
            owed = [*memory.get(OWED, ()), *closed]
            await self._keeper.write(self._state(FOLLOWED, followed), self._state(OWED, owed))
        while (owed := memory.get(OWED, [])) and now >= owed[0].get("retry_at", 0):
            await self._reflect(owed[0], owed[1:])
        sunday, last = self._sundays.latest(now), memory.get(SUNDAY, memory[PROFILE]["joined"])
        if sunday > last or (SUNDAY in memory and misdated(last, now)):
            await self.summarise(self._state(SUNDAY, sunday))

    async def summarise(self, *also: State) -> dict[str, Any]:
        """Sum up the last seven days. If the model cannot, the counts go out alone and say so."""
        async with self._summarising:
            trader, now = self._trader.id, int(self._keeper.clock.now())
            counts, facts = self._week(now - 7 * DAY)
            words, answer = await ask_for_prose(self._model, SUMMARISE, f"{counts}\n\n{facts}")
            text = f"{counts} {words or f'The model wrote no summary ({answer.cause}).'}"
            await self._keeper.write(
                Transcript(trader, answer.attempts, purpose="summary"),
                self._state(SUMMARY, {"time": now, "text": text}),
                Note(SUMMARY, trader, now, {"text": text}),
                *also,
            )
        told = {"trader": trader, "name": self._trader.entrant.name, "text": text}
        self._keeper.events.emit(Activity("summary", told))
        return told

    async def _reflect(self, trade: Mapping[str, Any], others: list[Any]) -> None:
        trader, now = self._trader.id, int(self._keeper.clock.now())
        opened = iso(trade["opened"]) if trade["opened"] else "at an unknown time"
        facts = (_ending(trade), f"Bought {opened}, because:", *trade["case"], trade["exit"])
        text, answer = await ask_for_prose(self._model, REFLECT, "\n".join(facts))
        calls = Transcript(trader, answer.attempts, purpose="reflection")
        if answer.cause in PASSING_CAUSES and (tries := trade.get("tries", 1)) < MAX_TRIES:
            again = {**trade, "tries": tries + 1, "retry_at": now + HOUR}
            await self._keeper.write(calls, self._state(OWED, [again, *others]))
            return
        reflection = {key: trade[key] for key in ("time", "pair", "profit", "return_pct")}
        reflection["text"] = text or f"The model wrote no reflection ({answer.cause})."
        latest = [reflection, *self._memory.get(REFLECTIONS, ())][:KEPT]
        stored = self._state(OWED, others), self._state(REFLECTIONS, latest)
        await self._keeper.write(calls, *stored, Note(REFLECTIONS, trader, now, reflection))

    def _week(self, start: int) -> tuple[str, str]:
        desks = self._trader.desks.values()
        rows = [row for desk in desks for row in desk.recent if row.outcome and row.time > start]
        outcomes = Counter(row.outcome for row in rows for _ in range(row.count))
        counts = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items())
        cut = any(len(d.recent) == d.recent.maxlen and d.recent[0].time > start for d in desks)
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
