"""What Magpie asks of an exchange key."""

from ..core.account import Key
from ..core.events import Problem
from ..core.time import DAY, iso

EXPIRY_NOTICE = 14 * DAY


def key_faults(key: Key) -> dict[str, str]:
    """Return why a key must not be used: a name for each fault, and a detail."""
    faults = {}
    if key.can_withdraw:
        faults["can_withdraw"] = ""
    elif key.can_withdraw is None:
        faults["may_withdraw"] = ""
    if key.missing:
        faults["lacks_permission"] = ", ".join(key.missing)
    if key.limited_history:
        faults["limited_history"] = ""
    return faults


def expiry_problems(key: Key, now: float) -> list[Problem]:
    """Warn of a key that will soon stop working, and with it every sale."""
    if key.expires_at is None or key.expires_at > now + EXPIRY_NOTICE:
        return []
    return [Problem("key_expiring", {"date": iso(key.expires_at)[:10]}, repair=True)]
