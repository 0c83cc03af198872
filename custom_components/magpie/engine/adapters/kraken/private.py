"""The line to Kraken's private side: one call at a time, and few with a key it turned down."""

import asyncio
from base64 import b64decode
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
import re
from typing import Any
from weakref import WeakValueDictionary

from ...model.errors import VenueError, VenueRefusalError
from ...model.outcomes import Cause
from ...model.ports import LastCheck, no_check
from ...model.time import DAY, MINUTE, Clock, within
from .wire import (
    BAD_NONCE,
    COUNTER_FULL,
    DENIED,
    LOCKED_OUT,
    THROTTLED,
    Client,
    KrakenError,
    classified,
    reading,
    says,
)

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


RETRY_PAUSES = (1, 3)
MAX_PAGES = 200
# How long a key rests after each rejection in a row. Kraken has rejected good keys in outages,
# and repeating a bad one quickly locks out every key from this address.
KEY_RESTS = (MINUTE, 4 * MINUTE, 15 * MINUTE, 30 * MINUTE)
# How far ahead of the clock the nonce is put after each refusal in a row. Kraken remembers the
# highest one, which may come from a clock that was ahead. One refusal can be a late request's.
NONCE_LEAPS = (0, 0, DAY, 400 * DAY, 36_500 * DAY)
NONCES_PER_SECOND = 10**8


@dataclass
class _Turn:
    """Held from signing until the reply, because Kraken wants nonces to arrive in order."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    nonce: int = 0
    stale_nonces: int = 0


# By key, since a form may check the key that a running portfolio is using.
_TURNS: WeakValueDictionary[str, _Turn] = WeakValueDictionary()


class _Signer(Client):
    def __init__(self, key: str, secret: str) -> None:
        super().__init__(key, secret)
        self.turn = _TURNS.setdefault(key, _Turn())

    def get_nonce(self) -> str:
        """Return the SDK's nonce, or a higher one if that has been used or refused."""
        leap = NONCE_LEAPS[min(self.turn.stale_nonces, len(NONCE_LEAPS) - 1)] * NONCES_PER_SECOND
        self.turn.nonce = max(self.turn.nonce + 1, int(super().get_nonce()) + leap)
        return str(self.turn.nonce)


class PrivateLine:
    """Makes private calls. Errors come classified: a refusal had no effect, others may have."""

    def __init__(self, key: str, secret: str, clock: Clock) -> None:
        self.clock = clock
        self._client = _Signer(key, secret)
        self._limits = Limits(clock)
        self._mistyped = None if _well_formed(key, secret) else "The key or secret is mistyped."
        self._rejection: str | None = None
        self._rejections, self._rejected_at = 0, 0.0
        self._denials: dict[str, str] = {}
        self._denied_at = 0.0

    @property
    def bad_key(self) -> str | None:
        """Why the key is of no use, until Kraken accepts it again."""
        return self._mistyped or self._rejection or next(iter(self._denials.values()), None)

    async def review_denials(self, is_fit: Callable[[], Awaitable[bool]]) -> None:
        """Allow denied calls again if the key now has its permissions. It is seldom asked."""
        if self._denials and not within(KEY_RESTS[1], self._denied_at, self.clock.now()):
            self._denied_at = self.clock.now()
            if await is_fit():
                self._denials.clear()

    async def send(
        self,
        name: str,
        params: Mapping[str, str],
        *,
        probing: bool = False,
        check: LastCheck = no_check,
    ) -> Any:
        """Call once. When `probing`, a permission that is missing is no fault of the key."""
        self._check_key(name, probing=probing)
        await self._limits.wait(name)
        turn = self._client.turn
        async with turn.lock:
            self._check_key(name, probing=probing)
            check()
            try:
                result = await self._client.call(name, params, private=True)
            except KrakenError as answer:
                error = classified(str(answer))
            else:
                self._rejection, self._rejections, turn.stale_nonces = None, 0, 0
                return result
            turn.stale_nonces += says(error, BAD_NONCE)
            if isinstance(error, VenueRefusalError) and not (probing and says(error, DENIED)):
                self._heed(name, error)
            raise error

    async def ask(self, name: str, params: Mapping[str, str], *, patient: bool = True) -> Any:
        """Make a call that changes nothing, trying again after faults that may pass.

        A caller that will ask again anyway need not be `patient`.
        """
        pauses = iter(RETRY_PAUSES if patient else ())
        leaps = iter(NONCE_LEAPS[self._client.turn.stale_nonces + 1 :])
        while True:
            try:
                return await self.send(name, params)
            except VenueError as error:
                if says(error, BAD_NONCE):
                    pause = None if next(leaps, None) is None else RETRY_PAUSES[0]
                else:
                    pause = next(pauses, None) if _may_pass(error) else None
                if pause is None:
                    raise
            await self.clock.sleep(pause)

    async def pages(
        self, name: str, section: str, params: Mapping[str, str]
    ) -> AsyncGenerator[dict[str, Any]]:
        """Yield each page of a list by id, newest first. Pages may overlap.

        It follows the cursor, or else goes by offset up to the stated count.
        """
        paging = {"with_cursor": "true"}
        seen, offset, first_count = set[str](), 0, None
        for _ in range(MAX_PAGES):
            result = await self.ask(name, {**params, **paging})
            with reading(name):
                page, count = dict(result[section]), int(result.get("count") or 0)
                cursor = (result.get("cursor") or {}).get("next")
            yield page
            seen.update(page)
            offset += len(page)
            first_count = count if first_count is None else first_count
            if cursor:
                paging = {"with_cursor": "true", "cursor": cursor}
            elif page and offset < count:
                paging = {"ofs": str(offset)}
            elif len(seen) >= first_count:
                return
            else:
                break
        raise VenueError(f"Kraken's {name} list could not be read to its end.")

    async def everything(
        self, name: str, section: str, params: Mapping[str, str]
    ) -> dict[str, Any]:
        """Return all of a list by id, newest first."""
        pages = self.pages(name, section, params)
        return {key: item async for page in pages for key, item in page.items()}

    async def close(self) -> None:
        """Close the HTTP session."""
        await self._client.close()

    def _check_key(self, name: str, *, probing: bool) -> None:
        rest = KEY_RESTS[min(self._rejections, len(KEY_RESTS)) - 1]
        rejection = self._rejection if within(rest, self._rejected_at, self.clock.now()) else None
        if reason := self._mistyped or rejection or (None if probing else self._denials.get(name)):
            raise VenueRefusalError(reason, Cause.VENUE_BAD_KEY)

    def _heed(self, name: str, refusal: VenueRefusalError) -> None:
        # Asking about the key needs no permission, and is how denials are reviewed.
        if says(refusal, DENIED) and name != "GetApiKeyInfo":
            # What the key may still do, such as cancelling an order, stays possible.
            self._denials[name] = f"{refusal} ({name})"
            self._denied_at = self.clock.now()
        elif refusal.cause is Cause.VENUE_BAD_KEY:
            self._rejection, self._rejected_at = str(refusal), self.clock.now()
            self._rejections += 1
        elif refusal.cause is Cause.VENUE_RATE_LIMITED:
            self._limits.back_off(refusal)


def _may_pass(error: VenueError) -> bool:
    return not isinstance(error, VenueRefusalError) or error.cause is Cause.VENUE_RATE_LIMITED


def _well_formed(key: str, secret: str) -> bool:
    try:
        return bool(re.fullmatch(r"[!-~]+", key) and b64decode(secret))
    except ValueError:
        return False
