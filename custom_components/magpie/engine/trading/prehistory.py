"""Gives a new simulator portfolio a past."""

from collections.abc import Callable
from dataclasses import replace

from ..core.time import DAY, HOUR, Clock, ManualClock
from ..market.feeds import open_feeds
from ..market.history import DEPTH
from ..store.batch import Batch
from ..venues.exchange import Exchange
from .portfolio import Portfolio, Setup
from .replay import replay

MAX_DAYS = 730


async def live_through(setup: Setup, days: int, exchange_on: Callable[[Clock], Exchange]) -> None:
    """Replay the last days with the rule traders, and store them all at once.

    Traders that ask a model join today: a rule's past must not pass for theirs.
    """
    until = setup.clock.now()
    clock = ManualClock((until // DAY - days) * DAY)
    exchange, batch = exchange_on(clock), Batch()
    portfolio = await Portfolio.open(
        replace(
            setup,
            entrants=[entrant for entrant in setup.entrants if not entrant.strategy.needs_model],
            exchange=exchange,
            feeds=open_feeds(exchange.prices, None, clock),
            journal=batch,
            halt_file=None,
            clock=clock,
        )
    )
    while clock.time < until:
        # Before the oldest hourly candle would drop out of reach.
        await portfolio.market.archive()
        await replay(portfolio, clock, min(until, clock.time + DEPTH * HOUR // 2), 6 * HOUR)
    await setup.journal.write(batch.records)
