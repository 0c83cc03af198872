"""What Magpie adds to an idle Home Assistant, with Gemini as the brain."""

from .figure import MB, Figure, at_most
from .house import AT_MARKET, house_in, new_house


async def measure() -> list[Figure]:
    """Compare resident memory after a boot without Magpie, and after a boot and ten cycles."""
    async with new_house() as house:
        bare = (await house.meter("gauges"))["memory"] / MB
        await house.add_portfolio(strategy=AT_MARKET)
        await house.settled()
        house.hass.process.terminate()
        await house.hass.process.wait()
        async with house_in(house.hass.config) as fresh:
            for cycle in range(10):
                fresh.pundit.trading = 0.3 if cycle == 0 else 0
                await fresh.api.action("magpie.cycle", force=True)
            await fresh.settled()
            loaded = (await fresh.meter("gauges"))["memory"] / MB
    return [at_most("memory", loaded - bare, "MB", 90, f"from {bare:.0f} to {loaded:.0f} MB")]
