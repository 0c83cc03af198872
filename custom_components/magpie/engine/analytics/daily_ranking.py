"""The ranking test, live: each model ranks the most traded coins once a day. It never trades."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..adapters.llm.pricing import Cost
from ..model.errors import RefusalError, VenueError
from ..model.events import EdgeFound, EventBus, RankingsChanged
from ..model.llm import Model
from ..model.market import Pair, Snapshot
from ..model.outcomes import PASSING_CAUSES, Cause
from ..model.records import RANKING_PURPOSE, Record, Transcript
from ..model.retry import RetryPolicy
from ..model.state import StateKey, StateStore
from ..model.strategy import Strategy
from ..model.time import DAY, HOUR, MINUTE, Clock, misdated, within
from ..risk.engine import RiskEngine
from ..strategies.briefing import PromptOptions
from ..strategies.catalog import DAYS_A_MONTH
from ..strategies.ranking import (
    CONTROLS,
    ask_ranking,
    ranking_question,
    ranking_size,
)
from ..trading.gate import DecisionGate
from ..trading.schedule import Schedules
from .edge import PANEL_SIZE, Edge, Finding, RankingTest, day_score
from .performance import PerformanceTracker
from .ranking_market import Fetched, OpenRanking, RankingMarket

# A record's first minutes belong to its first decisions.
FIRST_AFTER = 15 * MINUTE
# No question is begun this long before a slot, unless its sleeve runs more than hourly.
CLEAR_OF_SLOTS = 5 * MINUTE
RETRY = RetryPolicy((HOUR, 3 * HOUR), max_tries=3)
# A coin that lacks a price for this long after an answer's day will not get one.
_GIVE_UP_AFTER = DAY


@dataclass(frozen=True, slots=True)
class LastRanking:
    """The latest question, with its answer or the `cause` of there being none.

    `tries` counts the day's calls to the model, which leaves out those that could not be made.
    """

    time: int
    tries: int
    pairs: list[Pair] = field(default_factory=list)
    reason: str = ""
    cause: Cause | None = None
    message: str = ""


@dataclass(frozen=True, slots=True)
class Rankings:
    """The daily rankings of the track record that began at `since`.

    `scores` has None for a day without a usable answer, and `controls` the scores of the other
    days. `unscored` counts the answers whose prices could not be had. `told` are the findings that
    have been announced. `tried` counts the portfolio's records that had been scored by then, and
    is kept here so that the best of many takes its higher bar along to another portfolio.
    """

    since: int
    scores: list[float | None] = field(default_factory=list)
    controls: dict[str, list[float]] = field(default_factory=dict)
    open: list[OpenRanking] = field(default_factory=list)
    last: LastRanking | None = None
    unscored: int = 0
    told: list[str] = field(default_factory=list)
    tried: int = 0


# A trader's own. Whatever moves a track record to another trader moves this value with it.
RANKINGS = StateKey("rankings", Rankings)


class LiveResult(NamedTuple):
    """A trader's result, and those of the controls on the same days."""

    edge: Edge
    controls: Mapping[str, Edge]


