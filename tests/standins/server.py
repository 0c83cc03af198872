"""One server for all the stand-ins. MAGPIE_URL points every built-in address at it."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from .bitfinex import BitfinexStandIn
from .feeds import FeedStandIns
from .history import HistoryStandIn
from .kraken import KrakenStandIn
from .models import ModelStandIn


@dataclass
class StandIns:
    url: str
    kraken: KrakenStandIn
    models: ModelStandIn
    feeds: FeedStandIns
    bitfinex: BitfinexStandIn
    history: HistoryStandIn


@asynccontextmanager
async def serve(*services):
    """Serve the `routes` of each service on a free port, and give the address."""
    app = web.Application()
    for service in services:
        app.add_routes(service.routes)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def stand_ins(clock):
    services = KrakenStandIn(clock), ModelStandIn(), FeedStandIns(clock), BitfinexStandIn(clock)
    history = HistoryStandIn(clock)
    # First, since it takes Bitfinex's real pairs from a route that covers them all.
    async with serve(history, *services) as url:
        yield StandIns(url, *services, history)
