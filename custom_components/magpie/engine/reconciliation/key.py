"""What Magpie asks of an exchange key."""

from ..core.account import Key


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
