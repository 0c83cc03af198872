"""What `scripts/audition` does. It needs no Home Assistant."""

from argparse import ArgumentParser, Namespace
import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, replace
from pathlib import Path
import signal
import sys

from ...adapters.llm.client import ProviderModel
from ...analytics.auditions import AuditionResult, AuditionStatus
from ...analytics.edge import Edge
from ...model.errors import RefusalError
from ...model.json import amount
from ...model.time import DAY, format_duration
from ...model.validators import whole_number
from ...strategies.ranking import CONTROLS
from ..backtest.command_line import (
    REFUSED,
    UNFINISHED,
    Bar,
    add_candles,
    add_fee,
    add_hints,
    add_model_flags,
    aligned,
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
from ..backtest.models import CancellableSend
from ..backtest.sources import from_files
from ..candle_files.faults import Hints
from ..caps import Cap
from .panel import MOST_QUESTIONS, DailyCandles, Panel
from .run import AuditionPlan, AuditionRun

MAX_PARALLEL = 64
MAX_TRIED = 10_000
_COLUMNS = ("", "Asked", "Answered", "Edge %", "Low %", "High %", "Beats chance", "Pays fees")


def parser() -> ArgumentParser:
    """Return the parser."""
    whole = ArgumentParser(
        "scripts/audition",
        description="Test on past days whether a model ranks coins well enough to pay its fees.",
        epilog="Example: scripts/audition --rule momentum --candles BTC=btc.csv ETH=eth.csv ...",
    )
    add: Callable[..., object] = whole.add_argument
    add_candles(whole)
    add("--rule", choices=list(CONTROLS), help="test a control, and ask no model")
    add(
        "--all",
        action="store_true",
        help=f"ask every day and never stop early; default: up to {MOST_QUESTIONS}, until decided",
    )
    add_fee(whole)
    add("--json", action="store_true", help="print the result as JSON")
    add_hints(whole.add_argument_group("candle files").add_argument)

    add = add_model_flags(whole)
    add("--strategy", metavar="FILE", default="magpie", help="whose instructions the model gets")
    add(
        "--tried",
        metavar="N",
        type=checked(whole_number(1, MAX_TRIED)),
        default=1,
        help="how many models and prompts you have tried, with this one; more raise the bar",
    )
    add(
        "--parallel",
        metavar="N",
        type=checked(whole_number(1, MAX_PARALLEL)),
        help="calls at once; default: the provider's limit",
    )
    return whole


def main(words: Sequence[str], bar: Bar) -> int:
    """Do what the flags ask, and return the exit status."""
    flags = (reader := parser()).parse_args(words)
    if not flags.candles or bool(flags.rule) == bool(flags.provider or flags.model):
        reader.error("give --candles, and either --rule or --provider")
    try:
        panel = Panel(_daily_candles(flags), fees_of(flags))
        cap = Cap(flags.max_cost, flags.max_calls)
        strategy = strategy_named(flags.strategy)
        plan = AuditionPlan(panel, strategy, flags.tried, cap, every_day=flags.all)
        if not flags.rule:
            return asyncio.run(_audition(plan, flags, bar))
    except RefusalError as error:
        tell_refusal(error)
        return REFUSED
    except OSError as error:
        tell(f"The cache of answers cannot be written: {error}")
        return REFUSED
    edge = plan.control(flags.rule, stop_early=not flags.all)
    if flags.estimate:
        show_json(plan.describe([]))
    elif flags.json:
        show_json(asdict(edge))
    else:
        sys.stdout.write(_table({flags.rule: edge}))
    return 0


def _daily_candles(flags: Namespace) -> DailyCandles:
    candles = {}
    recordings = from_files(flags.candles, "USD", Hints(flags.dates, flags.decimal))
    for pair, (table, *_) in recordings.items():
        if DAY % table.interval or table.start % table.interval:
            size = format_duration(table.interval)
            raise RefusalError("audition_not_daily", pair=pair, size=size)
        candles[pair] = list(table.rolled_up(DAY).series())
    return candles


async def _audition(plan: AuditionPlan, flags: Namespace, bar: Bar) -> int:
    async with AsyncExitStack() as sessions:
        model = models_named(flags, sessions, flags.parallel).fast
        if flags.estimate:
            show_json(plan.describe([model]))
            return 0
        estimate = plan.estimate([model])
        plan = replace(plan, cap=estimate.check_cap())
        tell(estimate_text(estimate.view()))
        result = await _with_progress(plan, model, flags.cache, bar)
    if flags.json:
        show_json(result.as_json())
    else:
        sys.stdout.write(_result_text(result))
    return 0 if result.status is AuditionStatus.DONE else UNFINISHED


async def _with_progress(
    plan: AuditionPlan, model: ProviderModel, cache: Path, bar: Bar
) -> AuditionResult:
    """Run it. Ctrl-C ends it with the answers so far."""
    run = AuditionRun(plan, model, cache, send := CancellableSend())

    def cancel() -> None:
        run.cancel()
        send.cancel()

    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, cancel)
    with bar(total=len(plan.days), unit=" questions") as shown:

        def show() -> None:
            shown.update(run.progress()["asked"] - shown.n)

        result = await run.complete(show)
        show()
    return result


def _result_text(result: AuditionResult) -> str:
    lines = [f"{result.calls} calls, {price_text(amount(result.usd))}; {result.cached} cached."]
    if result.status is not AuditionStatus.DONE:
        lines.append(f"It was {result.status} before its end. {result.message}")
    elif result.message:
        lines.append(f"The last unusable answer: {result.message}")
    return _table({result.model: result.edge, **result.controls}) + "\n".join(lines) + "\n"


def _table(edges: Mapping[str, Edge]) -> str:
    lines = aligned([_COLUMNS, *(_row(name, edge) for name, edge in edges.items())])
    hurdle = next(iter(edges.values())).hurdle_pct
    return "\n".join([*lines, f"Paying the fees takes an edge of {hurdle:.3f}% a day.\n"])


def _row(name: str, edge: Edge) -> tuple[str, ...]:
    percents = edge.edge_pct, edge.low_pct, edge.high_pct
    figures = ("-" if each is None else f"{each:+.3f}" for each in percents)
    return name, str(edge.asked), str(edge.answered), *figures, edge.beats_chance, edge.pays_fees
