"""The fixes that repairs offer, by the kind of problem. A new one is a file, and a line here."""

from .fix import Fix

FIXES: dict[str, type[Fix]] = {}
