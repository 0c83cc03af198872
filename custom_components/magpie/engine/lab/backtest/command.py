"""What `scripts/backtest` does. It needs no Home Assistant."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, date
from decimal import Decimal
import os
from pathlib import Path
import signal
import sys
from zoneinfo import ZoneInfo

from ...accounting.trader import Role, TraderConfig
from ...data.web import Web
from ...model.errors import RefusalError
from ...model.json import Json
from ...model.llm import Answer, Model, Question
from ...model.strategy import Strategy
from ...model.time import WallClock, parse_duration
from ...model.validators import number, whole_number
from ...strategies.catalog import is_plain_rule, needs_model
from ..candle_files.download import Download, pairs_named
from ..candle_files.faults import Hints, Window
from ..candle_files.markets import TIMEFRAMES
from ..candle_files.reader import read_candles
from ..caps import Cap
from ..feed_history import DOWNLOADABLE, FeedFolder, short_name
from .command_line import (
    REFUSED,
    UNFINISHED,
    Bar,
    add_candles,
    add_fee,
    add_hints,
    add_model_flags,
    checked,
    estimate_text,
    fees_of,
    models_named,
    named_file,
    show_json,
    strategy_named,
    tell,
    tell_refusal,
)
from .grid import HOLDOUT, MAX_FOLDS, MAX_HOLDOUT, Grid
from .job import MAX_STAKE, Job, period
from .models import send_directly
from .past_runs import RunStatus, new_run_id
from .plan import BacktestPlan
from .run import Run, with_cached
from .sources import from_files, with_feed_files
from .sweep import run_of
from .text import result_text


def parser() -> ArgumentParser:
    """Return the parser."""
    whole = ArgumentParser(
        "scripts/backtest",
        description="Run a strategy over stored candles, with the hodler beside it.",
        epilog="Example: scripts/backtest --strategy trend.yaml --candles BTC/EUR=XBTEUR_240.csv",
    )
    add: Callable[..., object] = whole.add_argument
    add("--strategy", metavar="FILE", help="a strategy file, or the name of a preset")
    add_candles(whole)
    add("--start", metavar="DAY", type=_day, help="first day, in UTC")
    add("--end", metavar="DAY", type=_day, help="last day, included")
    add(
        "--warm-up",
        action=BooleanOptionalAction,
        default=True,
        help="start indicators from the candles before --start; default: yes",
    )
    add(
        "--stake",
        type=checked(number(1, MAX_STAKE)),
        default=Decimal(10_000),
        help="default: 10000",
    )
    add_fee(whole)
    add("--time-zone", metavar="ZONE", type=_zone, default=UTC, help="of the slots; default: UTC")
    add("--arm", action="append", default=[], help="a rival: a rule, a preset or a strategy file")
    add("--out", metavar="DIR", type=Path, help="default: a new folder under ./backtests")
    add("--json", action="store_true", help="print the result as JSON")

    add = whole.add_argument_group("sweeps").add_argument
    add(
        "--sweep",
        metavar="NAME=VALUES",
        nargs="+",
        action="extend",
        type=_axis,
        help="try n=20,30,45 or n=10..100:10; a name is one of params, or a key like decider.span",
    )
    add(
        "--holdout",
        metavar="PERCENT",
        type=checked(number(0, MAX_HOLDOUT)),
        help=f"the end of the period, which has no say in the winner; default: {HOLDOUT}",
    )
    add(
        "--folds",
        metavar="N",
        type=checked(whole_number(1, MAX_FOLDS)),
        help="walk forward: pick a winner anew for each of so many parts of the holdout",
    )

    add = whole.add_argument_group("candle files").add_argument
    add(
        "--download",
        metavar="PAIR",
        nargs="+",
        action="extend",
        help="fetch or top up candles since --start; with --strategy, then run on them",
    )
    add("--timeframe", choices=TIMEFRAMES, default=TIMEFRAMES[0], help="to download; default: 1h")
    add("--into", metavar="DIR", type=Path, default=Path("candles"), help="default: ./candles")
    add("--inspect", metavar="FILE", type=Path, help="describe one file as JSON, and run nothing")
    add_hints(add)

    add = whole.add_argument_group("feeds", "A model sees them only with --no-mask.").add_argument
    add(
        "--feed",
        metavar="FEED=FILE",
        nargs="+",
        action="extend",
        default=[],
        type=named_file,
        help="a dated CSV file with a feed's past",
    )
    add(
        "--download-feed",
        choices=[DOWNLOADABLE],
        help="fetch its past into --out, by default ./feeds, and run nothing",
    )

    add = add_model_flags(whole)
    add("--deep-model", default="", help="for sleeves that ask the deep model")
    add(
        "--arm-model",
        metavar="MODEL",
        action="append",
        default=[],
        help="a rival on the same strategy",
    )
    add("--no-mask", action="store_true", help="show real names, dates and prices: contaminated")
    return whole


def _axis(text: str) -> tuple[str, str]:
    name, _, values = text.partition("=")
    if not (name and values):
        raise ArgumentTypeError(f"expected NAME=VALUES, such as n=20,30,45, not {text!r}")
    return name, values


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a day such as 2024-01-31, not {text!r}") from None


def _zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except KeyError, ValueError, OSError:
        raise ArgumentTypeError(f"expected a zone such as Europe/Berlin, not {text!r}") from None


def main(words: Sequence[str], bar: Bar) -> int:
    """Do what the flags ask, and return the exit status."""
    flags = (reader := parser()).parse_args(words)
    alone = flags.inspect or flags.download or flags.download_feed
    if not (alone or (flags.strategy and flags.candles)):
        reader.error("give --strategy and --candles, or --download, or --inspect")
    hints = Hints(flags.dates, flags.decimal)
    try:
        window = Window(*period(flags.start, flags.end))
        if flags.inspect:
            show_json(read_candles(flags.inspect, hints, window).described())
            return 0
        if flags.download_feed:
            show_json(asyncio.run(_download_feed(FeedFolder(flags.out or Path("feeds")))))
            return 0
        if flags.strategy:
            return asyncio.run(_backtest(flags, hints, window, bar))
        got = asyncio.run(_download(flags, window.start, bar))
        if flags.json:
            show_json(got)
        return UNFINISHED if got["failed"] else 0
    except RefusalError as error:
        tell_refusal(error)
    except OSError as error:
        tell(f"The results cannot be written: {error}")
    return REFUSED


async def _download_feed(folder: FeedFolder) -> Json:
    from aiohttp import ClientSession  # noqa: PLC0415 - slow to load

    async with ClientSession() as session:
        return await folder.download(Web(session))


def _feed_files(job: Job, named: Sequence[tuple[str, Path]]) -> Iterator[tuple[str, Path]]:
    """Yield each file with its feed, or refuse one that would be ignored."""
    for name, path in named:
        feeds = [feed for feed in job.feeds if short_name(feed) == name]
        if not (feeds and job.wants_feeds):
            raise RefusalError("feed_not_read", feed=name)
        yield from ((feed, path) for feed in feeds)


async def _download(flags: Namespace, start: int | None, bar: Bar) -> Json:
    from aiohttp import ClientSession  # noqa: PLC0415 - slow to import

    def show(progress: Json) -> None:
        shown.set_description(progress["waiting"] or progress["source"] or progress["pair"])
        shown.update(round(100 * progress["progress"]) - shown.n)

    pairs, size = pairs_named(flags.download, "USD"), parse_duration(flags.timeframe)
    async with ClientSession() as session:
        download = Download(Web(session), WallClock(), flags.into, pairs, size, start, show)
        with bar(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as shown:
            try:
                got = await download.complete()
            except asyncio.CancelledError:
                raise RefusalError("download_stopped") from None
    for each in got["files"]:
        line = "{candles:,} candles from {source}, {added:,} new, {start:.10} to {end:.10}."
        tell(" ".join([f"{flags.into / each['file']}:", line.format_map(each), *each["notes"]]))
    for each in got["failed"]:
        tell("{pair} failed. {message}".format_map(each))
    return got


async def _send(model: Model, question: Question, wait: float) -> Answer:
    if wait:
        tell(f"\n{model.label} gave no answer. Waiting {wait:.0f} seconds to ask again.")
    return await send_directly(model, question, wait)


async def _backtest(flags: Namespace, hints: Hints, window: Window, bar: Bar) -> int:
    grid = _grid(flags, strategy := strategy_named(flags.strategy))
    async with AsyncExitStack() as sessions:
        job = Job(
            list(_configs(flags, strategy, sessions)),
            flags.stake,
            fees_of(flags),
            flags.time_zone,
            *window,
            warm_up=flags.warm_up,
            mask=not flags.no_mask,
            cap=Cap(flags.max_cost, flags.max_calls),
            grid=grid,
        )
        if (flags.provider or flags.model) and not job.asks_a_model:
            raise RefusalError("backtest_asks_no_model", name=job.configs[0].name)
        files = flags.candles or []
        if flags.download:
            if (got := await _download(flags, window.start, bar))["failed"]:
                return UNFINISHED
            files += [(each["pair"], flags.into / each["file"]) for each in got["files"]]
        recordings = from_files(files, "USD", hints, window)
        job = with_feed_files(job, _feed_files(job, flags.feed), recordings, hints)
        plan = await with_cached(BacktestPlan.of(job, recordings), flags.cache)
        if flags.estimate:
            show_json(plan.estimate())
            return 0
        folder = flags.out or Path("backtests", new_run_id())
        run = run_of(plan, folder, flags.cache, _send, os.process_cpu_count() or 1)
        if job.asks_a_model:
            tell(estimate_text(plan.estimate()))
        result = await _with_progress(run, bar)
    if flags.json:
        show_json(result)
    else:
        sys.stdout.write(result_text(result))
    if result["traders"]:
        tell(f"The report is {run.folder / 'report.html'}")
    return 0 if result["status"] is RunStatus.DONE else UNFINISHED


async def _with_progress(run: Run, bar: Bar) -> Json:
    """Run it. Ctrl-C ends it after the present slot, with a report; a second one at once."""

    def cancel(*_: object) -> None:
        run.cancel()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    total = len(grid.variants) if (grid := run.plan.job.grid) else run.plan.bars
    before = signal.signal(signal.SIGINT, cancel)
    try:
        with bar(total=total, unit=" variants" if grid else " candles") as shown:

            def show() -> None:
                shown.update(round(total * run.progress()["progress"]) - shown.n)

            result = await run.complete(show)
            show()
    finally:
        signal.signal(signal.SIGINT, before)
    return result


def _grid(flags: Namespace, strategy: Strategy) -> Grid | None:
    if not flags.sweep:
        if flags.holdout is not None or flags.folds:
            raise RefusalError("sweep_needed")
        return None
    if len(axes := dict(flags.sweep)) < len(flags.sweep):
        raise RefusalError("bad_sweep", fault="a name is given twice")
    holdout = HOLDOUT if flags.holdout is None else flags.holdout
    return Grid.of(strategy, axes, holdout, flags.folds or 1)


def _configs(
    flags: Namespace, strategy: Strategy, sessions: AsyncExitStack
) -> Iterator[TraderConfig]:
    yield _config(Role.BRAIN, strategy.name, strategy, flags, sessions)
    for name in dict.fromkeys(flags.arm):
        if is_plain_rule(name):
            own = replace(strategy, name=name, decider=name, options={})
        else:
            own = strategy_named(name)
        yield _config(f"arm {name}", Path(name).stem, own, flags, sessions)
    for model in dict.fromkeys(flags.arm_model):
        asking = strategy if needs_model(strategy) else replace(strategy, decider="llm", options={})
        chosen = Namespace(**vars(flags) | {"model": model, "deep_model": ""})
        yield _config(f"model {model}", model, asking, chosen, sessions)


def _config(
    key: str, name: str, strategy: Strategy, flags: Namespace, sessions: AsyncExitStack
) -> TraderConfig:
    role = Role.BRAIN if key == Role.BRAIN else Role.ARM
    return TraderConfig(
        key, name, role, strategy, models_named(flags, sessions) if needs_model(strategy) else None
    )
