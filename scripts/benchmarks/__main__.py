"""Measures Magpie against its targets. It ends with status 1 if one is missed."""

import argparse
import asyncio
from importlib import import_module
import json
import sys
from time import monotonic

from .figure import Figure

TABLE = (
    *("backtest", "backtest_process", "sweep", "audition", "cycle", "stall", "memory"),
    *("startup", "query", "storage", "idle", "soak", "stops"),
)
ON_REQUEST = ("wide", "wide_stall", "wide_sweep", "findings", "download")


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument(
        "names",
        metavar="NAME",
        nargs="*",
        choices=(*TABLE, *ON_REQUEST),
        help=f"default: {', '.join(TABLE)}; only when named: {', '.join(ON_REQUEST)}",
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    return parser.parse_args()


def line(figure: Figure) -> str:
    """Write a figure for people."""
    name, value, unit, target, met, note = figure
    verdict = "met" if met else "MISSED"
    return f"{name:30}{value:>9g} {unit:18}target {target:<7g}{verdict:8}{note}"


def main(arguments: argparse.Namespace) -> int:
    """Run the measures in turn, so that none disturbs another."""
    figures: list[Figure] = []
    for name in dict.fromkeys(arguments.names or TABLE):
        started = monotonic()
        found = asyncio.run(import_module(f"{__package__}.{name}").measure())
        print(f"{name} took {monotonic() - started:.0f} s", file=sys.stderr)
        figures += found
        if not arguments.json:
            print(*map(line, found), sep="\n", flush=True)
    if arguments.json:
        print(json.dumps([figure._asdict() for figure in figures], indent=2))
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main(parse_arguments()))
