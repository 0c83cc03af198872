"""A backtest's estimate and result, for a terminal."""

from ...core.json import Json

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


def estimate_text(estimate: Json) -> str:
    """Say what a run with a model may cost."""
    return f"Up to {estimate['calls']:,} calls, {_price(estimate['usd'])}. Cached answers are free."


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
        lines.append(f"{spent['calls']} calls, {_price(spent['usd'])}; {spent['cached']} cached.")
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


def _price(usd: str | None) -> str:
    return "at an unknown price" if usd is None else f"about {float(usd):.4g} USD"
