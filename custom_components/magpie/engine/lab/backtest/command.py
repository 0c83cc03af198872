"""What `scripts/backtest` does. It needs no Home Assistant."""

from argparse import Namespace
import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
import json
import os
from pathlib import Path
import signal
import sys
from typing import Any

from ...core.errors import RefusalError
from ...core.json import Json
from ...core.market import KRAKEN_ENTRY_FEES, Fees
from ...core.time import WallClock
from ...deciders import DECIDERS
from ...llm.client import ModelSet
from ...llm.dialects import Transports
from ...llm.providers import PROVIDERS, Access
from ...llm.switchboard import Switchboard
from ...strategies.loader import PRESETS, load_strategy
from ...strategies.strategy import Strategy
from ...trading.state.trader import Entrant, Role
from ..candle_files.faults import Hints, Window
from ..candle_files.reader import read_candles
from .arguments import KEY_VARIABLE, parser
from .job import Cap, Job, period
from .plan import Plan
from .printout import estimate_text, result_text
from .run import Run
from .shelf import Status, new_run_id
from .sources import from_files

REFUSED, UNFINISHED = 2, 3
_WORDS = Path(__file__).parents[3] / "translations" / "en.json"

# Makes a progress bar, as tqdm does.
type Bar = Callable[..., Any]


def main(words: Sequence[str], bar: Bar) -> int:
    """Do what the flags ask, and return the exit status."""
    flags = (reader := parser()).parse_args(words)
    if not (flags.inspect or (flags.strategy and flags.candles)):
        reader.error("give --strategy and --candles, or --inspect")
    hints = Hints(flags.dates, flags.decimal)
    try:
        window = Window(*period(flags.start, flags.end))
        if flags.inspect:
            _show(read_candles(flags.inspect, hints, window).described())
            return 0
        return asyncio.run(_backtest(flags, hints, window, bar))
    except RefusalError as error:
        text = json.loads(_WORDS.read_bytes())["exceptions"][error.key]["message"]
        _tell(text.format_map(error.placeholders))
    except OSError as error:
        _tell(f"The results cannot be written: {error}")
    return REFUSED


async def _backtest(flags: Namespace, hints: Hints, window: Window, bar: Bar) -> int:
    async with AsyncExitStack() as sessions:
        job = Job(
            list(_entrants(flags, sessions)),
            flags.stake,
            KRAKEN_ENTRY_FEES if flags.fee is None else Fees(flags.fee / 100, flags.fee / 100),
            flags.time_zone,
            *window,
            warm_up=flags.warm_up,
            mask=not flags.no_mask,
            cap=Cap(flags.max_cost, flags.max_calls),
        )
        if (flags.provider or flags.model) and not job.asks_a_model:
            raise RefusalError("backtest_asks_no_model", name=job.entrants[0].name)
        plan = Plan.of(job, from_files(flags.candles, "USD", hints, window))
        if flags.estimate:
            _show(plan.estimate())
            return 0
        run = Run(plan, flags.out or Path("backtests", new_run_id()), flags.cache)
        if job.asks_a_model:
            _tell(estimate_text(plan.estimate()))
        result = await _with_progress(run, bar)
    if flags.json:
        _show(result)
    else:
        sys.stdout.write(result_text(result))
    _tell(f"The report is {run.folder / 'report.html'}")
    return 0 if result["status"] is Status.DONE else UNFINISHED


async def _with_progress(run: Run, bar: Bar) -> Json:
    """Run it. Ctrl-C ends it after the present slot, with a report; a second one at once."""

    def cancel(*_: object) -> None:
        run.cancelled = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    plan, before = run.plan, signal.signal(signal.SIGINT, cancel)
    try:
        with bar(total=plan.bars, unit=" candles") as shown:

            def show() -> None:
                shown.update(int(run.clock.time - plan.start) // plan.interval - shown.n)

            result = await run.complete(show)
            show()
    finally:
        signal.signal(signal.SIGINT, before)
    return result


def _entrants(flags: Namespace, sessions: AsyncExitStack) -> Iterator[Entrant]:
    strategy = _strategy(flags.strategy)
    yield _entrant(Role.BRAIN, strategy.name, strategy, flags, sessions)
    for name in dict.fromkeys(flags.arm):
        if name in DECIDERS and not DECIDERS[name].needs_model:
            own = replace(strategy, name=name, decider=name, options={})
        else:
            own = _strategy(name)
        yield _entrant(f"arm {name}", Path(name).stem, own, flags, sessions)
    for model in dict.fromkeys(flags.arm_model):
        asking = strategy if strategy.needs_model else replace(strategy, decider="llm", options={})
        chosen = Namespace(**vars(flags) | {"model": model, "deep_model": ""})
        yield _entrant(f"model {model}", model, asking, chosen, sessions)


def _entrant(
    key: str, name: str, strategy: Strategy, flags: Namespace, sessions: AsyncExitStack
) -> Entrant:
    role = Role.BRAIN if key == Role.BRAIN else Role.ARM
    return Entrant(
        key, name, role, strategy, _models(flags, sessions) if strategy.needs_model else None
    )


def _strategy(name: str) -> Strategy:
    preset = PRESETS / f"{name}.yaml"
    return load_strategy(preset if name.isidentifier() and preset.exists() else Path(name))


def _models(flags: Namespace, sessions: AsyncExitStack) -> ModelSet:
    usual = PROVIDERS.get(flags.provider)
    if not (usual and (flags.model or usual.fast) and (flags.base_url or usual.base_url)):
        raise RefusalError("backtest_model_flags")
    # A tenth of a short run's time, which a rule need not spend.
    from aiohttp import ClientSession  # noqa: PLC0415

    sessions.push_async_callback((session := ClientSession()).close)
    access = Access(flags.provider, os.environ.get(KEY_VARIABLE, ""), flags.base_url)
    board = Switchboard([access], Transports(session), WallClock())
    deep = flags.deep_model or flags.model or usual.deep
    return board.models(flags.provider, flags.model or usual.fast, deep)


def _show(value: Json) -> None:
    sys.stdout.write(json.dumps(value, indent=2) + "\n")


def _tell(text: str) -> None:
    sys.stderr.write(f"{text}\n")
