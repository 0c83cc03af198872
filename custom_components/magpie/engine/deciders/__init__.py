"""The deciders that a strategy can name. A new one is a file, and a line here."""

from . import dca, ema, hodl, llm, random_pick, uptick, watcher
from .analyst import blend, momentum
from .council import council
from .kind import DeciderKind

DECIDERS: dict[str, DeciderKind] = {
    "llm": llm.KIND,
    "ema": ema.KIND,
    "dca": dca.KIND,
    "random": random_pick.KIND,
    "momentum": momentum.KIND,
    "blend": blend.KIND,
    "council": council.KIND,
    "uptick": uptick.KIND,
    "watcher": watcher.KIND,
    "hodl": hodl.KIND,
}
