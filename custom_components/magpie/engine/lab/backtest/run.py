"""Runs a plan through the pipeline, and leaves its files in a folder."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from math import lcm
from pathlib import Path
from time import monotonic, time

import numpy as np

from ...accounting.trader import TraderConfig
from ...adapters.exchange import Exchange
from ...adapters.memory import MemoryJournal
from ...adapters.simulated.paper import InstantVenue
from ...adapters.sqlite.exports import write_csv
from ...data.feeds.stored import RecordedFeeds
from ...kernel import Portfolio, Setup, open_portfolio
from ...model.json import Json, amount
from ...model.ledger import Entry
from ...model.outcomes import Outcome
from ...model.records import DiaryRow
from ...model.time import DAY, HOUR, ManualClock, iso
from ...trading.loop import WATCH_EVERY
from ..replay import Replay
from .job import common_currency
from .jumps import JumpingReplay
from .mask import Mask, NoMask
from .models import AnswerCache, CappedModels, Send, send_directly
from .past_runs import RunStatus, could_decide, save_result
from .plan import BacktestPlan
from .report import write_report
from .results import Result, Signals, curves, inaction_warnings, ledger_lines, result_of
from .tape import CandleTape, RecordedCandles

# Real seconds between two calls to `breathe`.
BREATH = 0.002
# Without exits to follow or a model's daily work, a watch has next to nothing to do.
IDLE_WATCH = 28 * DAY


class Run:
    """One backtest. Another thread may read `progress` and call `cancel`."""

    def __init__(
        self,
        plan: BacktestPlan,
        folder: Path,
        cache: Path,
        send: Send = send_directly,
        *,
        jump: bool = True,
    ) -> None:
        """Raise RefusalError if the plan lacks a cap. Without `jump` it runs every slot."""
        plan.check_cap()
        self.plan = plan
        self.folder = folder
        self.cancelled = False
        self.clock = ManualClock(plan.start)
        self._cache = cache
        self._send = send
        self._jump = jump
        self._created = time()
        self._mask = Mask(plan) if plan.job.masked else NoMask(plan)
        self._tables = {pair: each.table for pair, each in self._mask.recordings.items()}
        self._models: CappedModels | None = None

    def cancel(self) -> None:
        """End the run after its present step."""
        self.cancelled = True

    def progress(self) -> Json:
        """Say how far it has come."""
        plan, reached = self.plan, self.clock.time
        return {
            "id": self.folder.name,
            "name": plan.job.configs[0].name,
            "progress": (reached - plan.start) / (plan.end - plan.start),
            "reached": iso(reached),
            "spending": self._models and self._models.view(),
        }

    async def complete(self, breathe: Callable[[], None] = lambda: None) -> Json:
        """Run to the end, or until cancelled or stopped, and return the result.

        It blocks, so it needs an event loop to itself. `breathe` may block too.
        """
        # What a kill leaves behind.
        save_result(self.folder, self._summary(RunStatus.INTERRUPTED))
        try:
            result = await self._complete(breathe)
        except Exception as error:
            save_result(self.folder, self._summary(RunStatus.FAILED, str(error)))
            raise
        save_result(self.folder, result)
        return result

    async def _complete(self, breathe: Callable[[], None]) -> Json:
        journal = MemoryJournal({Entry})
        with ExitStack() as files:
            if self.plan.job.asks_a_model:
                cache = files.enter_context(closing(AnswerCache(self._cache)))
                caps = self.plan.job.cap, self.plan.job.spare
                self._models = CappedModels(*caps, cache, self._send, self._mask.question)
            portfolio = await open_portfolio(self._setup(journal))
            names = {trader.id: trader.config.name for trader in portfolio.traders}
            file = (self.folder / "signals.csv").open("w", encoding="utf-8", newline="")
            signals = Signals(files.enter_context(file), names, self._mask, self.plan.interval)
            files.callback(signals.finish)
            portfolio.events.on(DiaryRow, signals.on_row)
            await self._replay(portfolio, signals, breathe)
        ledger = [record for record in journal.records if type(record) is Entry]
        write_csv(self.folder / "ledger.csv", ledger_lines(ledger, names, self._mask))
        times = np.arange(self.plan.start, int(self.clock.time) + 1, self.plan.interval)
        return self._conclude(
            [
                result_of(trader, ledger, signals, times, self._tables)
                for trader in portfolio.traders
            ]
        )

    def _setup(self, journal: MemoryJournal) -> Setup:
        job, clock, recordings = self.plan.job, self.clock, self._mask.recordings
        tape = CandleTape(recordings, job.fees, clock)
        venue = InstantVenue(tape, clock)
        return Setup(
            currency=common_currency(recordings),
            stake=job.stake,
            pairs=list(recordings),
            zone=job.zone,
            configs=list(map(self._configured, job.configs)),
            exchange=Exchange(tape, venue, venue),
            feeds=RecordedFeeds(() if job.masked else job.feed_notes, clock),
            journal=journal,
            clock=clock,
            candles=RecordedCandles(recordings),
        )

    def _configured(self, config: TraderConfig) -> TraderConfig:
        job, models = self.plan.job, config.models
        strategy = self._mask.strategy(config.strategy)
        if strategy.risk.min_news_count and (job.masked or not job.feed_notes):
            strategy = replace(strategy, risk=replace(strategy.risk, min_news_count=0))
        if models and self._models:
            models = self._models.models(models)
        return replace(config, strategy=strategy, models=models)

    async def _replay(
        self, portfolio: Portfolio, signals: Signals, breathe: Callable[[], None]
    ) -> None:
        plan, models, next_breath = self.plan, self._models, 0.0
        routines = HOUR if plan.job.asks_a_model else IDLE_WATCH
        watch_every = lcm(plan.interval, WATCH_EVERY if portfolio.monitor.needed else routines)
        replay = Replay(portfolio, self.clock, watch_every, plan.interval)
        # A model's background jobs may have work at any watch.
        if self._jump and not plan.job.asks_a_model:
            replay = JumpingReplay(portfolio, self.clock, watch_every, self._tables, plan.end)
        while self.clock.time < plan.end:
            await replay.step(plan.end)
            if monotonic() >= next_breath:
                signals.flush()
                breathe()
                next_breath = monotonic() + BREATH
            if self.cancelled or (models and models.stopped):
                break
        # The last candle may have set off a stop.
        await portfolio.watch()

    def _conclude(self, results: list[Result]) -> Json:
        stopped = self._models and self._models.stopped
        brain = results[0].figures
        if self.cancelled:
            summary = self._summary(RunStatus.CANCELLED)
        elif stopped:
            summary = self._summary(RunStatus.STOPPED, stopped.message or str(stopped.cause))
        elif brain["outcomes"][Outcome.FAILED] and not could_decide(brain):
            message = f"{brain['name']} could not decide even once, so it has no result."
            summary = self._summary(RunStatus.FAILED, message)
        else:
            summary = self._summary(RunStatus.DONE)
        summary["warnings"] += inaction_warnings(results)
        summary |= {"traders": [result.figures for result in results], "curves": curves(results)}
        write_report(self.folder / "report.html", summary, results, self.plan, self._mask)
        return summary

    def _summary(self, status: RunStatus, message: str = "") -> Json:
        job, estimate = self.plan.job, self.plan.estimate()
        masking = "masked" if job.masked else "contaminated"
        return self.progress() | {
            "status": status,
            "message": message,
            "created": iso(self._created),
            **{key: estimate[key] for key in ("start", "end", "interval", "warnings")},
            "pairs": list(self.plan.recordings),
            "currency": common_currency(self.plan.recordings),
            "stake": amount(job.stake),
            "fee_pct": {kind: amount(100 * fee) for kind, fee in job.fees._asdict().items()},
            "time_zone": str(job.zone),
            "masking": masking if job.asks_a_model else None,
            "aliases": {alias: pair for alias, (pair, _) in self._mask.real.items()},
            "traders": [],
            "curves": None,
        }
