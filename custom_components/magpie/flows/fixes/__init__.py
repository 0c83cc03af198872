"""The fixes that repairs offer, by the kind of problem. A new one is a file, and a line here."""

from .books_differ import BooksDifferFix
from .database_missing import DatabaseMissingFix
from .fix import Fix
from .retired_model import RetiredModelFix
from .rules import ResetBreaker, RestoreStops
from .unknown_orders import ConfirmBooksFix, UnknownOrdersFix

FIXES: dict[str, type[Fix]] = {
    "books_differ": BooksDifferFix,
    "confirm_books": ConfirmBooksFix,
    "database_missing": DatabaseMissingFix,
    "drawdown_breaker": ResetBreaker,
    "model_retired": RetiredModelFix,
    "stop_cancelled": RestoreStops,
    "unknown_orders": UnknownOrdersFix,
}
