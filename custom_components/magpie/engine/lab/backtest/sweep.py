"""Runs every variant of a grid through the pipeline, and then the winner as any backtest."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
import multiprocessing
import os
from pathlib import Path
import signal
from threading import Thread
from typing import NamedTuple

import numpy as np

from ...accounting.trader import TraderConfig
from ...adapters.memory import MemoryJournal
from ...model.json import Json, amount, percent
from ...model.ledger import Entry, EntryKind
from ...model.outcomes import Origin, Outcome
from ...model.records import DiaryRow
from ...model.time import DAY
from ..table import Times
from .grid import Grid, Variant
from .holdout import EquitySample, Holdout
from .mask import NoMask
from .models import Send, send_directly
from .past_runs import RunStatus
from .plan import BacktestPlan
from .results import EquityCurve
from .run import Run
from .stage import Stage

# Seconds between two looks at other processes' progress.
_POLL = 0.1
_UNABLE = (Outcome.FAILED, Outcome.MISSED)


class StoppedError(Exception):
    """A variant was stopped before its end, and has no figures."""


class Measured(NamedTuple):
    """A variant's figures, and its samples beside the hodler's."""

    figures: Json
    sample: EquitySample
    hodler: EquitySample | None


class Sampler:
    """Runs variants one after the other, and writes no file."""

    def __init__(self, plan: BacktestPlan, grid: Grid, stage: Stage, mask: NoMask) -> None:
        """Take the mask of the stage's candles, which has one if an arm asks a model."""
        self._plan = plan
        self._mask = mask
        self._grid = grid
        self._stage = stage
        self._edges = grid.edges(plan.start, plan.end, plan.interval)
        self._marks: Times = np.union1d(
            np.arange(plan.start, plan.end, DAY), [*self._edges, plan.end]
        )

    async def measure(
        self,
        place: int,
        breathe: Callable[[], None] = lambda: None,
        stopped: Callable[[], object] = lambda: False,
    ) -> Measured:
        """Run one variant. The first also brings the hodler's sample. Raises StoppedError."""
        variant, stage, journal = self._grid.variants[place], self._stage, MemoryJournal({Entry})
        config = replace(self._plan.job.configs[0], strategy=self._mask.strategy(variant.strategy))
        portfolio, unable = await stage.open([config], journal), Counter[str]()

        def count(row: DiaryRow) -> None:
            if row.outcome in _UNABLE and row.trader == config.id:
                unable[row.outcome] += row.count

        portfolio.events.on(DiaryRow, count)
        await stage.replay(portfolio, breathe, stopped)
        if stopped():
            raise StoppedError
        own, hodler = (
            [entry for entry in journal.records if type(entry) is Entry and entry.trader == each.id]
            for each in portfolio.traders
        )
        books, curve = portfolio.brain.books, self._curve(own)
        sample, split = self._sample(own, curve), int(curve.times.searchsorted(self._split))
        before = int(sample.buys[self._marks.searchsorted(self._split)])
        held_out = _part(curve, split, None, books.buys - before) if self._edges else None
        figures = {
            "params": variant.view(),
            **_part(curve, 0, None, books.buys),
            "sells": books.sells,
            "fees": amount(books.fees),
            **{str(outcome): unable[outcome] for outcome in _UNABLE},
            "before": _part(curve, 0, split + 1, before),
            "holdout": held_out,
        }
        return Measured(
            figures, sample, None if place else self._sample(hodler, self._curve(hodler))
        )

    def holdout(self, measured: Sequence[Measured]) -> Holdout:
        """Take every variant in the grid's order, and pick the winner."""
        (hodler,) = filter(None, (each.hodler for each in measured))
        fee = float(self._grid.variants[0].strategy.orders.worst_fee(self._plan.job.fees))
        samples = [each.sample for each in measured]
        return Holdout(self._grid, self._marks, self._edges, samples, hodler, fee)

    @property
    def _split(self) -> int:
        return self._edges[0] if self._edges else self._plan.end

    def _curve(self, entries: list[Entry]) -> EquityCurve:
        """Value a ledger, and each fold's start before its orders, which fill at a later price."""
        tables = self._stage.tables
        curve = EquityCurve.of(entries, self._stage.times, tables)
        for entry in entries:
            if entry.time in self._edges and entry.origin is Origin.DECISION:
                at = curve.times.searchsorted([entry.time])
                for _, cash, _, pair, volume, _ in entry.postings:
                    coins = float(volume) * tables[pair].closes_at(curve.times[at]) if pair else 0
                    curve.equity[at] -= float(cash) + coins
                    curve.invested[at] -= coins
        return curve

    def _sample(self, entries: list[Entry], curve: EquityCurve) -> EquitySample:
        places = curve.times.searchsorted(self._marks)
        shares = np.add.reduceat((curve.invested / curve.equity)[:-1], places[:-1])
        bought = [entry.time for entry in entries if entry.kind is EntryKind.BUY]
        # Rounding leaves dust where a sale has left nothing.
        exposure = (shares / np.diff(places)).round(9)
        return EquitySample(curve.equity[places], exposure, np.searchsorted(bought, self._marks))


