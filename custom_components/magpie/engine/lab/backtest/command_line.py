"""What `scripts/backtest` and `scripts/audition` share: flags, models and output."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
import json
import os
from pathlib import Path
import sys
from typing import Any

import probatio

from ...adapters.llm.client import ModelSet, ProviderModel
from ...adapters.llm.providers import PROVIDERS, Access, Api
from ...adapters.llm.registry import ProviderRegistry, Transports
from ...model.errors import RefusalError
from ...model.json import Json
from ...model.market import KRAKEN_ENTRY_FEES, Fees
from ...model.strategy import Strategy
from ...model.time import WallClock
from ...model.validators import number, whole_number
from ...strategies.files import PRESETS, load_strategy
from ..candle_files.faults import DATES, DECIMALS
from ..caps import MAX_CALLS, MAX_COST, MAX_FEE

KEY_VARIABLE = "MAGPIE_API_KEY"
REFUSED, UNFINISHED = 2, 3
_WORDS = Path(__file__).parents[3] / "translations" / "en.json"

# Makes a progress bar, as tqdm does.
type Bar = Callable[..., Any]


def add_candles(parser: ArgumentParser) -> None:
    """Add --candles."""
    parser.add_argument(
        "--candles",
        metavar="PAIR=FILE",
        nargs="+",
        action="extend",
        type=named_file,
        help="a candle file for each pair",
    )


def add_fee(parser: ArgumentParser) -> None:
    """Add --fee."""
    parser.add_argument(
        "--fee",
        metavar="PERCENT",
        type=checked(number(0, MAX_FEE)),
        help="default: 0.4 maker, 0.8 taker",
    )


def fees_of(flags: Namespace) -> Fees:
    """Return the fees that --fee asks for."""
    return KRAKEN_ENTRY_FEES if flags.fee is None else Fees(flags.fee / 100, flags.fee / 100)


def add_hints(add: Callable[..., object]) -> None:
    """Add the flags that say how to read a candle file."""
    add("--dates", choices=DATES, help="for a file that does not show how to read 03/04/2024")
    add("--decimal", choices=DECIMALS, help="for a file that does not show how to read 1,234")


def add_model_flags(parser: ArgumentParser) -> Callable[..., object]:
    """Add the flags that name a model and cap it, and return what adds more to their group."""
    add = parser.add_argument_group("models", f"The key is read from {KEY_VARIABLE}.").add_argument
    add("--provider", choices=[n for n, p in PROVIDERS.items() if Api.AI_TASK not in p.apis])
    add("--base-url", metavar="URL", default="", help="for ollama and openai_compatible")
    add("--model", help="default: the provider's usual one")
    add("--estimate", action="store_true", help="print the calls and cost as JSON, and run nothing")
    add("--max-cost", metavar="USD", type=checked(number(0, MAX_COST)), help="the spending cap")
    add(
        "--max-calls",
        metavar="N",
        type=checked(whole_number(0, MAX_CALLS)),
        help="the cap where the price is unknown",
    )
    add(
        "--cache",
        metavar="FILE",
        type=Path,
        default=Path("backtests/answers.db"),
        help="default: %(default)s",
    )
    return add


def checked[T](validate: Callable[[object], T]) -> Callable[[str], T]:
    """Turn a validator into the type of a flag."""

    def convert(text: str) -> T:
        try:
            return validate(text)
        except probatio.Invalid as error:
            raise ArgumentTypeError(error.msg) from None

    return convert


def named_file(text: str) -> tuple[str, Path]:
    """Read NAME=FILE."""
    name, _, file = text.partition("=")
    if not (name and file):
        raise ArgumentTypeError(
            f"expected PAIR=FILE or FEED=FILE, such as BTC/EUR=btc.csv, not {text!r}"
        )
    return name, Path(file).expanduser()


def models_named(
    flags: Namespace, sessions: AsyncExitStack, parallel: int | None = None
) -> ModelSet[ProviderModel]:
    """Return the models that the flags name, or raise RefusalError."""
    usual = PROVIDERS.get(flags.provider)
    if not (usual and (flags.model or usual.fast) and (flags.base_url or usual.base_url)):
        raise RefusalError("backtest_model_flags")
    # A tenth of a short run's time, which a rule need not spend.
    from aiohttp import ClientSession  # noqa: PLC0415

    sessions.push_async_callback((session := ClientSession()).close)
    access = Access(flags.provider, os.environ.get(KEY_VARIABLE, ""), flags.base_url, parallel)
    registry = ProviderRegistry([access], Transports(session), WallClock())
    deep = getattr(flags, "deep_model", "") or flags.model or usual.deep
    return registry.models(flags.provider, flags.model or usual.fast, deep)


def show_json(value: Json) -> None:
    """Print JSON."""
    sys.stdout.write(json.dumps(value, indent=2) + "\n")


def tell(text: str) -> None:
    """Print a line that is no part of the result."""
    sys.stderr.write(f"{text}\n")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a table's lines, with its columns flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths, strict=True)) for row in rows]


def estimate_text(estimate: Json) -> str:
    """Say what a run with a model may cost."""
    price = price_text(estimate["usd"])
    cached = f"{estimate['cached']:,} more are cached." if estimate.get("cached") else ""
    return f"Up to {estimate['calls']:,} calls, {price}. {cached or 'Cached answers are free.'}"


def price_text(usd: str | None) -> str:
    """Put a cost in words."""
    if usd is None:
        return "at an unknown price"
    return f"about {float(usd):.4g} USD" if float(usd) else "free"


def tell_refusal(error: RefusalError) -> None:
    """Say why a request was refused, in the words that Home Assistant would use."""
    text = json.loads(_WORDS.read_bytes())["exceptions"][error.key]["message"]
    tell(text.format_map(error.placeholders))


def strategy_named(name: str) -> Strategy:
    """Load a preset or a strategy file."""
    preset = PRESETS / f"{name}.yaml"
    return load_strategy(preset if name.isidentifier() and preset.exists() else Path(name))
