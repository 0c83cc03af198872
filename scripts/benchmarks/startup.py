"""Entry setup with 5 years of history and 10 traders."""

from time import perf_counter

from .figure import Figure, at_most
from .history import FIVE_YEARS, folder_of
from .house import House, house_in, new_house

ROUNDS = 3


async def measure() -> list[Figure]:
    """Time enabling the entry, until its entities exist. The first time also imports Magpie."""
    async with new_house(await folder_of(FIVE_YEARS)) as house:
        entry_id = await house.entry_id()
        await house.api.command("config_entries/disable", entry_id=entry_id, disabled_by="user")
        house.hass.process.terminate()
        await house.hass.process.wait()
        async with house_in(house.hass.config) as fresh:
            first = await time_setup(fresh, entry_id)
            slowest = max([await time_setup(fresh, entry_id) for _ in range(ROUNDS)])
    note = f"the slowest of {ROUNDS}; the first after a boot, with all imports, {first:.2f} s"
    return [at_most("startup", slowest, "s", 0.5, note)]


async def time_setup(house: House, entry_id: str) -> float:
    """Disable an entry, and return the seconds that enabling it takes."""
    await house.api.command("config_entries/disable", entry_id=entry_id, disabled_by="user")
    started = perf_counter()
    await house.api.command("config_entries/disable", entry_id=entry_id, disabled_by=None)
    seconds = perf_counter() - started
    await house.settled()
    return seconds
