"""What traders do between their slots. It follows the portfolio's clock, so replays have it too."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import Any

from ...core.errors import JournalError, RefusalError
from ...core.tasks import side_by_side
from ...deciders.analyst.blend import Blend
from ...deciders.council.council import Council
from ...market.market import Market
from ..coins.universe import Universe
from ..state.keeper import Keeper
from ..state.trader import Trader
from .discovery import Discovery, forget_discoveries
from .minutes import Minutes
from .study import Study


class Routines:
    """Each analyst's study and each council's minutes. Other traders cost it nothing."""

    def __init__(
        self,
        keeper: Keeper,
        market: Market,
        universe: Universe,
        traders: Sequence[Trader],
        zone: tzinfo,
        paused: Callable[[], bool],
    ) -> None:
        # A host in real time sets it, so that no watch waits for a model.
        self.spawn: Callable[[Coroutine[Any, Any, None]], object] | None = None
        self._keeper = keeper
        self._universe = universe
        self._traders = traders
        self._paused = paused
        self._running = False
        self._minutes: dict[str, Minutes] = {}
        self._all: list[Study | Minutes] = []
        for trader in traders:
            if trader.entrant.stands_aside:
                continue
            if isinstance(decider := trader.decider, Blend):
                discovery = Discovery(trader, decider, keeper, market, universe)
                self._all.append(Study(trader.id, decider, keeper, discovery, zone))
            elif isinstance(decider, Council):
                self._minutes[trader.id] = Minutes(trader, decider.models.deep, keeper, zone)
        self._all += self._minutes.values()

    async def start(self) -> None:
        """Drop what an earlier strategy found and the present one must not buy."""
        for trader in self._traders:
            await forget_discoveries(trader, self._keeper, self._universe)

    async def tend(self) -> None:
        """Do what is due at a watch. The halt stops this too, and with it the bill."""
        if self._all and not self._running and not self._paused():
            self._running = True
            if self.spawn:
                self.spawn(self._run())
            else:
                await self._run()

    async def summarise(self, trader: str | None = None) -> list[dict[str, Any]]:
        """Have one council by id, or all of them, sum up the week now. Raises RefusalError."""
        councils = [minutes for key, minutes in self._minutes.items() if trader in (None, key)]
        if not councils:
            raise RefusalError("no_council")
        if self._paused():
            raise RefusalError("summary_paused")
        return [await minutes.summarise() for minutes in councils]

    async def _run(self) -> None:
        try:
            # The next watch tries again.
            with suppress(JournalError), self._keeper.jobs.guard("routines"):
                await side_by_side([routine.run() for routine in self._all])
        finally:
            self._running = False
