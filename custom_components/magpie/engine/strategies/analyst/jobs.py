"""An analyst's daily work: it tunes its blend, looks for pairs and rewrites its lessons."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ...data.ranking import usd_turnover
from ...model.errors import VenueError
from ...model.market import Pair
from ...model.records import Note, Record, Transcript
from ...model.state import Memory, StateKey
from ...model.time import DAY, HOUR, Cadence, Timetable
from ...trading.jobs import DeciderJob, JobContext
from ..base import PairSearch
from ..lessons import ADJUSTMENT, LESSONS, revise_lessons
from .blend import DISCOVERED, GRADUATED, PROBATION, Blend, DiscoveredPair
from .forecast import BLEND, MODEL, SOURCES
from .learning import CALIBRATION, SCORES, HitCount, adjust, score_of, total_of, tuned
from .questions import ask_nominees

NEW_A_DAY = 3
# Each costs a line in every prompt, and a request to the venue for every candle.
MAX_DISCOVERED = 9
PAIR_SEARCH = PairSearch("discovery", MAX_DISCOVERED)
MAX_CANDIDATES = 20
PROBATION_LASTS = 7 * DAY
GRADUATE_SAMPLES, GRADUATE_RATE = 8, 0.5
RETIRE_SAMPLES, RETIRE_RATE = 12, 0.4
# Of the floor. A quiet weekend should not retire a pair.
DRIED_UP = 0.5
# In time for the morning's digest.
_DAILY = Cadence("day", 4 * HOUR)

type Found = dict[Pair, DiscoveredPair]


@dataclass(frozen=True, slots=True)
class LastTuning:
    """The day on which the dials were last tuned, and how many grades the model had then."""

    day: int
    samples: int


LAST_TUNING = StateKey("studied", LastTuning)
# The day of the last search for pairs.
SEARCHED = StateKey("searched", int)


class Discovery:
    """Keeps one trader's own pairs. A pair that retires can still be sold."""

    def __init__(self, blend: Blend, context: JobContext) -> None:
        self._blend = blend
        self._trader = context.trader
        self._memory = context.memory
        self._journal = context.journal
        self._market = context.market
        self._universe = context.universe
        self._clock = context.clock

    async def run(self, today: int) -> None:
        """Search, once a day. If the venue does not answer, the next watch tries again."""
        if not PAIR_SEARCH.is_on(self._trader.strategy):
            return
        if self._memory.get(SEARCHED) != today:
            with suppress(VenueError):
                await self._search(today)
        found = self._memory.get(DISCOVERED) or {}
        await self._universe.set_extras(self._trader, {p: found[p].status for p in found})

    async def _search(self, today: int) -> None:
        volumes = await usd_turnover(self._market)
        records: list[Record] = []
        found: Found = {}
        for pair, entry in (self._memory.get(DISCOVERED) or {}).items():
            if pair not in self._universe.shared:
                found |= self._reassessed(pair, entry, volumes.get(pair, 0), records)
        for pair in await self._newcomers(volumes, MAX_DISCOVERED - len(found), records):
            found[pair] = DiscoveredPair(PROBATION, int(self._clock.now()))
            text = f"enters on probation, with {_millions(volumes[pair])}"
            records.append(self._note(pair, text, volume_usd=round(volumes[pair])))
        trader = self._trader.id
        done = SEARCHED.record(today, trader), DISCOVERED.record(found or None, trader)
        await self._journal.write(*done, *records)

    def _reassessed(
        self, pair: Pair, entry: DiscoveredPair, volume: float, records: list[Record]
    ) -> Found:
        scores = [score_of(self._memory, pair, source) for source in SOURCES]
        score = HitCount(sum(each.samples for each in scores), sum(each.hits for each in scores))
        samples, hits, _ = score
        if volume < DRIED_UP * self._blend.volume_floor_usd:
            text = f"retires, with only {_millions(volume)}"
            records.append(self._note(pair, text, volume_usd=round(volume)))
            return {}
        if samples >= RETIRE_SAMPLES and hits / samples <= RETIRE_RATE:
            records.append(self._note(pair, f"retires, with {score}", samples=samples, hits=hits))
            return {}
        served = self._clock.now() >= entry.since + PROBATION_LASTS
        proven = samples >= GRADUATE_SAMPLES and hits / samples >= GRADUATE_RATE
        if entry.status == PROBATION and served and proven:
            records.append(self._note(pair, f"graduates, with {score}", samples=samples, hits=hits))
            return {pair: replace(entry, status=GRADUATED)}
        return {pair: entry}

    async def _newcomers(
        self, volumes: Mapping[Pair, float], places: int, records: list[Record]
    ) -> list[Pair]:
        # A score outlasts its pair by a month, which keeps one that has retired out for as long.
        known = {*self._universe.pairs_of(self._trader), *(self._memory.get(SCORES) or ())}
        floor = self._blend.volume_floor_usd
        fresh = [pair for pair, volume in volumes.items() if volume >= floor and pair not in known]
        candidates = sorted(fresh, key=lambda pair: -volumes[pair])[:MAX_CANDIDATES]
        most = min(NEW_A_DAY, places)
        if self._blend.nominate and candidates and most:
            offered = {pair: volumes[pair] for pair in candidates}
            named, answer = await ask_nominees(self._blend.models.fast, offered, most)
            records.append(Transcript(self._trader.id, answer.attempts, purpose="discovery"))
            if named is not None:
                return named
            records.append(self._note("The model", f"could not nominate pairs ({answer.cause})"))
        return candidates[:most]

    def _note(self, subject: str, text: str, **evidence: int) -> Note:
        data = {"text": f"{subject} {text}.", **evidence}
        return Note(ADJUSTMENT, self._trader.id, int(self._clock.now()), data)


