"""When something that failed is tried again."""

from dataclasses import dataclass

from .time import within


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """The seconds to wait after each failure in a row. The last pause repeats.

    `max_tries` includes the first try. With None it never gives up.
    """

    pauses: tuple[int, ...]
    max_tries: int | None = None

    @property
    def schedule(self) -> list[int]:
        """The pause before each try, for a policy that gives up."""
        return [self.pause(failures) for failures in range(self.max_tries or 0)]

    def allows_retry(self, failures: int) -> bool:
        """Say whether another try follows this many failures."""
        return self.max_tries is None or failures < self.max_tries

    def pause(self, failures: int) -> int:
        """Return the wait after this many failures. Before the first there is none."""
        return self.pauses[min(failures, len(self.pauses)) - 1] if failures else 0

    def is_waiting(self, failures: int, failed_at: float, now: float) -> bool:
        """Say whether the pause after the last failure is still running."""
        return within(self.pause(failures), failed_at, now)
