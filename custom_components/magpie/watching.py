"""Reviews the watchers' decisions, and lets the bulk of observed decisions expire."""

import asyncio
from contextlib import suppress

from homeassistant.core import callback

from .engine.core.errors import JournalError
from .engine.core.events import Event
from .engine.core.records import Row
from .engine.core.time import DAY
from .engine.deciders.watcher import ORDER_BOOKS, Watcher
from .engine.learning.second_look import SecondLook
from .engine.store.watching import expire_page
from .runtime import Runtime
from .scheduler import async_daily

BULK_LIFE = 30 * DAY


@callback
def async_set_up_watching(runtime: Runtime) -> None:
    """Review after each of a watcher's rows and at every watch, and tidy up at night."""
    portfolio, database = runtime.portfolio, runtime.database
    for trader in portfolio.traders:
        if isinstance(trader.decider, Watcher):
            reviewer = _Reviewer(runtime, SecondLook(portfolio, database, trader, trader.decider))
            portfolio.chores.append(reviewer.async_on_watch)
            runtime.resources.callback(portfolio.events.listen(reviewer.on_event))

    async def expire() -> None:
        before = portfolio.clock.now() - BULK_LIFE
        while await database.read(expire_page, ORDER_BOOKS, before):
            pass

    async_daily(runtime, expire, 4, 40)


class _Reviewer:
    """Works in a task of its own, so that no watch or cycle waits for a reflection."""

    def __init__(self, runtime: Runtime, look: SecondLook) -> None:
        self._runtime = runtime
        self._look = look
        self._task: asyncio.Task[None] | None = None

    @callback
    def on_event(self, event: Event) -> None:
        if isinstance(event, Row) and event.trader == self._look.trader.id:
            self._start()

    async def async_on_watch(self) -> None:
        self._start()

    def _start(self) -> None:
        idle = self._task is None or self._task.done()
        if idle and not self._runtime.portfolio.broker.closing:
            self._task = self._runtime.spawn(self._run())

    async def _run(self) -> None:
        # A journal that fails has raised its own problem.
        with suppress(JournalError):
            await self._look.run()
