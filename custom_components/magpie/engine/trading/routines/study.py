"""An analyst's daily work: it tunes its blend, looks for pairs and rewrites its lessons."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from ...core.cadence import Cadence, Timetable
from ...core.records import Note, Record, State, Transcript
from ...core.time import HOUR
from ...deciders.analyst.blend import Blend
from ...deciders.analyst.forecast import BLEND, MODEL, SOURCES
from ...deciders.analyst.grades import SCORES, score_of, total_of
from ...deciders.analyst.tuning import ADJUSTMENT, adjust, tuned
from ...deciders.lessons import LESSONS, revise_lessons
from ..state.keeper import Keeper
from .discovery import Discovery

STUDIED = "studied"
# In time for the morning's digest.
_DAILY = Cadence("day", 4 * HOUR)


class Study:
    """It is given the blend and the trader's id, and never its strategy or risk policy."""

    def __init__(
        self, trader: str, blend: Blend, keeper: Keeper, discovery: Discovery, zone: tzinfo
    ) -> None:
        self._trader = trader
        self._blend = blend
        self._keeper = keeper
        self._discovery = discovery
        self._timetable = Timetable(_DAILY, zone)

    async def run(self) -> None:
        """Do what has not been done today."""
        keeper, now = self._keeper, int(self._keeper.clock.now())
        today, memory = self._timetable.latest(now), keeper.state[self._trader]
        await self._discovery.run(today)
        last = memory.get(STUDIED, {"day": None, "samples": 0})
        if not self._blend.learning or last["day"] == today:
            return
        samples = total_of(memory, MODEL).samples
        # Stored first, so that a restart cannot pay for the same day's lessons twice.
        done = State(self._trader, STUDIED, {"day": today, "samples": samples})
        await keeper.write(done, *adjust(self._trader, self._blend.dials, memory, now))
        if samples > last["samples"]:
            await keeper.write(*await self._lessons(memory, now))

    async def _lessons(self, memory: Mapping[str, Any], now: int) -> list[Record]:
        model, old, card = self._blend.models.deep, memory.get(LESSONS), self._scorecard(memory)
        text, answer, records = await revise_lessons(model, self._trader, old, card, now)
        calls = Transcript(self._trader, answer.attempts, purpose="review")
        if text:
            return [calls, *records]
        failure = {"text": f"The model could not rewrite its lessons ({answer.cause})."}
        return [calls, Note(ADJUSTMENT, self._trader, now, failure)]

    def _scorecard(self, memory: Mapping[str, Any]) -> str:
        dials = tuned(self._blend.dials, memory)
        return "\n".join(
            (
                "YOUR FORECASTS (`model`) AND MOMENTUM'S, GRADED ON THEIR SIGN AFTER 24 HOURS",
                *(f"{s}: {total_of(memory, s)}, weight {dials[s]:.2f}" for s in SOURCES),
                f"Blends that cleared the bar of {dials[BLEND]:.2f}: {total_of(memory, BLEND)}",
                *(
                    f"{pair}: " + ", ".join(f"{s} {score_of(memory, pair, s)}" for s in SOURCES)
                    for pair in memory.get(SCORES, {})
                ),
            )
        )
