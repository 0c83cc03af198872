"""Checks a paper account's key from the first watch on, and asks for another if it is refused."""

from homeassistant.core import callback

from ..engine.model.errors import VenueError
from ..engine.model.events import Problem
from ..runtime import Runtime


@callback
def async_set_up_paper_key(runtime: Runtime) -> None:
    """Tell the user early. The venue itself sends no order until it knows the key to be fit."""
    portfolio = runtime.portfolio
    if (check_key := portfolio.setup.exchange.check_key) is None:
        return

    async def check() -> None:
        try:
            await check_key()
        except VenueError as error:
            # Any other error may pass, and the next watch asks again.
            if error.bad_key:
                problem = Problem("exchange_bad_key", {"error": str(error)}, repair=True)
                portfolio.problems.report("paper_key", problem)

    portfolio.chores.append(check)
