"""Disk writes and CPU between two slots."""

from bisect import bisect_left

from .figure import Figure, at_most, under
from .house import new_house

# Watches are five minutes apart, give or take the seconds that Kraken's pace adds.
WINDOW = 280


async def measure() -> list[Figure]:
    """Let the hours between two slots of a ten-trader race pass, and count."""
    async with new_house() as house:
        seen = await house.meter("idle", entry_id=await house.add_race("kraken_paper"))
    commits, hours = seen["commits"], seen["seconds"] / 3600
    busiest = max(bisect_left(commits, time + WINDOW) - n for n, time in enumerate(commits))
    wrote = f"the whole process wrote {seen['written'] / hours / 1000:.0f} KB an hour"
    return [
        at_most(
            "idle",
            busiest,
            "commits in 5 min",
            1,
            f"at the busiest; {len(commits)} commits in {hours:.1f} hours; {wrote}",
        ),
        under(
            "idle_cpu",
            100 * seen["cpu"] / seen["seconds"],
            "% of a core",
            0.1,
            "the whole process, Home Assistant's own work included",
        ),
    ]
