"""The flags of `scripts/backtest`."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from datetime import UTC, date
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import probatio

from ...core.validators import number, whole_number
from ...llm.providers import PROVIDERS, Api
from ..candle_files.faults import DATES, DECIMALS
from .job import MAX_CALLS, MAX_COST, MAX_FEE, MAX_STAKE

KEY_VARIABLE = "MAGPIE_API_KEY"


def parser() -> ArgumentParser:
    """Return the parser."""
    whole = ArgumentParser(
        "scripts/backtest",
        description="Run a strategy over stored candles, with the hodler beside it.",
        epilog="Example: scripts/backtest --strategy trend.yaml --candles BTC/EUR=XBTEUR_240.csv",
    )
    add = whole.add_argument
    add("--strategy", metavar="FILE", help="a strategy file, or the name of a preset")
    add(
        "--candles",
        metavar="PAIR=FILE",
        nargs="+",
        action="extend",
        type=_named_file,
        help="a candle file for each pair",
    )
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
        type=_checked(number(1, MAX_STAKE)),
        default=Decimal(10_000),
        help="default: 10000",
    )
    add(
        "--fee",
        metavar="PERCENT",
        type=_checked(number(0, MAX_FEE)),
        help="default: 0.4 maker, 0.8 taker",
    )
    add("--time-zone", metavar="ZONE", type=_zone, default=UTC, help="of the slots; default: UTC")
    add("--arm", action="append", default=[], help="a rival: a rule, a preset or a strategy file")
    add("--out", metavar="DIR", type=Path, help="default: a new folder under ./backtests")
    add("--json", action="store_true", help="print the result as JSON")

    add = whole.add_argument_group("candle files").add_argument
    add("--inspect", metavar="FILE", type=Path, help="describe one file as JSON, and run nothing")
    add("--dates", choices=DATES, help="for a file that does not show how to read 03/04/2024")
    add("--decimal", choices=DECIMALS, help="for a file that does not show how to read 1,234")

    add = whole.add_argument_group("models", f"The key is read from {KEY_VARIABLE}.").add_argument
    add("--provider", choices=[n for n, p in PROVIDERS.items() if Api.AI_TASK not in p.apis])
    add("--base-url", metavar="URL", default="", help="for ollama and openai_compatible")
    add("--model", help="default: the provider's usual one")
    add("--deep-model", default="", help="for sleeves that ask the deep model")
    add(
        "--arm-model",
        metavar="MODEL",
        action="append",
        default=[],
        help="a rival on the same strategy",
    )
    add("--estimate", action="store_true", help="print the calls and cost as JSON, and run nothing")
    add("--max-cost", metavar="USD", type=_checked(number(0, MAX_COST)), help="the spending cap")
    add(
        "--max-calls",
        metavar="N",
        type=_checked(whole_number(0, MAX_CALLS)),
        help="the cap where the price is unknown",
    )
    add("--no-mask", action="store_true", help="show real names, dates and prices: contaminated")
    add(
        "--cache",
        metavar="FILE",
        type=Path,
        default=Path("backtests/answers.db"),
        help="default: %(default)s",
    )
    return whole


def _checked[T](validate: Callable[[object], T]) -> Callable[[str], T]:
    def convert(text: str) -> T:
        try:
            return validate(text)
        except probatio.Invalid as error:
            raise ArgumentTypeError(error.msg) from None

    return convert


def _named_file(text: str) -> tuple[str, Path]:
    pair, _, file = text.partition("=")
    if not (pair and file):
        raise ArgumentTypeError(f"expected PAIR=FILE, such as BTC/EUR=btc.csv, not {text!r}")
    return pair, Path(file).expanduser()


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
