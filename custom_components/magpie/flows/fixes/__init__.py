"""The fixes that repairs offer, by the kind of problem. A new one is a file, and a line here."""

from .fix import Fix
from .retired_model import RetiredModelFix

FIXES: dict[str, type[Fix]] = {
    "model_retired": RetiredModelFix,
}