async def forget_discoveries(context: JobContext) -> None:
    """Take its own pairs from a trader whose strategy no longer looks for any."""
    trader = context.trader
    if DISCOVERED in context.memory and not (
        PAIR_SEARCH.is_on(trader.strategy) or trader.config.fault
    ):
        await context.universe.set_extras(trader, {})
        await context.journal.write(
            DISCOVERED.record(None, trader.id), SEARCHED.record(None, trader.id)
        )


def _millions(volume: float) -> str:
    return f"{volume / 1e6:.1f} million USD traded a day"


class AnalystTuner(DeciderJob):
    """Tunes only the blend's dials, never the strategy or its risk policy."""

    def __init__(self, blend: Blend, context: JobContext) -> None:
        self._blend = blend
        self._trader = context.trader.id
        self._books = context.trader.books
        self._memory = context.memory
        self._journal = context.journal
        self._clock = context.clock
        self._discovery = Discovery(blend, context)
        self._timetable = Timetable(_DAILY, context.zone)

    async def run(self) -> None:
        """Do what has not been done today."""
        journal, now = self._journal, int(self._clock.now())
        today, memory = self._timetable.latest(now), self._memory
        await self._discovery.run(today)
        last = memory.get(LAST_TUNING) or LastTuning(0, 0)
        if not self._blend.learning or last.day == today:
            return
        samples = total_of(memory, MODEL).samples
        # Stored first, so that a restart cannot pay for the same day's lessons twice.
        done = LAST_TUNING.record(LastTuning(today, samples), self._trader)
        await journal.write(done, *adjust(self._trader, self._blend.dials, memory, now))
        if samples > last.samples:
            await journal.write(*await self._lessons(memory, now))

    async def _lessons(self, memory: Memory, now: int) -> list[Record]:
        model, old, card = self._blend.models.deep, memory.get(LESSONS), self._scorecard(memory)
        text, answer, records = await revise_lessons(model, self._trader, old, card, now)
        calls = Transcript(self._trader, answer.attempts, purpose="review")
        if text:
            return [calls, *records]
        failure = {"text": f"The model could not rewrite its lessons ({answer.cause})."}
        return [calls, Note(ADJUSTMENT, self._trader, now, failure)]

    def _scorecard(self, memory: Memory) -> str:
        dials = tuned(self._blend.dials, memory)
        return "\n".join(
            (
                "YOUR FORECASTS (`model`) AND MOMENTUM'S, GRADED ON THEIR SIGN AFTER 24 HOURS",
                *(f"{s}: {total_of(memory, s)}, weight {dials[s]:.2f}" for s in SOURCES),
                f"Blends that cleared the bar of {dials[BLEND]:.2f}: {total_of(memory, BLEND)}",
                *(
                    f"{pair}: " + ", ".join(f"{s} {score_of(memory, pair, s)}" for s in SOURCES)
                    for pair in memory.get(SCORES) or ()
                ),
                "",
                "YOUR CALIBRATION (a confidence of 0.7 should be right 7 times in 10)",
                *(_calibration_lines(memory) or ["None yet."]),
                "",
                self._profit_line(),
            )
        )

    def _profit_line(self) -> str:
        books = self._books
        costs = (held.cost for book in books.sleeves.values() for held in book.holdings.values())
        realised = sum(costs, books.cash) - books.funded
        return (
            f"YOUR REALISED PROFIT: {realised:+z.2f} on {books.funded:.2f} put in, after"
            f" {books.fees:.2f} in fees, from {books.buys} buys and {books.sells} sales."
            " Coins that are still held count at their cost."
        )


def _calibration_lines(memory: Memory) -> list[str]:
    return [
        f"Confidence {int(band) / 10:.1f} to {(int(band) + 1) / 10:.1f}: {score}"
        for band, score in sorted((memory.get(CALIBRATION) or {}).items())
    ]
