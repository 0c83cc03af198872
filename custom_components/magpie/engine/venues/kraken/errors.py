"""What each of Kraken's error strings means for the request that drew it."""

from ...core.errors import VenueError, VenueRefusalError
from ...core.outcomes import Cause

BAD_NONCE = "EAPI:Invalid nonce"
COUNTER_FULL = "EAPI:Rate limit exceeded"
DENIED = "EGeneral:Permission denied"
LOCKED_OUT = "EGeneral:Temporary lockout"
THROTTLED = "EService:Throttled"
UNKNOWN_METHOD = "EGeneral:Unknown method"
WOULD_CROSS = "EOrder:Post only order"
NO_SUCH_PAIR = ("EQuery:Unknown asset", "EQuery:Invalid asset")
NO_SUCH_ORDER = ("EOrder:Unknown order", "EOrder:Invalid order")

# Only what is listed here is a refusal. After any other string the order may exist.
# The first match counts.
_REFUSALS = {
    Cause.VENUE_BAD_KEY: ("EAPI:Invalid key", "EAPI:Invalid signature", DENIED),
    Cause.VENUE_RATE_LIMITED: (
        COUNTER_FULL,
        LOCKED_OUT,
        THROTTLED,
        "EAuth:Rate limit exceeded",
        "EAuth:Too many requests",
        "EGeneral:Too many requests",
        "EOrder:Domain rate limit exceeded",
        "EOrder:Rate limit exceeded",
    ),
    Cause.VENUE_CLOSED: ("EService:Market in ",),
    Cause.VENUE_REFUSED: (
        *NO_SUCH_ORDER,
        *NO_SUCH_PAIR,
        UNKNOWN_METHOD,
        WOULD_CROSS,
        "EAPI:Bad request",
        "EAPI:Feature disabled",
        "EAccount:Invalid permissions",
        "EAuth:",
        "EGeneral:Invalid arguments",
        "EOrder:Cost minimum not met",
        "EOrder:Insufficient funds",
        "EOrder:Invalid price",
        "EOrder:Order minimum not met",
        "EOrder:Orders limit exceeded",
        "EOrder:Tick size check failed",
        "EOrder:Trading agreement required",
        "ETrade:User Locked",
    ),
}
_HINTS = {
    BAD_NONCE: "another program uses this key; give Magpie one of its own",
    "EGeneral:Invalid arguments:deadline": "the clock may be wrong",
    "EService:Deadline elapsed": "the request was slow, or the clock is wrong",
    "EService:Unavailable": "Kraken may be down for maintenance",
}


def classified(text: str) -> VenueError:
    """Return a refusal if the request certainly had no effect. Its text starts with Kraken's."""
    text = text.replace(": ", ":", 1) if text.startswith("EService: ") else text
    message = f"{text} ({_HINTS[text]})" if text in _HINTS else text
    for cause, prefixes in _REFUSALS.items():
        if text.startswith(prefixes):
            return VenueRefusalError(message, cause)
    return VenueError(message)


def says(error: VenueError, prefix: str | tuple[str, ...]) -> bool:
    """Say whether an error came with one of Kraken's strings."""
    return str(error).startswith(prefix)
