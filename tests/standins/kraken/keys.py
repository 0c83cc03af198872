"""API keys: signatures, nonces, permissions and the counter that limits calls."""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from hashlib import sha256
import hmac
from secrets import token_bytes, token_urlsafe

from .replies import Refused

TRADING = (
    "query-funds",
    "query-open-trades",
    "query-closed-trades",
    "modify-trades",
    "close-trades",
    "query-ledger",
)
# Any one of the permissions will do.
NEEDS = {
    "GetApiKeyInfo": (),
    "WithdrawMethods": ("withdraw-funds",),
    "Balance": ("query-funds",),
    "BalanceEx": ("query-funds",),
    "TradeVolume": ("query-funds",),
    "OpenOrders": ("query-open-trades",),
    "ClosedOrders": ("query-closed-trades",),
    "QueryOrders": ("query-open-trades", "query-closed-trades"),
    "TradesHistory": ("query-closed-trades",),
    "QueryTrades": ("query-closed-trades",),
    "Ledgers": ("query-ledger",),
    "AddOrder": ("modify-trades",),
    "AmendOrder": ("modify-trades", "close-trades"),
    "CancelOrder": ("close-trades",),
}
LOCKOUT_AFTER = 5
LOCKOUT = 20 * 60


@dataclass
class Counter:
    """Rises with each call and falls with time. A refused call counts too."""

    ceiling: float
    decay: float
    level: float = 0
    at: float = 0

    def allows(self, cost, now):
        self.level = max(0, self.level - max(0, now - self.at) * self.decay) + cost
        self.at = now
        return not cost or self.level <= self.ceiling


@dataclass
class Key:
    permissions: tuple = TRADING
    key: str = field(default_factory=lambda: token_urlsafe(42))
    secret: str = field(default_factory=lambda: b64encode(token_bytes(64)).decode())
    valid_until: int = 0
    query_from: int = 0
    revoked: bool = False
    nonce: int = 0
    counter: Counter = field(default_factory=lambda: Counter(15, 0.33))

    def signature(self, path, nonce, body):
        message = path.encode() + sha256((nonce + body).encode()).digest()
        return b64encode(hmac.digest(b64decode(self.secret), message, "sha512")).decode()


class Keys(dict):
    """The account's keys by their public half. Repeating a bad one locks them all out."""

    def __init__(self, now, quirks):
        self.now, self.quirks = now, quirks
        self.bad_tries = []
        self.locked_until = 0

    def admit(self, name, headers, body, nonce):
        """Return the key that may make this call."""
        if self.now() < self.locked_until:
            raise Refused("EGeneral:Temporary lockout")
        key = self.get(headers.get("API-Key"))
        if not key or key.revoked or 0 < key.valid_until < self.now():
            self._turn_down("EAPI:Invalid key")
        if headers.get("API-Sign") != key.signature(f"/0/private/{name}", nonce, body):
            self._turn_down("EAPI:Invalid signature")
        self.bad_tries = []
        if not nonce.isdigit() or int(nonce) <= key.nonce:
            raise Refused("EAPI:Invalid nonce")
        key.nonce = int(nonce)
        if name not in NEEDS or (name == "GetApiKeyInfo" and not self.quirks.has_key_info):
            raise Refused("EGeneral:Unknown method")
        if self.quirks.private_limits and not key.counter.allows(self._cost(name), self.now()):
            raise Refused("EAPI:Rate limit exceeded")
        if NEEDS[name] and not set(NEEDS[name]) & set(key.permissions):
            raise Refused("EGeneral:Permission denied")
        return key

    def _cost(self, name):
        if name in ("OpenOrders", "ClosedOrders"):
            return self.quirks.order_list_cost
        if name.endswith("Order"):
            return 0
        return 2 if name in ("Ledgers", "TradesHistory", "QueryTrades") else 1

    def _turn_down(self, text):
        self.bad_tries = [*(t for t in self.bad_tries if t > self.now() - LOCKOUT), self.now()]
        if len(self.bad_tries) >= LOCKOUT_AFTER:
            self.locked_until = self.now() + LOCKOUT
        raise Refused(text)
