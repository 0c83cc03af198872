"""The signed side of Bitfinex. Paper and real money share its address, so the key is the guard."""

import asyncio
from decimal import Decimal
import hmac
import time
from typing import Any

from aiohttp import ClientSession
import orjson

from ...model.account import Asset, Balance
from ...model.errors import VenueError, VenueRefusalError
from ...model.market import Fees
from ...model.money import ZERO
from ...model.outcomes import Cause
from ...model.time import Clock
from ...model.web import endpoint
from ..exchange import KEY_RETRY
from .wire import reading, request, wallet_of

# The place in the user's details that is 1 for a paper account.
_IS_PAPER = 21
_HIGHEST_FEE = Decimal("0.05")


class NotPaperError(VenueRefusalError):
    """The key works, and could move real money."""

    def __init__(self) -> None:
        super().__init__("It is not the key of a Bitfinex paper account.", Cause.VENUE_BAD_KEY)


class PaperAccount:
    """Makes no other call until Bitfinex has said that the key is a paper key."""

    def __init__(self, session: ClientSession, key: str, secret: str, clock: Clock) -> None:
        self._session = session
        self._clock = clock
        self._key = key
        self._secret = secret
        self._url = endpoint("bitfinex", "https://api.bitfinex.com")
        self._confirmed = False
        self._not_paper = False
        self._rejection: VenueError | None = None
        self._rejections, self._rejected_at = 0, 0.0
        self._nonce = 0
        # Held from signing to reply, or a later nonce could arrive first.
        self._lock = asyncio.Lock()

    async def confirm(self) -> None:
        """Return only for a paper key. It asks once, and again after the key has been rejected."""
        if self._not_paper:
            raise NotPaperError
        now = self._clock.now()
        if self._rejection and KEY_RETRY.is_waiting(self._rejections, self._rejected_at, now):
            raise self._rejection.with_traceback(None)
        if not self._confirmed:
            # The reply holds the owner's e-mail address, so nothing else of it is kept.
            if (await self._post("r/info/user", {}))[_IS_PAPER : _IS_PAPER + 1] != [1]:
                self._not_paper = True
                raise NotPaperError
            self._confirmed = True

    async def call(self, path: str, **body: Any) -> list[Any]:
        """Make a signed call, once."""
        await self.confirm()
        reply = await self._post(path, body)
        self._rejection, self._rejections = None, 0
        return reply

    async def free(self, asset: str) -> Decimal:
        """Return how much of a coin or a currency the exchange wallet can spend."""
        return (await self.wallets()).get(asset, Balance()).free

    async def wallets(self) -> dict[Asset, Balance]:
        """Return the exchange wallets, by the everyday name of their coin or currency."""
        wallets, found, prefix = await self.call("r/wallets"), {}, wallet_of("")
        with reading("wallets"):
            for kind, name, balance, _, available, *_ in wallets:
                if kind == "exchange" and name.startswith(prefix):
                    total = Decimal(balance)
                    held = ZERO if available is None else total - Decimal(available)
                    found[name.removeprefix(prefix)] = Balance(total, held)
        return found

    async def fees(self) -> Fees | None:
        """Return the account's rates for trades against fiat, if the key may read them."""
        # Asked first, because a call without its permission would count as a refused key.
        scopes = await self.call("r/permissions")
        with reading("permissions"):
            if not any(scope == "account" and read for scope, read, *_ in scopes):
                return None
        summary = await self.call("r/summary")
        with reading("summary"):
            maker, taker, *_ = summary[4]
            fees = Fees(Decimal(maker[2]), Decimal(taker[2]))
            if not all(ZERO <= rate <= _HIGHEST_FEE for rate in fees):
                raise ValueError
            return fees

    async def _post(self, path: str, body: dict[str, Any]) -> list[Any]:
        if not (self._key.isascii() and self._key.isprintable()):
            raise VenueRefusalError("It is not a Bitfinex key.", Cause.VENUE_BAD_KEY)
        path, data = f"/v2/auth/{path}", orjson.dumps(body)
        async with self._lock:
            self._nonce = max(self._nonce + 1, time.time_ns() // 1000)
            signed = f"/api{path}{self._nonce}".encode() + data
            headers = {
                "Content-Type": "application/json",
                "bfx-apikey": self._key,
                "bfx-nonce": str(self._nonce),
                "bfx-signature": hmac.digest(self._secret.encode(), signed, "sha384").hex(),
            }
            try:
                url = self._url + path
                return await request(
                    self._session, "POST", url, self._key, data=data, headers=headers
                )
            except VenueError as error:
                if error.bad_key:
                    self._confirmed, self._rejection = False, error
                    self._rejections, self._rejected_at = self._rejections + 1, self._clock.now()
                raise
