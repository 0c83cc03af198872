"""Tells when the live portfolio must not be disturbed."""

import asyncio

from ..engine.trading.portfolio import Portfolio

LOOK_EVERY = 0.05


def is_deciding(portfolio: Portfolio) -> bool:
    """Say whether any sleeve is taking its turn. Any thread may ask."""
    return any(desk.turn for trader in portfolio.traders for desk in trader.desks.values())


async def async_between_turns(portfolio: Portfolio) -> None:
    """Wait until no sleeve needs the venue or a provider."""
    while is_deciding(portfolio):  # noqa: ASYNC110 - the end of a turn has no event
        await asyncio.sleep(LOOK_EVERY)
