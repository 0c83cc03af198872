"""What a portfolio tells whoever is listening."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .records import DiaryRow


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


class Activity(NamedTuple):
    """Something that happened outside the diary, such as a top-up. `data` is JSON."""

    kind: str
    data: Mapping[str, Any]


# A Row is announced once it has its outcome. A Valuation is announced as Activity("valued").
type Event = DiaryRow | Activity | ProblemChange


class EventBus:
    """Hands each event to every listener. `on_failure` gets each listener that breaks."""

    def __init__(self, on_failure: Callable[[object, Exception], None]) -> None:
        self._on_failure = on_failure
        self._listeners: tuple[Callable[[Event], None], ...] = ()

    def listen(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Add a listener, and return the function that removes it."""
        self._listeners += (listener,)

        def remove() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return remove

    def emit(self, event: Event) -> None:
        """Tell every listener. One that breaks must not break a trade."""
        for listener in self._listeners:
            try:
                listener(event)
            except Exception as error:  # noqa: BLE001 - it becomes a problem
                self._on_failure(listener, error)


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
