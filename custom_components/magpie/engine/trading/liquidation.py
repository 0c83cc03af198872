"""Sells everything that the brain holds."""

from ..core.errors import RefusalError
from ..core.outcomes import Origin
from ..core.records import Row
from .portfolio import Portfolio


async def liquidate(portfolio: Portfolio) -> list[Row]:
    """Halt, let the working orders end, and sell each holding at market.

    Each sale cancels its own stop, so a holding that cannot be sold stays protected.
    """
    if portfolio.halt.locked:
        raise RefusalError("unreconciled")
    brain = portfolio.brain
    await portfolio.halt.engage("liquidation")
    await portfolio.executor.idle.wait()
    await portfolio.recover()
    await portfolio.stops.look(brain)
    held = [(name, pair) for name, book in brain.books.sleeves.items() for pair in book.holdings]
    return [
        await portfolio.executor.sell(brain, sleeve, pair, Origin.LIQUIDATION, "")
        for sleeve, pair in held
    ]
