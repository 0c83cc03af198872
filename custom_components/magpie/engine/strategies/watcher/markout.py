"""Reviews each of a watcher's decisions against the price two minutes later.

It reads on in the diary from where it stopped, and takes prices only from the moment that was
due. So a restart delays a review, and never changes it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...adapters.sqlite.performance import PAGE
from ...model.decisions import is_right
from ...model.errors import VenueError
from ...model.json import percent
from ...model.llm import Model
from ...model.market import Pair
from ...model.orders import Side
from ...model.records import DiaryRow, Transcript
from ...model.state import StateKey
from ...model.text import in_quotes
from ...model.time import DAY, MINUTE, iso, within
from ...trading.jobs import DeciderJob, JobContext
from ..lessons import reflect

# The key of a row's detail.
WATCH = "watch"
REVIEW_AFTER = 2 * MINUTE
# A later decision's prices serve if they are this close to the moment, and otherwise a candle's.
NEAR = 10
# A venue that has not served a candle by then never will.
PATIENCE = DAY
REFLECTED_ROWS = 20
# The id of the last row that was reviewed.
_REVIEWED = StateKey("reviewed_until", int)
_REFLECTED = StateKey("reflected_at", int)


class Later(NamedTuple):
    """Prices at the moment that a review is about."""

    time: int
    prices: Mapping[Pair, float]


class Markout(DeciderJob):
    """Adds `review`, and now and then `reflection`, to the detail of one watcher's rows."""

    follows_rows = True

    def __init__(self, reflector: Model, reflect_every: int | None, context: JobContext) -> None:
        self._reflector = reflector
        self._reflect_every = reflect_every
        self._trader = context.trader
        self._memory = context.memory
        self._journal = context.journal
        self._history = context.history
        self._market = context.market
        self._clock = context.clock

    async def run(self) -> None:
        """Review what is due. Do not call it twice at once. Raises JournalError."""
        for sleeve in self._trader.strategy.shares:
            reviewed: list[DiaryRow] = []
            more = True
            while more:
                page, more = await self._review_page(sleeve)
                reviewed = page or reviewed
            if reviewed and self._may_reflect():
                await self._reflect(reviewed[-1])

    async def _review_page(self, sleeve: str) -> tuple[list[DiaryRow], bool]:
        """Return the rows that were reviewed, and whether there may be more."""
        key = _REVIEWED.for_sleeve(sleeve)
        start = place = self._memory.get(key) or 0
        # The execution engine will write these again, perhaps before the read returns.
        working = {parent.row.id for parent in self._trader.parent_orders}
        rows = await self._history.decisions_after(self._trader.id, sleeve, start)
        reviewed = []
        for row in rows:
            if row.id in working or row.outcome is None:
                break
            if _seen(row):
                if (later := await self._later(row, rows)) is None:
                    break
                reviewed.append(_amended(row, review=self._review(row, later)))
            place = row.id
        more = len(rows) == PAGE and place > start
        if reviewed or more:
            await self._journal.write(*reviewed, key.record(place, self._trader.id))
        return reviewed, more

    async def _later(self, row: DiaryRow, rows: Sequence[DiaryRow]) -> Later | None:
        """Return the prices that were due, or None while they may still come."""
        due, pairs = row.time + REVIEW_AFTER, _seen(row)["prices"].keys()
        for other in rows:
            prices = _seen(other).get("prices", {})
            if abs(other.time - due) <= NEAR and pairs <= prices.keys():
                return Later(other.time, {pair: float(prices[pair]) for pair in pairs})
        end, now = round(due / MINUTE) * MINUTE, self._clock.now()
        if now < max(end, due + NEAR):
            return None
        try:
            closes = {pair: await self._close(pair, end) for pair in pairs}
        except VenueError:
            return None if now < due + PATIENCE else Later(end, {})
        return Later(end, {pair: close for pair, close in closes.items() if close})

    async def _close(self, pair: Pair, end: int) -> float | None:
        """Return a minute's close, or None if the venue has moved on without it."""
        market, opened = self._market, end - MINUTE
        held = market.candles.series.get((pair, MINUTE))
        if held and held.times[0] <= opened and end <= held.end:
            candles = held.until(end).last(1)
        else:
            candles = [*await self._history.candles(pair, MINUTE, opened)][:1]
            if not candles or candles[0].time != opened:
                candles = [*await market.prices.candles(pair, MINUTE, opened)][:1]
        if not candles:
            raise VenueError("The candle has not been served yet.")
        return candles[0].close if candles[0].time == opened else None

    def _review(self, row: DiaryRow, later: Later) -> dict[str, Any]:
        before = _seen(row)["prices"]
        moves = {pair: price / float(before[pair]) - 1 for pair, price in later.prices.items()}
        # All are graded by direction. Fees dwarf two minutes' move, so they would excuse any hold.
        call, move = Side.BUY, 0.0
        if row.side and row.pair in moves:
            call, move = row.side, moves[row.pair]
        elif not row.side and moves.keys() == before.keys():
            # Waiting is a call that what it holds will rise against what it could have bought.
            held = _seen(row)["held"]
            move = sum(each if pair in held else -each for pair, each in moves.items())
        return {
            "time": iso(later.time),
            "move_pct": {pair: percent(each) for pair, each in moves.items()},
            # In two minutes a price often stands still, which says nothing about the call.
            "right": is_right(call, move) if move else None,
        }

    def _may_reflect(self) -> bool:
        gap, last = self._reflect_every, self._memory.get(_REFLECTED) or 0
        return bool(gap and not within(gap, last, self._clock.now()))

    async def _reflect(self, row: DiaryRow) -> None:
        journal, trader = self._journal, self._trader.id
        rows = await self._history.decisions_until(trader, row.sleeve, row.id, REFLECTED_ROWS)
        lines = (_line(each) for each in rows if "review" in _seen(each))
        facts = "\n".join(["YOUR DECISIONS, AND THE PRICE TWO MINUTES LATER", *lines])
        reflection, answer = await reflect(self._reflector, facts)
        row = _amended(row, reflection=reflection)
        calls = Transcript(trader, answer.attempts, row.id, "reflection")
        await journal.write(row, calls, _REFLECTED.record(int(self._clock.now()), trader))


def _seen(row: DiaryRow) -> Mapping[str, Any]:
    return row.detail.get(WATCH, {}) if row.detail else {}


def _amended(row: DiaryRow, **added: Any) -> DiaryRow:
    return row._replace(detail={**(row.detail or {}), WATCH: {**_seen(row), **added}})


def _line(row: DiaryRow) -> str:
    moves = _seen(row)["review"]["move_pct"].items()
    then = ", ".join(f"{pair} {move:+.2f}%" for pair, move in moves) or "unknown"
    action = f"{row.side} {row.pair}" if row.side else "hold"
    return f"{iso(row.time)[11:19]} {action}: {in_quotes(row.reason)} Then: {then}."
