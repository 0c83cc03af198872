"""The drawdown breaker's rule. Its state is a peak of the time-weighted growth, and a latch."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ..core.decisions import Situation
from ..core.outcomes import Cause, Obstacle

BREAKER = "breaker"


def breaker_at(peak: float) -> dict[str, Any]:
    """Return the state of a breaker that has not tripped."""
    return {"peak": peak, "tripped": False}


def breaker_after(state: Mapping[str, Any], growth: float, limit_pct: Decimal) -> dict[str, Any]:
    """Return the state once `growth` has been seen. A recovery does not undo a trip."""
    peak = max(state["peak"], growth)
    return {"peak": peak, "tripped": state["tripped"] or 100 * (1 - growth / peak) >= limit_pct}


def breaker_objection(situation: Situation) -> Obstacle | None:
    """Object to buying while the trader's breaker has tripped."""
    if situation.risk.max_drawdown_pct and situation.memory.get(BREAKER, {}).get("tripped"):
        return Cause.DRAWDOWN_BREAKER, "The drawdown breaker has tripped. Reset it under Repairs."
    return None
