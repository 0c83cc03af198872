"""An arm and the brain change places. What each has learned moves, and their books stay.

The host's settings say which promotions there have been, and each start brings the journal in
line with them. So it does not matter which of the two was stored when the process was killed.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from ..accounting.journal import JournalWriter
from ..accounting.trader import PROFILE, Role, Trader
from ..accounting.valuation import Valuer
from ..model.market import Mids
from ..model.records import State
from ..model.state import StateKey, StateStore
from ..model.time import Clock


class Promoted(NamedTuple):
    """The id of each arm that has been promoted, oldest first, and whose settings say so."""

    source: str = ""
    arms: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Swap:
    """An exchange of places. `ratio` is the growth of the brain's books over that of the arm's."""

    time: int
    arm: str
    ratio: float


@dataclass(frozen=True, slots=True)
class _Applied:
    """The promotions that are in force, and every swap, also those that undid one."""

    source: str
    arms: list[str] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)


_APPLIED = StateKey("promotions", _Applied)


class Stint(NamedTuple):
    """A time in which a trader decided for some books.

    Their growth times `scale` joins up with the growth of the books that it has now.
    """

    start: float
    end: float
    books: str
    scale: float


def swaps(state: StateStore) -> Sequence[Swap]:
    """Return every exchange of places, oldest first."""
    applied = state.of().get(_APPLIED)
    return applied.swaps if applied else ()


def stints(state: StateStore, trader: str) -> list[Stint]:
    """Return the stints of whoever has this id now, oldest first."""
    found, books, end, scale = [], trader, inf, 1.0
    for swap in reversed(swaps(state)):
        if books in (Role.BRAIN, swap.arm):
            found.append(Stint(swap.time, end, books, scale))
            promoted, end = books == Role.BRAIN, swap.time
            books = swap.arm if promoted else Role.BRAIN
            scale *= swap.ratio if promoted else 1 / swap.ratio
    return [Stint(0, end, books, scale), *reversed(found)]


def stint_at(all_stints: Sequence[Stint], time: float) -> Stint:
    """Return the stint that holds a moment."""
    return next(stint for stint in all_stints if time < stint.end)


class Promotions:
    """Moves the `learned` values between traders that have changed places."""

    def __init__(
        self,
        traders: Sequence[Trader],
        learned: Collection[StateKey[Any]],
        valuer: Valuer,
        journal: JournalWriter,
        state: StateStore,
        clock: Clock,
    ) -> None:
        self._traders = traders
        self._learned = learned
        self._valuer = valuer
        self._journal = journal
        self._state = state
        self._clock = clock

    async def follow(self, wanted: Promoted, mids: Mids) -> None:
        """Undo the promotions that the settings lack, and make those that the journal lacks."""
        applied = self._state.of().get(_APPLIED) or _Applied(wanted.source)
        arms, past = list(applied.arms), applied.swaps
        if applied.source != wanted.source:
            # Books that a new portfolio has taken over start from where they are.
            await self._journal.write(
                _APPLIED.record(_Applied(wanted.source, [*wanted.arms], past))
            )
            return
        while arms != list(wanted.arms):
            if arms == list(wanted.arms[: len(arms)]):
                arms.append(arm := wanted.arms[len(arms)])
            else:
                arm = arms.pop()
            moved: list[State] = []
            # New books, or an old copy of them, may never have known the arm.
            if all(PROFILE in self._state.of(key) for key in (Role.BRAIN, arm)):
                moved = [*self._moves(arm, Role.BRAIN), *self._moves(Role.BRAIN, arm)]
                ratio = self._growth(Role.BRAIN, mids) / self._growth(arm, mids)
                past = [*past, Swap(int(self._clock.now()), arm, ratio)]
            await self._journal.write(*moved, _APPLIED.record(_Applied(wanted.source, arms, past)))

    def _moves(self, giver: str, taker: str) -> Iterator[State]:
        given, had = (self._state.of(key).stored_under(self._learned) for key in (giver, taker))
        return (State(taker, name, given.get(name)) for name in had | given)

    def _growth(self, key: str, mids: Mids) -> float:
        trader, last = next((t for t in self._traders if t.id == key), None), self._valuer.last
        standing = (trader and self._valuer.of(trader, mids)) or (last and last.standings.get(key))
        return standing.growth if standing and standing.growth else 1.0
