"""A simulated year in one Home Assistant process, with 50 reloads."""

from .figure import MB, Figure, at_most
from .house import new_house

DAYS, RELOADS = 365, 50
STEP = 3 * 3600
# What the allocators keep or give back from one reading to the next.
MEMORY_NOISE, BLOCK_NOISE = 5, 5_000
# The first readings are left out: caches fill, and the recorder keeps ten days.
WARM_UP, COMPARED = 10, 10


async def measure() -> list[Figure]:
    """Compare the lowest of the last ten readings with the lowest of ten after the warm-up.

    A leak raises that floor, and a connection that happens to be open does not.
    """
    async with new_house(long_lists=False) as house:
        entry_id = await house.add_portfolio()
        seen = await house.meter("soak", entry_id=entry_id, days=DAYS, reloads=RELOADS, step=STEP)
    brain, readings = seen["state"]["traders"][0], seen["readings"]
    if brain["status"] != "active" or not brain["trades"]:
        raise RuntimeError(f"The brain has not been trading: {brain}")

    def growth(name: str, gauge: str, unit: str, allowed: float = 0, scale: float = 1) -> Figure:
        values = [reading[gauge] / scale for reading in readings]
        early, late = min(values[WARM_UP:][:COMPARED]), min(values[-COMPARED:])
        return at_most(name, late - early, unit, allowed, f"from {early:.7g} to {late:.7g}")

    return [
        growth("soak", "memory", "MB more", MEMORY_NOISE, MB),
        growth("soak_heap", "blocks", "blocks more", BLOCK_NOISE),
        growth("soak_tasks", "tasks", "more"),
        growth("soak_threads", "threads", "more"),
        growth("soak_files", "files", "more"),
    ]
