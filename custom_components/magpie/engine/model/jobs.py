"""Work side by side and in the background. A job that breaks becomes a problem."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
import logging
from typing import Any

from .errors import JournalError
from .events import ListenerFailed, Problem, Problems
from .time import HOUR, Clock

_LOGGER = logging.getLogger(__name__)

# Longer than a day, so that a nightly job's problem lasts until its next run.
EXPIRES_AFTER = 26 * HOUR
_INTERNAL_ERROR = Problem("internal_error")


class JobMonitor:
    """A job's problem lasts until that job succeeds, or has not failed for EXPIRES_AFTER."""

    def __init__(self, problems: Problems, clock: Clock) -> None:
        self._problems = problems
        self._clock = clock
        self._failed_at: dict[str, float] = {}

    @contextmanager
    def guard(self, name: str, problem: Problem = _INTERNAL_ERROR) -> Iterator[None]:
        """Record how a block ends. Only a JournalError gets out."""
        try:
            yield
        except Exception as error:
            self.failed(name, error, problem)
            if isinstance(error, JournalError):
                raise
        else:
            self.succeeded(name)

    def failed(self, name: str, error: BaseException, problem: Problem = _INTERNAL_ERROR) -> None:
        """Log an error and report it, unless the journal's own problem already tells of it."""
        # The message of an unforeseen error might hold a key.
        what = type(error).__name__
        if isinstance(error, JournalError):
            if self._is_reported(error):
                return
            what = str(error)
        _LOGGER.error("The job %s broke", name, exc_info=error)
        self._failed_at[name] = self._clock.now()
        placeholders = {**problem.placeholders, "error": f"{what} in {name}"}
        self._problems.report(
            f"job {name}", replace(problem, placeholders=placeholders, subject=name)
        )

    def on_listener_failed(self, event: ListenerFailed) -> None:
        """Report a listener that broke."""
        self.failed(job_name(event.listener), event.error)

    def succeeded(self, name: str) -> None:
        """Clear a job's problem, if it has one."""
        if self._failed_at.pop(name, None) is not None:
            self._problems.report(f"job {name}")

    def expire(self) -> None:
        """Clear the problems of jobs that have not failed again for a long time."""
        for name, time in list(self._failed_at.items()):
            if abs(self._clock.now() - time) >= EXPIRES_AFTER:
                self.succeeded(name)

    def _is_reported(self, error: JournalError) -> bool:
        return any(
            problem.kind.startswith("database_") or problem.placeholders.get("error") == str(error)
            for problem in self._problems.current
        )


# Starts a coroutine as a task that the host cancels when the portfolio closes.
type Spawn = Callable[[Coroutine[Any, Any, None]], object]


class BackgroundJob:
    """Never runs twice at once. Asked to while it runs, it runs once more afterwards."""

    def __init__(
        self, name: str, job: Callable[[], Awaitable[object]], monitor: JobMonitor
    ) -> None:
        self._name = name
        self._job = job
        self._monitor = monitor
        self._wanted = self._running = False

    async def run(self) -> None:
        """Run it now, or return at once if it is running."""
        self._wanted = True
        if self._running:
            return
        self._running = True
        try:
            while self._wanted:
                self._wanted = False
                with suppress(JournalError), self._monitor.guard(self._name):
                    await self._job()
        finally:
            self._running = False


def job_name(job: object) -> str:
    """Return the name of a function or a coroutine, for its problem."""
    return str(getattr(job, "__qualname__", type(job).__name__)).replace(".<locals>", "")


async def side_by_side[T](jobs: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """Start the jobs in order, let all of them finish, then raise the first error if any.

    One job's error never cancels another, which may have an order in flight.
    """
    if len(jobs) == 1:
        return [await jobs[0]]
    tasks = [asyncio.create_task(job, eager_start=True) for job in jobs]
    if not all(task.done() for task in tasks):
        await asyncio.gather(*tasks, return_exceptions=True)
    for error in [task.exception() for task in tasks]:
        if error:
            raise error
    return [task.result() for task in tasks]
