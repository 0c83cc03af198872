"""Keeps private calls within what Kraken allows a key."""

from ...core.errors import VenueRefusalError
from ...core.outcomes import Cause
from ...core.time import MINUTE, Clock
from .errors import COUNTER_FULL, LOCKED_OUT, THROTTLED, says

# The account's tier cannot be read, so this is the lowest one's counter, less some slack.
CEILING = 13.0
DECAY = 0.33
BACK_OFF = 10
LOCKOUT = 21 * MINUTE
_COSTS = {
    **dict.fromkeys(("AddOrder", "AmendOrder", "CancelOrder"), 0),
    **dict.fromkeys(("ClosedOrders", "Ledgers", "OpenOrders", "TradesHistory"), 2),
}


class Limits:
    """Follows Kraken's call counter. Orders do not count, so they never queue behind reads."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._level = self._quiet = 0.0
        self._at = clock.now()
        self._reason = ""

    async def wait(self, name: str) -> None:
        """Wait until a call may go. During a long block, refuse it: asking would prolong it."""
        self._pass_time()
        if self._quiet > BACK_OFF:
            raise VenueRefusalError(self._reason, Cause.VENUE_RATE_LIMITED)
        pause = self._quiet
        if cost := _COSTS.get(name, 1):
            self._level += cost
            pause = max(pause, (self._level - CEILING) / DECAY)
        if pause > 0:
            await self._clock.sleep(pause)

    def back_off(self, refusal: VenueRefusalError) -> None:
        """Take in that Kraken has had enough."""
        self._pass_time()
        self._reason, quiet = str(refusal), float(BACK_OFF)
        until = self._reason.rpartition(":")[2].strip()
        if says(refusal, COUNTER_FULL):
            # It was fuller than we knew, as after a restart.
            self._level, quiet = max(self._level, CEILING + BACK_OFF * DECAY), 0
        elif says(refusal, LOCKED_OUT):
            quiet = LOCKOUT
        elif says(refusal, THROTTLED) and until.isdecimal():
            quiet = min(int(until) - self._at, LOCKOUT)
        self._quiet = max(self._quiet, quiet)

    def _pass_time(self) -> None:
        """Count down, so that a clock set back cannot stretch a wait."""
        now = self._clock.now()
        passed, self._at = max(0, now - self._at), now
        self._level = max(0, self._level - passed * DECAY)
        self._quiet = max(0, self._quiet - passed)
