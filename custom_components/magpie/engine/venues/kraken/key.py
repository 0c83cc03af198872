"""Learns what an API key may do, without trying anything that moves money."""

from hashlib import sha256
from typing import Any

from ...core.account import Key
from ...core.errors import VenueError, VenueRefusalError
from .errors import DENIED, UNKNOWN_METHOD, says
from .private import PrivateLine
from .wire import reading

# As the API names them, and as the page for making a key does.
NEEDED = {
    "query-funds": "Query funds",
    "query-open-trades": "Query open orders & trades",
    "query-closed-trades": "Query closed orders & trades",
    "modify-trades": "Create & modify orders",
    "close-trades": "Cancel & close orders",
    "query-ledger": "Query ledger entries",
}
_PROBES = {
    "query-funds": "Balance",
    "query-open-trades": "OpenOrders",
    "query-closed-trades": "ClosedOrders",
    "query-ledger": "Ledgers",
}


async def describe_key(line: PrivateLine) -> Key:
    """Ask Kraken about the key, or else find out by reading."""
    try:
        info = await line.ask("GetApiKeyInfo", {})
    except VenueRefusalError as refusal:
        if not says(refusal, UNKNOWN_METHOD):
            raise
        return await _probe(line)
    with reading("GetApiKeyInfo"):
        return _described(info)


def _described(reply: Any) -> Key:
    """Read the reply, which also holds the key itself. Its fields come in two spellings."""
    info = {name.replace("_", "").lower(): value for name, value in reply.items()}
    if not isinstance(granted := info["permissions"], list):
        raise TypeError
    iban = "".join((info.get("iban") or "").split())
    expiry, first, last = (float(info.get(n) or 0) for n in ("validuntil", "queryfrom", "queryto"))
    return Key(
        missing=tuple(label for name, label in NEEDED.items() if name not in granted),
        can_withdraw="withdraw-funds" in granted,
        account=sha256(f"magpie:kraken:{iban}".encode()).hexdigest()[:32] if iban else None,
        expires_at=expiry or None,
        limited_history=bool(first or last),
    )


async def _probe(line: PrivateLine) -> Key:
    """Try the reads. Listing the ways to withdraw takes the permission to withdraw."""
    missing = [name for name, call in _PROBES.items() if not await _may(line, call)]
    try:
        can_withdraw: bool | None = await _may(line, "WithdrawMethods")
    except VenueError:
        can_withdraw = None
    if not can_withdraw and "query-funds" in missing:
        # That list needs this permission as well, so its refusal proves nothing.
        can_withdraw = None
    return Key(tuple(NEEDED[name] for name in missing), can_withdraw)


async def _may(line: PrivateLine, call: str) -> bool:
    try:
        await line.send(call, {}, probing=True)
    except VenueRefusalError as refusal:
        if not says(refusal, DENIED):
            raise
        return False
    return True
