"""What `scripts/backtest` does. It needs no Home Assistant."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, date
from decimal import Decimal
from pathlib import Path
import signal
import sys
from zoneinfo import ZoneInfo

from ...accounting.trader import Role, TraderConfig
from ...model.errors import RefusalError
from ...model.json import Json
from ...model.strategy import Strategy
from ...model.validators import number
from ...strategies.catalog import DECIDERS, needs_model
from ..candle_files.faults import Hints, Window
from ..candle_files.reader import read_candles
from ..command_line import (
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
    price_text,
    show_json,
    strategy_named,
    tell,
    tell_refusal,
)
from .job import MAX_STAKE, Cap, Job, period
from .past_runs import RunStatus, new_run_id
from .plan import BacktestPlan
from .run import Run
from .sources import from_files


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

    add = whole.add_argument_group("candle files").add_argument
    add("--inspect", metavar="FILE", type=Path, help="describe one file as JSON, and run nothing")
    add_hints(add)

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
    rows = [["", *(title for title, _ in _COLUMNS.values())], *map(_row, traders)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    label = f" ({result['masking']})" if result["masking"] else ""
    lines = [
        f"{result['start']} to {result['reached']}, in {result['currency']}{label}",
        *("  ".join(map(str.rjust, row, widths, strict=True)) for row in rows),
        *(f"{trader['name']}: {_counts(trader['outcomes'])}" for trader in traders),
        *(f"Note: {warning}" for warning in result["warnings"]),
    ]
    if spent := result["spending"]:
        lines.append(
            f"{spent['calls']} calls, {price_text(spent['usd'])}; {spent['cached']} cached."
        )
    if result["status"] == "failed":
        lines.append(f"The run failed. {result['message']}")
    elif result["status"] != "done":
        lines.append(f"The run was {result['status']} before its end. {result['message']}")
    return "\n".join(lines) + "\n"


def _row(trader: Json) -> list[str]:
    figures = ((trader[key], form) for key, (_, form) in _COLUMNS.items())
    return [trader["name"], *("-" if n is None else format(float(n), form) for n, form in figures)]


def _counts(outcomes: Json) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items() if count)


def main(words: Sequence[str], bar: Bar) -> int:
    """Do what the flags ask, and return the exit status."""
    flags = (reader := parser()).parse_args(words)
    if not (flags.inspect or (flags.strategy and flags.candles)):
        reader.error("give --strategy and --candles, or --inspect")
    hints = Hints(flags.dates, flags.decimal)
    try:
        window = Window(*period(flags.start, flags.end))
        if flags.inspect:
            show_json(read_candles(flags.inspect, hints, window).described())
            return 0
        return asyncio.run(_backtest(flags, hints, window, bar))
    except RefusalError as error:
        tell_refusal(error)
    except OSError as error:
        tell(f"The results cannot be written: {error}")
    return REFUSED


async def _backtest(flags: Namespace, hints: Hints, window: Window, bar: Bar) -> int:
    async with AsyncExitStack() as sessions:
        job = Job(
            list(_configs(flags, sessions)),
            flags.stake,
            fees_of(flags),
            flags.time_zone,
            *window,
            warm_up=flags.warm_up,
            mask=not flags.no_mask,
            cap=Cap(flags.max_cost, flags.max_calls),
        )
        if (flags.provider or flags.model) and not job.asks_a_model:
            raise RefusalError("backtest_asks_no_model", name=job.configs[0].name)
        plan = BacktestPlan.of(job, from_files(flags.candles, "USD", hints, window))
        if flags.estimate:
            show_json(plan.estimate())
            return 0
        run = Run(plan, flags.out or Path("backtests", new_run_id()), flags.cache)
        if job.asks_a_model:
            tell(estimate_text(plan.estimate()))
        result = await _with_progress(run, bar)
    if flags.json:
        show_json(result)
    else:
        sys.stdout.write(result_text(result))
    tell(f"The report is {run.folder / 'report.html'}")
    return 0 if result["status"] is RunStatus.DONE else UNFINISHED


async def _with_progress(run: Run, bar: Bar) -> Json:
    """Run it. Ctrl-C ends it after the present slot, with a report; a second one at once."""

    def cancel(*_: object) -> None:
        run.cancel()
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


def _configs(flags: Namespace, sessions: AsyncExitStack) -> Iterator[TraderConfig]:
    strategy = strategy_named(flags.strategy)
    yield _config(Role.BRAIN, strategy.name, strategy, flags, sessions)
    for name in dict.fromkeys(flags.arm):
        if name in DECIDERS and not DECIDERS[name].needs_model:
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
