"""How long a live position is without its stop when three sleeves buy at once on Kraken."""

import asyncio

from tests.engine.kraken.burst import ONE_COIN, ROUND_TRIP, TWO_COINS, burst

from .figure import Figure, at_most

# Seconds from the last limit to the fills: across the first two polls, and after a long rest.
FILLS_AFTER = (*(quarter / 4 for quarter in range(24)), 80)


async def measure() -> list[Figure]:
    """Return the longest time from a fill to its stop, in virtual seconds."""
    # In a thread, because each burst runs an event loop of its own.
    return [await asyncio.to_thread(_longest)]


def _longest() -> Figure:
    coins = ONE_COIN, TWO_COINS
    market = [burst("market", pairs) for pairs in coins]
    limit = [burst("maker_only", p, fill_after=after) for p in coins for after in FILLS_AFTER]
    if refused := [text for run in (*market, *limit) for text in run.refusals]:
        raise RuntimeError(f"Kraken refused calls: {refused}")
    at_market, at_limit = (max(run.unprotected for run in runs) for runs in (market, limit))
    note = f"market {at_market:.1f} s, limit {at_limit:.1f} s, at {ROUND_TRIP} s a call"
    return at_most("stops", max(at_market, at_limit), "s", 5, note)
