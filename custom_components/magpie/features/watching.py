"""Reviews the watchers' decisions, and lets the bulk of observed decisions expire."""

from homeassistant.core import callback

from ..engine.adapters.sqlite.diary import expire_page
from ..engine.model.events import Event
from ..engine.model.records import DiaryRow
from ..engine.model.time import DAY
from ..engine.strategies.watcher.decider import ORDER_BOOKS, Watcher
from ..engine.strategies.watcher.markout import Markout
from ..runtime import Runtime
from ..scheduler import async_daily
from .errand import BackgroundJob

BULK_LIFE = 30 * DAY


@callback
def async_set_up_watching(runtime: Runtime) -> None:
    """Review after each of a watcher's rows and at every watch, and tidy up at night."""
    portfolio, database = runtime.portfolio, runtime.database
    for trader in portfolio.traders:
        if isinstance(trader.decider, Watcher):
            _follow(runtime, Markout(portfolio, database, trader, trader.decider))

    async def expire() -> None:
        before = portfolio.clock.now() - BULK_LIFE
        while await database.read(expire_page, ORDER_BOOKS, before):
            pass

    async_daily(runtime, expire, 4, 40)


def _follow(runtime: Runtime, look: Markout) -> None:
    review = BackgroundJob(runtime, look.run)

    @callback
    def on_event(event: Event) -> None:
        if isinstance(event, DiaryRow) and event.trader == look.trader.id:
            review.run_soon()

    runtime.listen(on_event)
