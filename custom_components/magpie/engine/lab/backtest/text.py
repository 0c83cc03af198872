"""Writes a run's result for a terminal."""

from collections.abc import Iterator, Sequence

from ...model.json import Json
from .command_line import aligned, price_text
from .grid import label_of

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
        return f"{_ending(result)}\n"
    rows = [["", *(title for title, _ in _COLUMNS.values())], *map(_row, traders)]
    label = f" ({result['masking']})" if result["masking"] else ""
    lines = [
        f"{result['start']} to {result['reached']}, in {result['currency']}{label}",
        *aligned(rows),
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
    if result["status"] != "done":
        lines.append(_ending(result))
    return "\n".join(lines) + "\n"


def _ending(result: Json) -> str:
    how = "failed" if result["status"] == "failed" else f"was {result['status']} before its end"
    return f"The run {how}. {result['message']}"


def _tested_lines(result: Json) -> Iterator[str]:
    decider = "; ".join(filter(None, [result["decider"], result["settings"], *result["models"]]))
    fees = "{maker}% maker, {taker}% taker".format_map(result["fee_pct"])
    name, stake, created = (result[key] for key in ("name", "stake", "created"))
    yield f"{name} ({decider}), stake {stake}, fee {fees}, run at {created}"
    for pair, source in result["sources"].items():
        yield f"{pair} in {result['interval']} candles from {source}"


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
    periods = {"Before": sweep["before"], "Holdout": sweep["holdout"]}
    for place, fold in enumerate((sweep["holdout"] or {}).get("folds", ()), 1):
        periods[f"Fold {place}"] = fold
    keys = "return_pct", "hodler_same_exposure_pct", "median_return_pct"
    table = [["", "From", "Winner", "Return %", "Hodler, same exposure %", "Median variant %"]]
    for title, part in periods.items():
        if part:
            gains = (f"{part[key]:+.2f}" for key in keys)
            table.append([title, part["start"][:10], label_of(part.get("params", {})), *gains])
    return ["", *aligned(rows), "", *aligned(table), sweep["sentence"]]


def _row(trader: Json) -> list[str]:
    figures = ((trader[key], form) for key, (_, form) in _COLUMNS.items())
    return [trader["name"], *("-" if n is None else format(float(n), form) for n, form in figures)]


def _counts(outcomes: Json) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items() if count)
