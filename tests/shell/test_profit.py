"""The profit in the sensor, the digest and the action."""

from decimal import Decimal

from custom_components.magpie.engine.model.llm import Attempt
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.records import Transcript

from .support import action, add_portfolio, reload, settle


async def test_a_call_that_was_cut_short_is_left_out_of_the_profit_after_ai_and_named(hass):
    entry = await add_portfolio(hass, history_days=0)
    portfolio = entry.runtime_data.portfolio
    call = int(portfolio.clock.now()), 1, "provider", "fast", "", "", ""
    attempts = [Attempt(*call, cost_usd=Decimal(2)), Attempt(*call, Cause.INTERRUPTED)]
    await portfolio.journal.write(Transcript("brain", attempts))

    for _ in ("as counted", "as stored"):
        await action(hass, "top_up", amount=1)
        await settle(hass)
        sensor = hass.states.get("sensor.magpie_profit")
        brain = (await action(hass, "get_state"))["traders"][0]
        assert Decimal(brain["profit_after_ai"]) == Decimal(brain["profit"]) - 2
        assert sensor.attributes["unknown_calls"] == 1
        split = await action(hass, "get_profit")
        assert (split["parts"]["ai"], split["unknown_calls"]) == ("-2", 1)
        digest = await action(hass, "digest", send=False)
        assert "after AI cost, not counting 1 call of unknown cost." in digest["text"]
        await reload(hass, entry)