class DailyRankings:
    """Asks one trader at a time, once its last answer's day is over, so that no days overlap."""

    def __init__(
        self,
        traders: Sequence[Trader],
        performance: PerformanceTracker,
        schedules: Schedules,
        gate: DecisionGate,
        risk: RiskEngine,
        market: RankingMarket,
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        clock: Clock,
    ) -> None:
        self._traders = traders
        self._performance = performance
        self._schedules = schedules
        self._gate = gate
        self._risk = risk
        self._market = market
        self._journal = journal
        self._state = state
        self._events = events
        self._clock = clock
        self._running = asyncio.Lock()
        self._results: dict[str, LiveResult] = {}
        self._tested_with: tuple[float, int] | None = None
        self._unasked = _test(Rankings(0), *self._terms)
        self._unpriced_at = 0.0

    def of(self, trader: str) -> Rankings:
        """Return the rankings of a trader's present record, by its id."""
        since, stored = self._performance.records[trader].evidence_since, self._state.of(trader)
        rankings = stored.get(RANKINGS)
        return rankings if rankings and rankings.since == since else Rankings(since)

    def result(self, trader: str) -> LiveResult:
        """Return what the test says of a trader's present record."""
        return self._results.get(trader, self._unasked)

    def next_time(self, trader: str) -> float:
        """Return from when a trader may be asked again."""
        rankings, now = self.of(trader), self._clock.now()
        if (last := rankings.last) is None:
            return rankings.since + FIRST_AFTER
        if misdated(last.time, now):
            return now
        passing = last.cause in PASSING_CAUSES or last.cause is Cause.BUDGET
        if passing and RETRY.allows_retry(last.tries):
            return last.time + RETRY.pause(max(last.tries, 1))
        return last.time + DAY

    async def start(self) -> None:
        """Work out the results of what is stored."""
        await self._refresh(self._state.every(RANKINGS).keys() & self._performance.records.keys())

    async def run_due(self) -> None:
        """Score the answers whose day is over, and ask the traders that are due."""
        async with self._running:
            if self._terms != self._tested_with:
                await self.start()
            await self._score()
            now = self._clock.now()
            due = [trader for trader in self._rankers() if self.next_time(trader.id) <= now]
            if due and self._may_ask():
                await self._ask_all(due)

    async def run_now(self) -> None:
        """Ask every trader that has no answer running. Raises RefusalError."""
        if not self._risk.may_run_jobs:
            raise RefusalError("ranking_paused")
        async with self._running:
            now = self._clock.now()
            due = [
                trader
                for trader in self._rankers()
                if not any(within(DAY, each.time, now) for each in self.of(trader.id).open)
            ]
            if not due:
                raise RefusalError("nothing_to_rank")
            await self._ask_all(due, at_once=True)

    @property
    def _terms(self) -> tuple[float, int]:
        """The hurdle and the number tried, which every result depends on."""
        return self._market.hurdle, self._tried or 1

    @property
    def _tried(self) -> int:
        return max((each.tried for each in self._state.every(RANKINGS).values()), default=0)

    def _rankers(self) -> dict[Trader, Model]:
        return {trader: model for trader in self._traders if (model := trader.config.ranks_with)}

    def _may_ask(self) -> bool:
        now = self._clock.now()
        return self._risk.may_run_jobs and not any(
            within(CLEAR_OF_SLOTS, now, schedule.next_run)
            for trader in self._traders
            for schedule in self._schedules[trader.id].sleeves.values()
            if trader.asks_model and (cadence := schedule.sleeve.cadence)
            if cadence.slots_a_day <= DAY / HOUR
        )

    async def _ask_all(self, traders: Sequence[Trader], *, at_once: bool = False) -> None:
        try:
            panel = await self._market.panel(traders)
        except VenueError as error:
            for trader in traders:
                await self._fail(trader, Cause.NO_PRICES, str(error))
            return
        for trader in traders:
            await self._gate.async_wait()
            if self._risk.may_run_jobs if at_once else self._may_ask():
                await self._ask(trader, panel)

    async def _ask(self, trader: Trader, panel: Snapshot) -> None:
        pairs = sorted(panel.quotes)
        # Its indicators run over thousands of candles.
        question = await asyncio.to_thread(
            ranking_question, panel, pairs, trader.strategy, trader.feeds
        )
        ranking, answer = await ask_ranking(self._rankers()[trader], question, pairs)
        calls = (
            [Transcript(trader.id, answer.attempts, purpose=RANKING_PURPOSE)]
            if answer.attempts
            else []
        )
        if ranking is None:
            await self._fail(trader, answer.cause or Cause.MALFORMED, answer.message, calls)
            return
        rankings, now = self.of(trader.id), int(self._clock.now())
        tries = self._tries(rankings)
        controls = {name: order for name, rank in CONTROLS.items() if (order := rank(panel, pairs))}
        opened, scores = OpenRanking(now, ranking.pairs, controls), list(rankings.scores)
        if tries:
            # The day was counted as unanswered at its first try.
            del scores[-1 - scores[::-1].index(None)]
        last = LastRanking(now, tries + 1, ranking.pairs, ranking.reason)
        stored = replace(rankings, scores=scores, open=[*rankings.open, opened], last=last)
        await self._store(trader.id, stored, *calls)
        if mids := await self._market.mids(pairs, now):
            priced = [*rankings.open, replace(opened, mids=mids)]
            await self._store(trader.id, replace(stored, open=priced))

    async def _fail(
        self, trader: Trader, cause: Cause, message: str, calls: Sequence[Transcript] = ()
    ) -> None:
        """Store a failure. It counts against the model once a day, and only if it was called."""
        rankings = self.of(trader.id)
        tries = self._tries(rankings)
        scores = [*rankings.scores, None] if calls and not tries else rankings.scores
        last = LastRanking(int(self._clock.now()), tries + len(calls), cause=cause, message=message)
        await self._store(trader.id, replace(rankings, scores=scores, last=last), *calls)

    def _tries(self, rankings: Rankings) -> int:
        """Return how many calls have failed on the question that is being asked again."""
        last = rankings.last
        return (
            last.tries if last and last.cause and within(DAY, last.time, self._clock.now()) else 0
        )

    async def _score(self) -> None:
        now = self._clock.now()
        over = [
            (trader, each)
            for trader in self._traders
            for each in self.of(trader.id).open
            if each.time + DAY <= now or misdated(each.time, now)
        ]
        if not over or self._journal.failing or within(RETRY.pause(1), self._unpriced_at, now):
            return
        fetched: Fetched = {}
        for trader, each in over:
            try:
                returns = await self._market.returns(each, fetched)
            except VenueError:
                self._unpriced_at = now
                return
            if returns or not within(DAY + _GIVE_UP_AFTER, each.time, now):
                await self._close(trader, each, returns)
            else:
                self._unpriced_at = now

    async def _close(
        self, trader: Trader, ranking: OpenRanking, returns: Mapping[Pair, float] | None
    ) -> None:
        before = self.of(trader.id)
        after = replace(before, open=[each for each in before.open if each != ranking])
        if returns is None:
            await self._store(trader.id, replace(after, unscored=before.unscored + 1))
            return
        score = partial(_score_of, returns)
        controls = before.controls | {
            name: [*before.controls.get(name, ()), score(order)]
            for name, order in ranking.controls.items()
        }
        after = replace(after, scores=[*before.scores, score(ranking.pairs)], controls=controls)
        first = all(each is None for each in before.scores)
        await self._store(trader.id, replace(after, tried=self._tried + first))
        await self._announce(trader)

    async def _announce(self, trader: Trader) -> None:
        rankings, edge = self.of(trader.id), self.result(trader.id).edge
        findings = {"beats_chance": edge.beats_chance, "pays_fees": edge.pays_fees}
        reached = (f"{k} {v}" for k, v in findings.items() if v is not Finding.UNDECIDED)
        if new := [each for each in reached if each not in rankings.told]:
            await self._store(trader.id, replace(rankings, told=[*rankings.told, *new]))
            model = trader.decider.label
            self._events.emit(EdgeFound(trader.id, model, edge.beats_chance, edge.pays_fees))

    async def _store(self, trader: str, rankings: Rankings, *also: Record) -> None:
        rankings = replace(rankings, tried=max(rankings.tried, self._tried))
        await self._journal.write(RANKINGS.record(rankings, trader), *also)
        await self._refresh({trader, *(self._results if self._terms != self._tested_with else ())})

    async def _refresh(self, traders: Iterable[str]) -> None:
        terms = self._tested_with = self._terms
        self._unasked = _test(Rankings(0), *terms)
        for trader in traders:
            self._results[trader] = await asyncio.to_thread(_test, self.of(trader), *terms)
            self._events.emit(RankingsChanged())


def ranking_cost(model: Model | None, strategy: Strategy) -> Cost:
    """Return what a month of daily rankings costs, if there is a model that is asked them."""
    prompt, size = PromptOptions.of(strategy.options), ranking_size(strategy, PANEL_SIZE)
    return prompt.cost(model, round(DAYS_A_MONTH), size) if model else Cost()


def _score_of(returns: Mapping[Pair, float], order: Sequence[Pair]) -> float:
    return round(day_score([returns[pair] for pair in order]), 6)


def _test(rankings: Rankings, hurdle: float, tried: int) -> LiveResult:
    def result(scores: Iterable[float | None], tried: int) -> Edge:
        test = RankingTest(hurdle, tried)
        for score in scores:
            test.add(score)
        return test.result()

    controls = {name: result(rankings.controls.get(name, ()), 1) for name in CONTROLS}
    return LiveResult(result(rankings.scores, tried), controls)
