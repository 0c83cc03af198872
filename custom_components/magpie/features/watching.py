"""Reviews the watchers' decisions, and lets the bulk of observed decisions expire."""

from homeassistant.core import callback

from ..engine.core.events import Event
from ..engine.core.records import Row
from ..engine.core.time import DAY
from ..engine.deciders.watcher import ORDER_BOOKS, Watcher
from ..engine.learning.second_look import SecondLook
from ..engine.store.watching import expire_page
from ..runtime import Runtime
from .errand import Errand
from .scheduler import async_daily

BULK_LIFE = 30 * DAY


@callback
def async_set_up_watching(runtime: Runtime) -> None:
    """Review after each of a watcher's rows and at every watch, and tidy up at night."""
    portfolio, database = runtime.portfolio, runtime.database
    for trader in portfolio.traders:
        if isinstance(trader.decider, Watcher):
            _follow(runtime, SecondLook(portfolio, database, trader, trader.decider))

    async def expire() -> None:
        before = portfolio.clock.now() - BULK_LIFE
        while await database.read(expire_page, ORDER_BOOKS, before):
            pass

    async_daily(runtime, expire, 4, 40)


def _follow(runtime: Runtime, look: SecondLook) -> None:
    review = Errand(runtime, look.run)

    @callback
    def on_event(event: Event) -> None:
        if isinstance(event, Row) and event.trader == look.trader.id:
            review.run_soon()

    runtime.listen(on_event)
