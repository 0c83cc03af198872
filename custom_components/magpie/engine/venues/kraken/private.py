"""The line to Kraken's private side: one call at a time, and none with a key it turned down."""

import asyncio
from base64 import b64decode
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
import re
from typing import Any
from weakref import WeakValueDictionary

from ...core.errors import VenueError, VenueRefusalError
from ...core.outcomes import Cause
from ...core.time import Clock
from .errors import BAD_NONCE, DENIED, classified, says
from .limits import Limits
from .wire import Client, KrakenError, reading

RETRY_PAUSES = (1, 3)
MAX_PAGES = 200


@dataclass
class _Turn:
    """Held from signing until the reply, because Kraken wants nonces to arrive in order."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    nonce: int = 0


# By key, since a form may check the key that a running portfolio is using.
_TURNS: WeakValueDictionary[str, _Turn] = WeakValueDictionary()


class _Signer(Client):
    def __init__(self, key: str, secret: str) -> None:
        super().__init__(key, secret)
        self.turn = _TURNS.setdefault(key, _Turn())

    def get_nonce(self) -> str:
        """Return the SDK's nonce, unless the clock has stepped back."""
        self.turn.nonce = max(self.turn.nonce + 1, int(super().get_nonce()))
        return str(self.turn.nonce)


class PrivateLine:
    """Makes private calls. Errors come classified: a refusal had no effect, others may have."""

    def __init__(self, key: str, secret: str, clock: Clock) -> None:
        self.clock = clock
        self._client = _Signer(key, secret)
        self._limits = Limits(clock)
        # Repeating a bad key locks out every key from this address.
        self._rejection = None if _well_formed(key, secret) else "The key or secret is mistyped."
        self._denials: dict[str, str] = {}

    @property
    def bad_key(self) -> str | None:
        """Why the key is of no use, if Kraken has said so."""
        return self._rejection or next(iter(self._denials.values()), None)

    async def send(self, name: str, params: Mapping[str, str], *, probing: bool = False) -> Any:
        """Call once. When `probing`, a permission that is missing is no fault of the key."""
        self._check_key(name)
        await self._limits.wait(name)
        async with self._client.turn.lock:
            self._check_key(name)
            try:
                return await self._client.call(name, params, private=True)
            except KrakenError as answer:
                error = classified(str(answer))
            if isinstance(error, VenueRefusalError) and not (probing and says(error, DENIED)):
                self._heed(name, error)
            raise error

    async def ask(self, name: str, params: Mapping[str, str], *, patient: bool = True) -> Any:
        """Make a call that changes nothing, trying again after faults that may pass.

        A caller that will ask again anyway need not be `patient`.
        """
        for tries, pause in enumerate(RETRY_PAUSES):
            try:
                return await self.send(name, params)
            except VenueError as error:
                if not (not tries if says(error, BAD_NONCE) else patient and _may_pass(error)):
                    raise
            await self.clock.sleep(pause)
        return await self.send(name, params)

    async def pages(
        self, name: str, section: str, params: Mapping[str, str]
    ) -> AsyncGenerator[dict[str, Any]]:
        """Yield each page of a list by id, newest first. Pages may overlap."""
        cursor, seen = None, 0
        for _ in range(MAX_PAGES):
            paging = {"with_cursor": "true"} | ({"cursor": cursor} if cursor else {})
            result = await self.ask(name, {**params, **paging})
            with reading(name):
                page = dict(result[section])
                cursor, seen = (result.get("cursor") or {}).get("next"), seen + len(page)
                whole = seen >= (result.get("count") or 0)
            yield page
            if not cursor:
                if whole:
                    return
                break
        raise VenueError(f"Kraken's {name} list could not be read to its end.")

    async def everything(
        self, name: str, section: str, params: Mapping[str, str]
    ) -> dict[str, Any]:
        """Return all of a list by id, newest first."""
        pages = self.pages(name, section, params)
        return {key: item async for page in pages for key, item in page.items()}

    async def time(self) -> float:
        """Return the time on Kraken's clock."""
        result = await self._client.call("Time", {})
        with reading("Time"):
            return float(result["unixtime"])

    async def close(self) -> None:
        """Close the HTTP session."""
        await self._client.close()

    def _check_key(self, name: str) -> None:
        if reason := self._rejection or self._denials.get(name):
            raise VenueRefusalError(reason, Cause.VENUE_BAD_KEY)

    def _heed(self, name: str, refusal: VenueRefusalError) -> None:
        if says(refusal, DENIED):
            # What the key may still do, such as cancelling an order, stays possible.
            self._denials[name] = f"{refusal} ({name})"
        elif refusal.cause is Cause.VENUE_BAD_KEY:
            self._rejection = str(refusal)
        elif refusal.cause is Cause.VENUE_RATE_LIMITED:
            self._limits.back_off(refusal)


def _may_pass(error: VenueError) -> bool:
    return not isinstance(error, VenueRefusalError) or error.cause is Cause.VENUE_RATE_LIMITED


def _well_formed(key: str, secret: str) -> bool:
    try:
        return bool(re.fullmatch(r"[!-~]+", key) and b64decode(secret))
    except ValueError:
        return False
