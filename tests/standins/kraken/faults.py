"""What can go wrong with a private call."""

from collections import Counter, defaultdict, deque
from enum import Enum, auto


class Fault(Enum):
    # The request has no effect.
    DROP_REQUEST = auto()
    ERROR_BEFORE = auto()
    # The request takes effect, and the caller cannot tell.
    DROP_REPLY = auto()
    ERROR_AFTER = auto()
    BUSY_AFTER = auto()
    GARBLED_REPLY = auto()
    NO_REPLY = auto()
    # The connection drops, and the request arrives `Faults.delay` seconds later.
    LATE_REQUEST = auto()
    # The order that the request names is filled a moment before it arrives.
    FILL_FIRST = auto()


class Faults:
    """A fault is a Fault, or an error string with which the call is refused.

    `choose` may return one for any call that has none waiting. `seen` counts those that struck.
    """

    def __init__(self):
        self.choose = lambda name: None
        self.delay = 10
        self.seen = Counter()
        self._waiting = defaultdict(deque)

    def add(self, name, fault, times=1):
        """Make the next calls to an endpoint fail. None lets one through."""
        self._waiting[name].extend([fault] * times)

    def clear(self):
        self._waiting.clear()

    def strike(self, name):
        fault = self._waiting[name].popleft() if self._waiting[name] else self.choose(name)
        if fault:
            self.seen[fault] += 1
        return fault