def _part(curve: EquityCurve, first: int, stop: int | None, buys: int) -> Json:
    part = EquityCurve(
        curve.times[first:stop], curve.equity[first:stop], curve.invested[first:stop]
    )
    gain = float(part.equity[-1] / part.equity[0] - 1)
    return {"buys": buys, "return_pct": percent(gain), **part.figures()}


class Sweep(Run):
    """A run whose brain is the winner of a grid. Its result also has `sweep` and `variants`."""

    def __init__(
        self, plan: BacktestPlan, grid: Grid, folder: Path, cache: Path, send: Send, processes: int
    ) -> None:
        """Raise RefusalError if the candles do not suit a variant, or are too few for the folds.

        More than one process needs a program that can be forked.
        """
        BacktestPlan.of(replace(plan.job, configs=plan.job.readers), plan.recordings)
        grid.edges(plan.start, plan.end, plan.interval)
        super().__init__(plan, folder, cache, send)
        self._grid = grid
        self._processes = min(processes, len(grid.variants))
        self._measured: dict[int, Measured] = {}
        self._findings: Json = {}
        self._caveats: Sequence[str] = ()

    def progress(self) -> Json:
        """Count the variants that are done."""
        done, count = len(self._measured), len(self._grid.variants)
        return super().progress() | {"progress": done / count, "swept": [done, count]}

    async def _complete(self, stage: Stage, breathe: Callable[[], None]) -> Json:
        plan, grid = self.plan, self._grid
        sampler = Sampler(plan, grid, stage, self._mask)
        if self._processes > 1:
            self._measure_in_processes(sampler, breathe)
        else:
            await self._measure_here(sampler, breathe)
        if self.cancelled:
            # The best of a part of the grid would pass for the best of it all.
            message = f"It has no winner, after {len(self._measured):,} of its variants."
            return self._summary(RunStatus.CANCELLED, message) | {"reached": None}
        measured = [self._measured[place] for place in range(len(grid.variants))]
        holdout = sampler.holdout(measured)
        variants = [each.figures for each in measured]
        brain, *arms = plan.job.configs
        winner = _as_trader(brain, grid.variants[holdout.winner or 0])
        # From here on, the plan's warnings are about the variant that is shown.
        configs = [replace(brain, strategy=winner.strategy), *arms]
        self.plan = replace(plan, job=replace(plan.job, configs=configs))
        self._findings = {"sweep": holdout.view(), "variants": variants}
        self._caveats = list(_caveats(variants, [each.sample for each in measured]))
        return self._conclude(await self._trade(stage, [winner, *arms], breathe))

    def _summary(self, status: RunStatus, message: str = "") -> Json:
        summary = super()._summary(status, message)
        return summary | self._findings | {"warnings": [*self._caveats, *summary["warnings"]]}

    async def _measure_here(self, sampler: Sampler, breathe: Callable[[], None]) -> None:
        with suppress(StoppedError):
            for place in range(len(self._grid.variants)):
                self._measured[place] = await sampler.measure(place, breathe, self._stopped)

    def _measure_in_processes(self, sampler: Sampler, breathe: Callable[[], None]) -> None:
        # A fork inherits the candles and the loaded modules, and so starts at once.
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(self._processes, context, _start_process, (sampler,))
        try:
            places = {pool.submit(_measure, n): n for n in range(len(self._grid.variants))}
            while places and not self.cancelled:
                for future in wait(places, _POLL).done:
                    self._measured[places.pop(future)] = future.result()
                breathe()
        finally:
            pool.shutdown(cancel_futures=True)


def run_of(
    plan: BacktestPlan, folder: Path, cache: Path, send: Send = send_directly, processes: int = 1
) -> Run:
    """Return a sweep if the plan has a grid, or else a single run."""
    if grid := plan.job.grid:
        return Sweep(plan, grid, folder, cache, send, processes)
    return Run(plan, folder, cache, send)


def _as_trader(brain: TraderConfig, variant: Variant) -> TraderConfig:
    return replace(brain, name=f"{brain.name} ({variant.label})", strategy=variant.strategy)


def _caveats(variants: Sequence[Json], samples: Sequence[EquitySample]) -> Iterator[str]:
    yield "The curves and figures of the whole period include the part that chose the winner."
    if len(samples) > 1 and all(np.array_equal(s.equity, samples[0].equity) for s in samples):
        yield "Every variant did exactly the same, so the swept values made no difference."
    if unable := sum(any(figures[outcome] for outcome in _UNABLE) for figures in variants):
        yield f"{unable:,} of the variants had failed or missed slots, where they could not act."


# In a forked process, the one sampler that it was given.
_SAMPLERS: list[Sampler] = []


def _start_process(sampler: Sampler) -> None:
    # Ctrl-C reaches the whole group, and is the parent's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()
    _SAMPLERS.append(sampler)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _measure(place: int) -> Measured:
    return asyncio.run(_SAMPLERS[0].measure(place))
