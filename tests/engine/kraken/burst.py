"""Three sleeves buy at once on the Kraken stand-in, in virtual time and at the Starter tier."""

import asyncio
from contextlib import suppress
from decimal import Decimal
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from aiohttp import ClientSession, web

from custom_components.magpie.engine.model.decisions import Decider, Proposal, propose
from custom_components.magpie.engine.model.orders import Side
from tests.chaos.loop import LoopClock, VirtualLoop
from tests.engine.workbench import Workbench, deciding_with
from tests.standins.kraken import KrakenStandIn
from tests.standins.server import StandIns, serve

from .support import open_live

ROUND_TRIP = 0.15
STRATEGY = """
decider: {{type: random}}
sleeves:
  - {{name: a, every: 6h, horizon: 3d}}
  - {{name: b, every: 6h, horizon: 3d}}
  - {{name: c, every: 6h, horizon: 3d}}
orders: {style}
feeds: []
risk: {{stop_loss: {{type: fixed_pct, value: 0.08}}}}
"""
ONE_COIN = ("ETH/EUR",) * 3
TWO_COINS = ("ETH/EUR", "BTC/EUR", "ETH/EUR")


class Burst(NamedTuple):
    """`unprotected` is the longest time from a fill to its stop. `calls` follow the first fill."""

    unprotected: float
    calls: list
    refusals: list


class Buyer(Decider):
    label, timeframes = "buyer", ()

    def __init__(self, pairs, apart):
        self.plan, self.apart = enumerate(pairs), apart

    async def decide(self, context):
        place, pair = next(self.plan)
        await asyncio.sleep(place * self.apart)
        return propose(Proposal(Side.BUY, pair, Decimal("0.5"), "All three agree."))


class Distant:
    """A stand-in's routes, behind a network that takes time."""

    def __init__(self, service):
        self.routes = [web.route(r.method, r.path, self._slow(r.handler)) for r in service.routes]

    @staticmethod
    def _slow(handler):
        async def handle(request):
            await asyncio.sleep(ROUND_TRIP / 2)
            reply = await handler(request)
            await asyncio.sleep(ROUND_TRIP / 2)
            return reply

        return handle


def burst(style, pairs=ONE_COIN, *, fill_after=0, apart=0):
    """Limits fill `fill_after` seconds after the last is placed. Answers come `apart` seconds."""
    with TemporaryDirectory() as folder, deciding_with("random", Buyer(pairs, apart)):
        return asyncio.run(_play(Path(folder), style, fill_after), loop_factory=VirtualLoop)


async def _play(folder, style, fill_after):
    clock = LoopClock()
    kraken = KrakenStandIn(clock)
    async with serve(Distant(kraken)) as url, ClientSession() as session:
        with patch.dict(os.environ, MAGPIE_URL=url, MAGPIE_URL_KRAKEN=url):
            bench = Workbench(folder, clock, session, StandIns(url, kraken, *[None] * 4))
            async with bench.resources:
                exchange = open_live(clock, kraken.key, kraken.secret)
                portfolio = await bench.open(STRATEGY.format(style=style), exchange=exchange)
                await portfolio.watch()
                await clock.sleep(300)
                # The worst case: a watch, and then a full reading before the orders.
                await portfolio.watch()
                filling = asyncio.create_task(_fill_limits(kraken, fill_after))
                await portfolio.cycle(force=True)
                filling.cancel()
                with suppress(asyncio.CancelledError):
                    await filling
    return _measured(kraken)


async def _fill_limits(kraken, after):
    while len(limits := [o for o in kraken.open_orders if o.kind == "limit"]) < 3:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    await asyncio.sleep(after)
    for order in limits:
        kraken.fill(order)


def _measured(kraken):
    fills = sorted(order.closed for order in kraken.orders if order.filled)
    stops = sorted(order.opened for order in kraken.open_orders if order.kind == "stop-loss")
    if not len(fills) == len(stops) == 3:
        raise RuntimeError(f"There are {len(fills)} fills and {len(stops)} stops.")
    calls = [call.name for call in kraken.private.calls if fills[0] < call.time <= stops[-1]]
    longest = max(stop - fill for fill, stop in zip(fills, stops, strict=True))
    return Burst(longest, calls, kraken.private.refusals)
