"""What traders do between their slots. It follows the portfolio's clock, so replays have it too."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import Any

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..data.market import Market
from ..data.universe import Universe
from ..model.errors import JournalError, RefusalError
from ..model.tasks import side_by_side
from ..strategies.analyst.blend import Blend
from ..strategies.analyst.jobs import AnalystTuner, Discovery, forget_discoveries
from ..strategies.council.council import Council
from ..strategies.council.reports import CouncilReports


class Routines:
    """Each analyst's study and each council's minutes. Other traders cost it nothing."""

    def __init__(
        self,
        journal: JournalWriter,
        market: Market,
        universe: Universe,
        traders: Sequence[Trader],
        zone: tzinfo,
        paused: Callable[[], bool],
    ) -> None:
        # A host in real time sets it, so that no watch waits for a model.
        self.spawn: Callable[[Coroutine[Any, Any, None]], object] | None = None
        self._journal = journal
        self._universe = universe
        self._traders = traders
        self._paused = paused
        self._running = False
        self._minutes: dict[str, CouncilReports] = {}
        self._all: list[AnalystTuner | CouncilReports] = []
        for trader in traders:
            if trader.config.stands_aside:
                continue
            if isinstance(decider := trader.decider, Blend):
                discovery = Discovery(trader, decider, journal, market, universe)
                self._all.append(AnalystTuner(trader.id, decider, journal, discovery, zone))
            elif isinstance(decider, Council):
                self._minutes[trader.id] = CouncilReports(
                    trader, decider.models.deep, journal, zone
                )
        self._all += self._minutes.values()

    async def start(self) -> None:
        """Drop what an earlier strategy found and the present one must not buy."""
        for trader in self._traders:
            await forget_discoveries(trader, self._journal, self._universe)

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
            with suppress(JournalError), self._journal.jobs.guard("routines"):
                await side_by_side([routine.run() for routine in self._all])
        finally:
            self._running = False
