"""What a portfolio tells whoever is listening."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple, cast

from .market import Pair, Reading
from .outcomes import Cause
from .records import DiaryRow, Transcript, Valuation


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that keeps Magpie from working as the user believes it does.

    `kind` names its translated text, which takes the placeholders; `subject` tells problems of
    one kind apart. With `repair` it needs the user, and otherwise it may pass by itself.
    One that concerns only an `arm` is shown, but sends no push and leaves the problem sensor off.
    """

    kind: str
    placeholders: Mapping[str, str] = field(default_factory=dict)
    subject: str = ""
    repair: bool = False
    arm: bool = False

    @property
    def key(self) -> str:
        """Its identity for as long as it lasts."""
        return f"{self.kind}_{self.subject}" if self.subject else self.kind


class ProblemChange(NamedTuple):
    """A problem began, changed its wording (`began` is None), or ended."""

    problem: Problem
    began: bool | None


@dataclass(frozen=True, slots=True)
class Halted:
    """Trading was halted, or the halt became locked."""

    reason: str


@dataclass(frozen=True, slots=True)
class Resumed:
    """The halt was lifted."""


@dataclass(frozen=True, slots=True)
class Paused:
    """Buying was paused."""

    reason: str


@dataclass(frozen=True, slots=True)
class Unpaused:
    """The pause was lifted."""


@dataclass(frozen=True, slots=True)
class ToppedUp:
    """Cash entered every trader's books."""

    amount: Decimal


@dataclass(frozen=True, slots=True)
class Released:
    """Value left the brain's books, and the same share left everyone else's."""

    amount: Decimal


@dataclass(frozen=True, slots=True)
class Skimmed:
    """A sleeve's profit went to its trader's vault."""

    trader: str
    sleeve: str
    amount: Decimal


@dataclass(frozen=True, slots=True)
class DriftBooked:
    """The books absorbed the venue's rounding, by asset."""

    amounts: Mapping[str, Decimal]


@dataclass(frozen=True, slots=True)
class OrdersReplayed:
    """Orders that only the venue knew were booked."""

    orders: int


@dataclass(frozen=True, slots=True)
class UniverseChanged:
    """The pairs that may be bought changed. `sell_only` are removed ones that are still held."""

    added: Sequence[Pair]
    removed: Sequence[Pair]
    sell_only: Sequence[Pair]


@dataclass(frozen=True, slots=True)
class Reviewed:
    """A model reviewed its record, or failed to. `lessons` is the note now in force."""

    trader: str
    name: str
    time: str
    ok: bool
    cause: Cause | None
    message: str
    model: str
    lessons: str | None


@dataclass(frozen=True, slots=True)
class WeekSummarised:
    """A council summed up its week."""

    trader: str
    name: str
    text: str


@dataclass(frozen=True, slots=True)
class FeedRead:
    """A feed was fetched. In place of a reading may come the reason why there is none."""

    name: str
    result: Reading | str


@dataclass(frozen=True, slots=True)
class KeyChecked:
    """A provider accepted or refused its key for a model."""

    provider: str
    model: str
    accepted: bool


@dataclass(frozen=True, slots=True)
class ScheduleChanged:
    """A slot began or ended, so the next one may be due at another time."""


@dataclass(frozen=True, slots=True)
class Watched:
    """A watch has ended."""


@dataclass(frozen=True, slots=True)
class ListenerFailed:
    """A listener broke on another event."""

    listener: object
    error: Exception


@dataclass(frozen=True, slots=True)
class Scored:
    """The traders' records have taken in what was stored."""


@dataclass(frozen=True, slots=True)
class Auditioned:
    """A model's audition has ended, and its result is stored. The findings are those of `Edge`."""

    provider: str
    model: str
    prompt: str
    status: str
    beats_chance: str
    pays_fees: str


@dataclass(frozen=True, slots=True)
class RankingsChanged:
    """A daily ranking was answered, failed or was scored."""


@dataclass(frozen=True, slots=True)
class EdgeFound:
    """A trader's daily rankings have reached a finding. The findings are those of `Edge`."""

    trader: str
    model: str
    beats_chance: str
    pays_fees: str


# A diary row is announced once it has its outcome, and the other records once they are stored.
type Event = (
    DiaryRow
    | Transcript
    | Valuation
    | ProblemChange
    | Halted
    | Resumed
    | Paused
    | Unpaused
    | ToppedUp
    | Released
    | Skimmed
    | DriftBooked
    | OrdersReplayed
    | UniverseChanged
    | Reviewed
    | WeekSummarised
    | FeedRead
    | KeyChecked
    | ScheduleChanged
    | Watched
    | Scored
    | Auditioned
    | RankingsChanged
    | EdgeFound
    | ListenerFailed
)


class EventBus:
    """Carries news upward: a part emits, and knows nothing of who listens."""

    def __init__(self) -> None:
        self._listeners: tuple[tuple[type, Callable[[Any], object]], ...] = ()
        # The listeners of each class that has been emitted since they last changed.
        self._by_class: dict[type, list[Callable[[Any], object]]] = {}

    def on[E](self, kind: type[E], listener: Callable[[E], object]) -> Callable[[], None]:
        """Add a listener for one kind of event, and return the function that removes it."""
        added = kind, listener
        self._listeners += (added,)
        self._by_class.clear()

        def remove() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not added)
            self._by_class.clear()

        return remove

    def listen(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Add a listener for every event, and return the function that removes it."""
        return self.on(cast(type[Event], object), listener)

    def emit(self, event: Event) -> None:
        """Tell every listener. One that breaks must not break a trade."""
        if (listeners := self._by_class.get(type(event))) is None:
            listeners = [each for kind, each in self._listeners if isinstance(event, kind)]
            self._by_class[type(event)] = listeners
        for listener in listeners:
            try:
                listener(event)
            except Exception as error:  # noqa: BLE001 - it becomes a problem
                if not isinstance(event, ListenerFailed):
                    self.emit(ListenerFailed(listener, error))


class Problems:
    """The problems that stand right now. Each source keeps its own up to date."""

    def __init__(self, events: EventBus) -> None:
        self._events = events
        self._by_source: dict[str, dict[str, Problem]] = {}

    @property
    def current(self) -> list[Problem]:
        """Every standing problem."""
        return [problem for group in self._by_source.values() for problem in group.values()]

    def report(self, source: str, *problems: Problem) -> None:
        """Replace what `source` reported before. With no problems, it is well again."""
        before = self._by_source.get(source, {})
        if not (before or problems):
            return
        now = self._by_source[source] = {problem.key: problem for problem in problems}
        for key, problem in before.items():
            if key not in now:
                self._events.emit(ProblemChange(problem, began=False))
        for key, problem in now.items():
            if before.get(key) != problem:
                self._events.emit(ProblemChange(problem, began=None if key in before else True))
