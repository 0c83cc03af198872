"""The deciders that a strategy can name. A new one is a file, and a line here."""

from . import dca, ema, hodl, llm, random_pick
from .kind import DeciderKind

DECIDERS: dict[str, DeciderKind] = {
    "llm": llm.KIND,
    "ema": ema.KIND,
    "dca": dca.KIND,
    "random": random_pick.KIND,
    "hodl": hodl.KIND,
}
