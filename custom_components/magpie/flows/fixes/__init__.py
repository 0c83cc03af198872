"""The fixes that repairs offer, by the kind of problem. A new one is a file, and a line here."""

from .fix import Fix
from .retired_model import RetiredModelFix
from .rules import ResetBreaker, RestoreStops

FIXES: dict[str, type[Fix]] = {
    "drawdown_breaker": ResetBreaker,
    "stop_cancelled": RestoreStops,
    "model_retired": RetiredModelFix,
}
