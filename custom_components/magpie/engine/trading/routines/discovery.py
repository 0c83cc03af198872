"""Finds an analyst new pairs, and keeps those on which its forecasts hold up."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...core.errors import VenueError
from ...core.market import Pair
from ...core.records import Note, Record, State, Transcript
from ...core.time import DAY
from ...deciders.analyst.blend import DISCOVERED, PROBATION, Blend
from ...deciders.analyst.forecast import SOURCES
from ...deciders.analyst.grades import SCORES, Score, score_of
from ...deciders.analyst.questions import ask_nominees
from ...deciders.analyst.tuning import ADJUSTMENT
from ...market.market import Market
from ...market.turnover import usd_turnover
from ..coins.universe import Universe
from ..state.keeper import Keeper
from ..state.trader import Trader

SEARCHED = "searched"
GRADUATED = "graduated"
NEW_A_DAY = 3
# Each costs a line in every prompt, and a request to the venue for every candle.
MAX_DISCOVERED = 9
MAX_CANDIDATES = 20
PROBATION_LASTS = 7 * DAY
GRADUATE_SAMPLES, GRADUATE_RATE = 8, 0.5
RETIRE_SAMPLES, RETIRE_RATE = 12, 0.4
# Of the floor. A quiet weekend should not retire a pair.
DRIED_UP = 0.5

type Found = dict[Pair, dict[str, Any]]


class Discovery:
    """Keeps one trader's own pairs. A pair that retires can still be sold."""

    def __init__(
        self, trader: Trader, blend: Blend, keeper: Keeper, market: Market, universe: Universe
    ) -> None:
        self._trader = trader
        self._blend = blend
        self._keeper = keeper
        self._market = market
        self._universe = universe
        self._memory = keeper.state[trader.id]

    async def run(self, today: int) -> None:
        """Search, once a day. If the venue does not answer, the next watch tries again."""
        if not discovers(self._trader):
            return
        if self._memory.get(SEARCHED) != today:
            with suppress(VenueError):
                await self._search(today)
        found = self._memory.get(DISCOVERED, {})
        await self._universe.set_extras(self._trader, {p: found[p]["status"] for p in found})

    async def _search(self, today: int) -> None:
        volumes = await usd_turnover(self._market)
        records: list[Record] = []
        found: Found = {}
        for pair, entry in self._memory.get(DISCOVERED, {}).items():
            if pair not in self._universe.shared:
                found |= self._judged(pair, entry, volumes.get(pair, 0), records)
        for pair in await self._newcomers(volumes, MAX_DISCOVERED - len(found), records):
            found[pair] = {"status": PROBATION, "since": int(self._keeper.clock.now())}
            text = f"enters on probation, with {_millions(volumes[pair])}"
            records.append(self._note(pair, text, volume_usd=round(volumes[pair])))
        trader = self._trader.id
        done = State(trader, SEARCHED, today), State(trader, DISCOVERED, found or None)
        await self._keeper.write(*done, *records)

    def _judged(
        self, pair: Pair, entry: dict[str, Any], volume: float, records: list[Record]
    ) -> Found:
        scores = [score_of(self._memory, pair, source) for source in SOURCES]
        score = Score(sum(each.samples for each in scores), sum(each.hits for each in scores))
        samples, hits, _ = score
        if volume < DRIED_UP * self._blend.volume_floor_usd:
            text = f"retires, with only {_millions(volume)}"
            records.append(self._note(pair, text, volume_usd=round(volume)))
            return {}
        if samples >= RETIRE_SAMPLES and hits / samples <= RETIRE_RATE:
            records.append(self._note(pair, f"retires, with {score}", samples=samples, hits=hits))
            return {}
        served = self._keeper.clock.now() >= entry["since"] + PROBATION_LASTS
        proven = samples >= GRADUATE_SAMPLES and hits / samples >= GRADUATE_RATE
        if entry["status"] == PROBATION and served and proven:
            records.append(self._note(pair, f"graduates, with {score}", samples=samples, hits=hits))
            return {pair: {**entry, "status": GRADUATED}}
        return {pair: entry}

    async def _newcomers(
        self, volumes: Mapping[Pair, float], room: int, records: list[Record]
    ) -> list[Pair]:
        # A score outlasts its pair by a month, which keeps one that has retired out for as long.
        known = {*self._trader.pairs, *self._memory.get(SCORES, ())}
        floor = self._blend.volume_floor_usd
        fresh = [pair for pair, volume in volumes.items() if volume >= floor and pair not in known]
        candidates = sorted(fresh, key=lambda pair: -volumes[pair])[:MAX_CANDIDATES]
        most = min(NEW_A_DAY, room)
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
        return Note(ADJUSTMENT, self._trader.id, int(self._keeper.clock.now()), data)


async def forget_discoveries(trader: Trader, keeper: Keeper, universe: Universe) -> None:
    """Take its own pairs from a trader whose strategy no longer looks for any."""
    if DISCOVERED in keeper.state[trader.id] and not (discovers(trader) or trader.entrant.fault):
        await universe.set_extras(trader, {})
        await keeper.write(State(trader.id, DISCOVERED, None), State(trader.id, SEARCHED, None))


def discovers(trader: Trader) -> bool:
    """Say whether a trader looks for pairs. One that is narrowed to some coins does not."""
    return trader.strategy.discovers


def _millions(volume: float) -> str:
    return f"{volume / 1e6:.1f} million USD traded a day"
