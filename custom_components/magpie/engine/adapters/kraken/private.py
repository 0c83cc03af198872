"""Kraken's private calls: one at a time, paced, and few with a key that it has rejected."""

import asyncio
from base64 import b64decode
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
import logging
import re
from typing import Any
from weakref import WeakValueDictionary

from aiohttp import ClientSession

from ...model.errors import VenueError, VenueRefusalError
from ...model.outcomes import Cause
from ...model.ports import LastCheck, no_check
from ...model.retry import RetryPolicy
from ...model.time import DAY, MINUTE, Clock, within
from ..exchange import KEY_RETRY
from .wire import (
    BAD_NONCE,
    COUNTER_FULL,
    DENIED,
    LOCKED_OUT,
    THROTTLED,
    KrakenClient,
    KrakenError,
    classified,
    reading,
    says,
)

_LOGGER = logging.getLogger(__name__)

# The account's tier cannot be read, so this is the lowest one's counter, less some slack.
CEILING = 14.0
# Left free for urgent reads: enough to learn of a fill and to book it, so that its stop can go.
RESERVE = 4
DECAY = 0.33
BACK_OFF = 10
LOCKOUT = 21 * MINUTE
_COSTS = {
    **dict.fromkeys(("AddOrder", "AmendOrder", "CancelOrder"), 0),
    **dict.fromkeys(("ClosedOrders", "Ledgers", "OpenOrders", "TradesHistory"), 2),
}
READ_RETRY = RetryPolicy((1, 3), max_tries=3)
MAX_PAGES = 200
REVIEW_DENIALS_EVERY = 4 * MINUTE
# How far ahead of the clock the nonce is put after each refusal in a row. Kraken remembers the
# highest one, which may come from a clock that was ahead. One refusal can be a late request's.
NONCE_LEAPS = (0, 0, DAY, 400 * DAY)
NONCES_PER_SECOND = 10**8


class RateLimiter:
    """Follows Kraken's call counter. Orders do not count, so they never queue behind reads."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._level = self._quiet = 0.0
        self._at = clock.now()
        self._reason = ""

    async def wait(self, name: str, *, urgent: bool) -> None:
        """Wait until a call may go. During a long block, refuse it: asking would prolong it."""
        self._pass_time()
        if self._quiet > BACK_OFF:
            raise VenueRefusalError(self._reason, Cause.VENUE_RATE_LIMITED)
        pause = self._quiet
        if cost := _COSTS.get(name, 1):
            self._level += cost
            ceiling = CEILING if urgent else CEILING - RESERVE
            pause = max(pause, (self._level - ceiling) / DECAY)
        if pause > 0:
            await self._clock.sleep(pause)

    def back_off(self, refusal: VenueRefusalError) -> None:
        """Slow down after a refusal for too many calls."""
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


@dataclass
class _Nonces:
    """The lock is held from signing until the reply, because Kraken wants nonces in order."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    last: int = 0
    refusals: int = 0

    @property
    def leap(self) -> int:
        """How many seconds ahead of the clock the next nonce is put."""
        return NONCE_LEAPS[min(self.refusals, len(NONCE_LEAPS) - 1)]

    def next(self, from_clock: int) -> int:
        """Return the clock's nonce, or a higher one if that has been used or refused."""
        self.last = max(self.last + 1, from_clock + self.leap * NONCES_PER_SECOND)
        return self.last

    def refused(self) -> None:
        """Count a refused nonce."""
        self.refusals += 1

    def accepted(self) -> None:
        """End a run of refusals, and warn if it took a leap."""
        if self.leap:
            _LOGGER.warning(
                "Kraken refused the key's nonces until they were put %d day(s) ahead of the clock. "
                "Any other program that uses this key may be locked out of it for as long",
                self.leap // DAY,
            )
        self.refusals = 0


# By key, since a form may check the key that a running portfolio is using.
_NONCES: WeakValueDictionary[str, _Nonces] = WeakValueDictionary()


class _Signer(KrakenClient):
    def __init__(self, session: ClientSession, key: str, secret: str) -> None:
        super().__init__(session, key, secret)
        self.nonces = _NONCES.setdefault(key, _Nonces())

    def get_nonce(self) -> str:
        """Return a nonce that is higher than any before it."""
        return str(self.nonces.next(int(super().get_nonce())))


class PrivateApi:
    """Makes private calls. Errors come classified: a refusal had no effect, others may have."""

    def __init__(self, session: ClientSession, key: str, secret: str, clock: Clock) -> None:
        self.clock = clock
        self._client = _Signer(session, key, secret)
        self._limits = RateLimiter(clock)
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
        if self._denials and not within(REVIEW_DENIALS_EVERY, self._denied_at, self.clock.now()):
            self._denied_at = self.clock.now()
            if await is_fit():
                self._denials.clear()

    async def send(
        self,
        name: str,
        params: Mapping[str, str],
        *,
        probing: bool = False,
        urgent: bool = False,
        check: LastCheck = no_check,
    ) -> Any:
        """Call once. When `probing`, a permission that is missing is no fault of the key."""
        self._check_key(name, probing=probing)
        await self._limits.wait(name, urgent=urgent)
        nonces = self._client.nonces
        async with nonces.lock:
            self._check_key(name, probing=probing)
            check()
            try:
                result = await self._client.call(name, params, private=True)
            except KrakenError as answer:
                error = classified(str(answer))
            else:
                self._rejection, self._rejections = None, 0
                nonces.accepted()
                return result
            if says(error, BAD_NONCE):
                nonces.refused()
            if isinstance(error, VenueRefusalError) and not (probing and says(error, DENIED)):
                self._note_refusal(name, error)
            raise error

    async def ask(
        self, name: str, params: Mapping[str, str], *, patient: bool = True, urgent: bool = False
    ) -> Any:
        """Make a call that changes nothing, trying again after faults that may pass.

        A caller that will ask again anyway need not be `patient`. An `urgent` call may use the
        counter's reserve.
        """
        failures, leaps_left = 0, len(NONCE_LEAPS) - 1 - self._client.nonces.refusals
        while True:
            try:
                return await self.send(name, params, urgent=urgent)
            except VenueError as error:
                if says(error, BAD_NONCE):
                    leaps_left -= 1
                    again, pause = leaps_left >= 0, READ_RETRY.pause(1)
                else:
                    failures += 1
                    again = patient and _may_pass(error) and READ_RETRY.allows_retry(failures)
                    pause = READ_RETRY.pause(failures)
                if not again:
                    raise
            await self.clock.sleep(pause)

    async def pages(
        self, name: str, section: str, params: Mapping[str, str], *, urgent: bool = False
    ) -> AsyncGenerator[dict[str, Any]]:
        """Yield each page of a list by id, newest first. Pages may overlap.

        It follows the cursor, or else goes by offset up to the stated count.
        """
        paging = {"with_cursor": "true"}
        seen, offset, first_count = set[str](), 0, None
        for _ in range(MAX_PAGES):
            result = await self.ask(name, {**params, **paging}, urgent=urgent)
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

    def _check_key(self, name: str, *, probing: bool) -> None:
        resting = KEY_RETRY.is_waiting(self._rejections, self._rejected_at, self.clock.now())
        rejection = self._rejection if resting else None
        if reason := self._mistyped or rejection or (None if probing else self._denials.get(name)):
            raise VenueRefusalError(reason, Cause.VENUE_BAD_KEY)

    def _note_refusal(self, name: str, refusal: VenueRefusalError) -> None:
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
