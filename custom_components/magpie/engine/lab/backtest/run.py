"""Runs a plan through the pipeline, and leaves its files in a folder."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time

from ...accounting.trader import TraderConfig
from ...adapters.memory import MemoryJournal
from ...adapters.sqlite.exports import trade_lines, write_csv
from ...model.events import Reviewed
from ...model.json import Json, amount
from ...model.ledger import Entry, RoundTrip
from ...model.llm import Answer, Model, Question
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow
from ...model.strategy import Strategy
from ...model.time import ManualClock, iso
from ...strategies.catalog import DECIDERS, needs_model
from ..caps import MAX_CALLS, MAX_COST, Cap
from .answers import AnswerCache
from .grid import Grid, document_of
from .job import common_currency
from .mask import Mask, NoMask
from .models import CappedModels, Send, send_directly
from .past_runs import RunStatus, could_decide, save_result, save_strategy
from .plan import BacktestPlan, Cached
from .report import write_report
from .results import (
    Result,
    Signals,
    closed_trades,
    curves,
    inaction_warnings,
    ledger_lines,
    result_of,
    unmasked,
)
from .reviews import BufferedJournal, replayed_reviews
from .stage import Stage

# How many of a rule's rows are written at a time. One loop over many is twice as fast.
RULE_BATCH = 200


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
        self.plan = replace(plan, job=replace(plan.job, cap=plan.check_cap()))
        self.folder = folder
        self.cancelled = False
        self.clock = ManualClock(plan.start)
        self._cache = cache
        self._send = send
        self._jump = jump
        self._created = time()
        self._mask = Mask(plan) if plan.job.masked else NoMask(plan)
        self._models: CappedModels | None = None
        self._reviews: list[Reviewed] = []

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
            "outage": self._models and self._models.outage,
        }

    async def complete(self, breathe: Callable[[], None] = lambda: None) -> Json:
        """Run to the end, or until cancelled or stopped, and return the result.

        It blocks, so it needs an event loop to itself. `breathe` may block too.
        """
        # What a kill leaves behind.
        save_result(self.folder, self._summary(RunStatus.INTERRUPTED))
        try:
            stage = Stage(self.plan, self._mask.recordings, self.clock)
            result = await self._complete(stage, breathe)
        except Exception as error:
            save_result(self.folder, self._summary(RunStatus.FAILED, str(error)))
            raise
        save_result(self.folder, result)
        return result

    async def rehearse(self, breathe: Callable[[], None]) -> tuple[int, bool]:
        """Only trade. Return how many answers were cached, and whether nothing stopped it."""
        stage = Stage(self.plan, self._mask.recordings, self.clock)
        await self._trade(stage, self.plan.job.configs, breathe)
        return self._models.cached if self._models else 0, not self._stopped()

    async def _complete(self, stage: Stage, breathe: Callable[[], None]) -> Json:
        results = await self._trade(stage, self.plan.job.configs, breathe)
        return self._conclude(results)

    async def _trade(
        self, stage: Stage, configs: Sequence[TraderConfig], breathe: Callable[[], None]
    ) -> list[Result]:
        """Replay some traders, write their diary and ledger, and measure them."""
        kinds = {Entry, RoundTrip}
        journal = BufferedJournal(kinds) if self.plan.reviews else MemoryJournal(kinds)
        async with AsyncExitStack() as files:
            if self.plan.job.asks_a_model:
                cache = files.enter_context(closing(AnswerCache(self._cache)))
                cap, spare = self.plan.job.cap, self.plan.job.spare
                # It got by without a cap since the cache had every answer, which may have changed.
                cap = Cap(max_calls=0) if cap == Cap() else cap
                self._models = CappedModels(cap, spare, cache, self._send, self._mask.question)
            portfolio = await stage.open(list(map(self._configured, configs)), journal)
            names = {trader.id: trader.config.name for trader in portfolio.traders}
            file = (self.folder / "signals.csv").open("w", encoding="utf-8", newline="")
            signals = Signals(files.enter_context(file), names, self._mask, self.plan.interval)
            files.callback(signals.finish)
            portfolio.events.on(DiaryRow, signals.on_row)
            portfolio.events.on(Reviewed, self._reviews.append)
            review = None
            if isinstance(journal, BufferedJournal):
                reviews = replayed_reviews(portfolio, journal, stage.tables, self.folder)
                review = (await files.enter_async_context(reviews)).run_due

            # A model's next row may be minutes away, so none waits for it.
            batch = 0 if self.plan.job.asks_a_model else RULE_BATCH

            def flush_and_breathe() -> None:
                signals.flush(batch)
                breathe()

            await stage.replay(
                portfolio, flush_and_breathe, self._stopped, jump=self._jump, after_watch=review
            )
        ledger = [record for record in journal.records if type(record) is Entry]
        write_csv(self.folder / "ledger.csv", ledger_lines(ledger, names, self._mask))
        trips = [unmasked(each, self._mask) for each in journal.records if type(each) is RoundTrip]
        write_csv(self.folder / "trades.csv", trade_lines(trips, names))
        return [
            result_of(
                trader,
                ledger,
                closed_trades(trader, trips, self._mask),
                signals,
                stage.times,
                stage.tables,
            )
            for trader in portfolio.traders
        ]

    def _configured(self, config: TraderConfig) -> TraderConfig:
        models = config.models
        if models and self._models:
            models = self._models.models(models)
        return replace(config, strategy=self._mask.strategy(config.strategy), models=models)

    def _stopped(self) -> object:
        return self.cancelled or (self._models and self._models.stopped)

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
        summary["warnings"] += (
            f"{review.name} kept its lessons: the review at {review.time} failed ({review.cause})."
            for review in self._reviews
            if not review.ok
        )
        summary["reviews"] = list(map(asdict, self._reviews))
        summary |= {"traders": [result.figures for result in results], "curves": curves(results)}
        summary |= results[0].closed
        if not needs_model(strategy := self.plan.job.configs[0].strategy) and strategy.document:
            save_strategy(self.folder, document_of(strategy))
            summary["can_race"] = True
        write_report(self.folder / "report.html", summary, results, self.plan, self._mask)
        return summary

    def _summary(self, status: RunStatus, message: str = "") -> Json:
        job, estimate = self.plan.job, self.plan.estimate()
        brain = job.configs[0]
        masking = "masked" if job.masked else "contaminated"
        return self.progress() | {
            "status": status,
            "message": message,
            "created": iso(self._created),
            **{key: estimate[key] for key in ("start", "end", "interval", "warnings")},
            "decider": brain.strategy.decider,
            "settings": _settings_of(brain.strategy, job.grid),
            "models": _models_of(brain),
            "pairs": list(self.plan.recordings),
            "sources": {pair: each.source for pair, each in self.plan.recordings.items()},
            "currency": common_currency(self.plan.recordings),
            "stake": amount(job.stake),
            "fee_pct": {kind: amount(100 * fee) for kind, fee in job.fees._asdict().items()},
            "time_zone": str(job.zone),
            "masking": masking if job.asks_a_model else None,
            "aliases": {alias: pair for alias, (pair, _) in self._mask.real.items()},
            "traders": [],
            "curves": None,
            "can_race": False,
        }


async def with_cached(
    plan: BacktestPlan, cache: Path, breathe: Callable[[], None] = lambda: None
) -> BacktestPlan:
    """Return the plan with what the cache has for it. It asks no model, and blocks as a run does.

    Each prompt depends on the answers before it, so only a replay can tell which are cached.
    """
    if not (plan.job.asks_a_model and cache.exists()):  # noqa: ASYNC240
        return plan
    lacking: list[int] = []

    async def stop(model: Model, question: Question, wait: float) -> Answer:
        lacking.append(int(run.clock.time))
        return Answer((), cause=Cause.CANCELLED)

    job = replace(plan.job, cap=Cap(Decimal(MAX_COST), MAX_CALLS), spare=None)
    with TemporaryDirectory() as folder:
        run = Run(replace(plan, job=job), Path(folder), cache, stop)
        answers, finished = await run.rehearse(breathe)
    return replace(plan, cached=Cached(answers, None if finished else min(lacking, default=0)))


def _settings_of(strategy: Strategy, grid: Grid | None) -> str:
    """Write what a rule was set to, less the values that a sweep tried."""
    if needs_model(strategy) or not strategy.document:
        return ""
    decider = dict(document_of(strategy)["decider"])
    params = decider.pop("params", {})
    left_out = {"type", *(name.rpartition(".")[2] for name in (grid.axes if grid else ()))}
    return "; ".join(f"{key}: {v}" for key, v in (decider | params).items() if key not in left_out)


def _models_of(config: TraderConfig) -> list[str]:
    """Name the models that a trader's slots ask."""
    strategy, models = config.strategy, config.models
    if not (models and needs_model(strategy)):
        return []
    asks = DECIDERS[strategy.decider].asks
    asked = (model for each in strategy.sleeves for model in asks(strategy.options, models, each))
    return sorted({model.label for model in asked})
