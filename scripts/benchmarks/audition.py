"""An audition of 400 questions, with a model that takes a second and 32 calls at once."""

from time import monotonic
from typing import Any

from tests.standins.rankers import answers_with_edge

from .figure import Figure, listed, under
from .house import new_house
from .stall import longest_pause

QUESTIONS = 400


async def measure() -> list[Figure]:
    """Price it and run it, as the card does, while the meter's heart beats."""
    seconds, pauses, response = dict[str, float](), dict[str, float](), dict[str, Any]()
    async with new_house() as house:

        async def step(name: str, **fields: Any) -> None:
            async def act() -> None:
                started = monotonic()
                response.update(await house.api.action("magpie.audition", **fields))
                seconds[name] = monotonic() - started

            pauses[name] = (await longest_pause(house, act)).longest

        brain = {"base_url": f"{house.stand_ins}/v1", "model": "fast", "max_parallel": 32}
        await house.api.add_portfolio("simulator", {"provider": "openai_compatible"}, brain)
        await house.settled()
        await step("estimate", estimate=True)
        # An edge right at the hurdle is never decided, so every question is asked.
        replies, usual = answers_with_edge(house.hass.config, 1), house.pundit.reply
        house.pundit.reply = lambda system, user: replies.get(user) or usual(system, user)
        house.pundit.seconds = 1
        await step("questions", max_calls=QUESTIONS, wait=True)
    if response["answered"] != QUESTIONS:
        raise RuntimeError(f"The audition ended early: {response}")
    return [
        under("audition", sum(seconds.values()), "s", 20, listed(seconds, "s")),
        under("audition_stall", max(pauses.values()), "ms", 25, listed(pauses, "ms")),
    ]
