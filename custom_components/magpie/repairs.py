"""Hands a repair to the flow that fixes its kind of problem."""

from homeassistant.components.repairs import ConfirmRepairFlow, RepairsFlow
from homeassistant.core import HomeAssistant

from .flows.fixes import (
    DatabaseMissingFix,
    Fix,
    LimitsDroppedFix,
    ResetBreaker,
    RestoreStops,
    RetiredModelFix,
)
from .flows.reconciliation import BooksDifferFix, ConfirmBooksFix, UnknownOrdersFix
from .removal import LEFT_AT_EXCHANGE

FIXES: dict[str, type[Fix]] = {
    "books_differ": BooksDifferFix,
    "confirm_books": ConfirmBooksFix,
    "database_missing": DatabaseMissingFix,
    "drawdown_breaker": ResetBreaker,
    "limits_dropped": LimitsDroppedFix,
    "model_retired": RetiredModelFix,
    "stop_cancelled": RestoreStops,
    "unknown_orders": UnknownOrdersFix,
}


async def async_create_fix_flow(
    hass: HomeAssistant, issue_id: str, data: dict[str, str]
) -> RepairsFlow:
    """Return the fix for an issue that `problems.async_raise_repair` created."""
    if data["kind"] == LEFT_AT_EXCHANGE:
        return ConfirmRepairFlow()
    return FIXES[data["kind"]](data["entry_id"], data["subject"])
