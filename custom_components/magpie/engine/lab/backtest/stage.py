"""Replays traders over one period. What does not depend on them is worked out once."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from math import lcm
from time import monotonic

import numpy as np

from ...accounting.trader import TraderConfig
from ...adapters.exchange import Exchange
from ...adapters.memory import MemoryJournal
from ...adapters.simulated.paper import InstantVenue
from ...data.feeds.stored import RecordedFeeds
from ...kernel import Portfolio, Setup, open_portfolio
from ...model.market import Pair
from ...model.time import DAY, HOUR, ManualClock
from ...trading.loop import WATCH_EVERY
from ..replay import Replay
from ..table import Times
from .job import common_currency
from .jumps import Foresight, JumpingReplay
from .plan import BacktestPlan
from .tape import CandleTape, RecordedCandles, Recording

# Real seconds between two calls to `breathe`.
BREATH = 0.002
# Without exits to follow or a model's daily work, a watch has next to nothing to do.
IDLE_WATCH = 28 * DAY
# How many computed values stay for the next portfolio. Each takes up to 50 bytes.
KEPT_VALUES = 2_000_000


class Stage:
    """Holds one portfolio at a time. The next one finds the series and their columns ready."""

    def __init__(
        self, plan: BacktestPlan, recordings: Mapping[Pair, Recording], clock: ManualClock
    ) -> None:
        """Take the recordings as the traders are to see them."""
        self.tables = {pair: recording.table for pair, recording in recordings.items()}
        self._plan = plan
        self._clock = clock
        self._tape = CandleTape(recordings, plan.job.fees, clock)
        self._candles = RecordedCandles(recordings)
        self._foresight = Foresight(self.tables, plan.start, plan.end)

    @property
    def times(self) -> Times:
        """Every close that the portfolio has reached."""
        return np.arange(self._plan.start, int(self._clock.time) + 1, self._plan.interval)

    async def open(self, configs: Sequence[TraderConfig], journal: MemoryJournal) -> Portfolio:
        """Go back to the start, and open a portfolio there."""
        job, clock, kept = self._plan.job, self._clock, self._candles.series.values()
        for series in kept:
            series.trim(KEPT_VALUES // len(kept))
        clock.set(self._plan.start)
        venue = InstantVenue(self._tape, clock)
        return await open_portfolio(
            Setup(
                currency=common_currency(self.tables),
                stake=job.stake,
                pairs=list(self.tables),
                zone=job.zone,
                configs=list(map(self._without_news_gate, configs)),
                exchange=Exchange(self._tape, venue, venue),
                feeds=RecordedFeeds(job.shown_notes, clock),
                journal=journal,
                clock=clock,
                candles=self._candles,
                checkpoints=False,
            )
        )

    async def replay(
        self,
        portfolio: Portfolio,
        breathe: Callable[[], None],
        stopped: Callable[[], object],
        *,
        jump: bool = True,
        after_watch: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Run to the end of the period, or until stopped. Without `jump` it runs every slot."""
        plan, clock, next_breath = self._plan, self._clock, 0.0
        asks_a_model = any(trader.asks_model for trader in portfolio.traders)
        routines = HOUR if asks_a_model else IDLE_WATCH
        watch_every = lcm(plan.interval, WATCH_EVERY if portfolio.monitor.needed else routines)
        replay = Replay(portfolio, clock, watch_every, plan.interval, after_watch)
        # A model's background jobs may have work at any watch.
        if jump and not asks_a_model:
            replay = JumpingReplay(portfolio, clock, watch_every, self._foresight)
        while clock.time < plan.end:
            await replay.step(plan.end)
            if monotonic() >= next_breath:
                breathe()
                next_breath = monotonic() + BREATH
            if stopped():
                break
        # The last candle may have set off a stop.
        await portfolio.watch()

    def _without_news_gate(self, config: TraderConfig) -> TraderConfig:
        """Switch off a count of headlines where there are none."""
        job, strategy = self._plan.job, config.strategy
        if strategy.risk.min_news_count and not job.has_headlines(config):
            strategy = replace(strategy, risk=replace(strategy.risk, min_news_count=0))
        return replace(config, strategy=strategy)
