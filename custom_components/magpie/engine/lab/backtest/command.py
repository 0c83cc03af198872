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
    price_text,
    show_json,
    strategy_named,
    tell,
    tell_refusal,
)
from .grid import HOLDOUT, MAX_FOLDS, MAX_HOLDOUT, Grid, label_of
from .job import MAX_STAKE, Job, period
from .models import send_directly
from .past_runs import RunStatus, new_run_id
from .plan import BacktestPlan
from .run import Run, with_cached
from .sources import from_files, with_feed_files
from .sweep import run_of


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


_BEST_SHOWN = 10
_COLUMNS = {
    "final_equity": ("Equity", ",.2f"),
    "return_pct": ("Return %", "+.2f"),
    "sharpe": ("Sharpe", ".2f"),
    "max_drawdown_pct": ("Drawdown %", ".1f"),
    "buys": ("Buys", ",.0f"),
    "sells": ("Sales", ",.0f"),
    "win_rate_pct": ("Won %", ".0f"),
    "average_trade_pct": ("Trade %", "+.2f"),
    "expectancy": ("Expectancy", "+,.2f"),
    "fees": ("Fees", ",.2f"),
    "exposure_pct": ("Exposure %", ".0f"),
}


def result_text(result: Json) -> str:
    """Return a table of the traders, their outcomes, and the warnings."""
    traders = result["traders"]
    if not traders:
        return f"The run was {result['status']} before its end. {result['message']}\n"
    rows = [["", *(title for title, _ in _COLUMNS.values())], *map(_row, traders)]
    label = f" ({result['masking']})" if result["masking"] else ""
    lines = [
        f"{result['start']} to {result['reached']}, in {result['currency']}{label}",
        *_aligned(rows),
        *_tested_lines(result),
        *(f"{trader['name']}: {_counts(trader['outcomes'])}" for trader in traders),
        *(f"Note: {warning}" for warning in result["warnings"]),
    ]
    if "sweep" in result:
        lines += _sweep_lines(result["sweep"], result["variants"])
    if spent := result["spending"]:
        lines.append(
            f"{spent['calls']} calls, {price_text(spent['usd'])}; {spent['cached']} cached."
        )
    if result["status"] == "failed":
        lines.append(f"The run failed. {result['message']}")
    elif result["status"] != "done":
        lines.append(f"The run was {result['status']} before its end. {result['message']}")
    return "\n".join(lines) + "\n"


def _tested_lines(result: Json) -> Iterator[str]:
    decider = "; ".join(filter(None, [result["decider"], result["settings"], *result["models"]]))
    fees = "{maker}% maker, {taker}% taker".format_map(result["fee_pct"])
    name, stake, created = (result[key] for key in ("name", "stake", "created"))
    yield f"{name} ({decider}), stake {stake}, fee {fees}, run at {created}"
    for pair, source in result["sources"].items():
        yield f"{pair} in {result['interval']} candles from {source}"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths, strict=True)) for row in rows]


def _sweep_lines(sweep: Json, variants: Sequence[Json]) -> list[str]:
    """Return the best variants, the periods, and the verdict."""
    best = sorted(
        variants, key=lambda each: (not each["before"]["buys"], -each["before"]["return_pct"])
    )
    rows = [[f"Best of {len(variants):,}", "Buys", "Whole %", "Before %", "Holdout %"]]
    for each in best[:_BEST_SHOWN]:
        parts = each, each["before"], each["holdout"]
        gains = (f"{part['return_pct']:+.2f}" if part else "-" for part in parts)
        rows.append([label_of(each["params"]), f"{each['buys']:,}", *gains])
    walked = sweep["walk_forward"]
    periods = {"Before": sweep["before"], "Holdout": sweep["holdout"], "Walk forward": walked}
    for place, fold in enumerate(walked["folds"] if walked else (), 1):
        periods[f"Fold {place}: {label_of(fold['params'])}"] = fold
    keys = "return_pct", "hodler_same_exposure_pct", "median_return_pct"
    table = [["", "From", "Winner %", "Hodler, same exposure %", "Median variant %"]]
    table += (
        [title, part["start"][:10], *(f"{part[key]:+.2f}" for key in keys)]
        for title, part in periods.items()
        if part
    )
    return ["", *_aligned(rows), "", *_aligned(table), sweep["sentence"]]


def _row(trader: Json) -> list[str]:
    figures = ((trader[key], form) for key, (_, form) in _COLUMNS.items())
    return [trader["name"], *("-" if n is None else format(float(n), form) for n, form in figures)]


def _counts(outcomes: Json) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items() if count)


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
        files = flags.candles or []
        if flags.download:
            got = asyncio.run(_download(flags, window.start, bar))
            if flags.json and not flags.strategy:
                show_json(got)
            if got["failed"] or not flags.strategy:
                return UNFINISHED if got["failed"] else 0
            files += [(each["pair"], flags.into / each["file"]) for each in got["files"]]
        return asyncio.run(_backtest(flags, files, hints, window, bar))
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


async def _backtest(
    flags: Namespace, files: Sequence[tuple[str, Path]], hints: Hints, window: Window, bar: Bar
) -> int:
    async with AsyncExitStack() as sessions:
        configs = list(_configs(flags, sessions))
        job = Job(
            configs,
            flags.stake,
            fees_of(flags),
            flags.time_zone,
            *window,
            warm_up=flags.warm_up,
            mask=not flags.no_mask,
            cap=Cap(flags.max_cost, flags.max_calls),
            grid=_grid(flags, configs[0].strategy),
        )
        if (flags.provider or flags.model) and not job.asks_a_model:
            raise RefusalError("backtest_asks_no_model", name=job.configs[0].name)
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


def _configs(flags: Namespace, sessions: AsyncExitStack) -> Iterator[TraderConfig]:
    strategy = strategy_named(flags.strategy)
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
