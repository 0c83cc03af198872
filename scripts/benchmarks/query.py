"""Each card's request and each read action, on 5 years of history and 10 traders."""

from statistics import median

from .figure import Figure, at_most, listed
from .history import FIVE_YEARS, folder_of
from .house import new_house
from .requests import READ_ACTIONS, browser_of, card_requests

ROUNDS = 5


async def measure() -> list[Figure]:
    """Take each request's median round trip, and report the slowest and the largest."""
    times, sizes = {}, {}
    async with new_house(await folder_of(FIVE_YEARS)) as house, browser_of(house.api) as browser:
        # Subscriptions go last, or their updates would travel with every other reply.
        requests = READ_ACTIONS | await card_requests(browser)
        for name in sorted(requests, key=lambda name: name == "subscribe"):
            replies = [await browser.ask(requests[name]) for _ in range(ROUNDS)]
            times[name] = 1000 * median(reply.seconds for reply in replies)
            sizes[name] = max(reply.size for reply in replies) / 1000
    return [
        at_most("query", max(times.values()), "ms", 50, listed(times, "ms")),
        at_most("query_size", max(sizes.values()), "KB", 200, listed(sizes, "KB", 6)),
    ]
