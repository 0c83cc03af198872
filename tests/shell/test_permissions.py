"""What a user who is not an admin may do. Anything new is closed unless it is listed here."""

from homeassistant.core import Context
from homeassistant.exceptions import Unauthorized
import pytest

from .everything import actions, command_replies
from .support import action, add_portfolio

OPEN_ACTIONS = {"get_trades", "get_diary", "get_probes", "get_profit", "get_scorecard", "get_state"}
OPEN_COMMANDS = {
    *("portfolios", "subscribe", "curves", "leaderboard", "diary", "row", "scorecard", "profit"),
    *("trades", "trade_chart"),
    *("audition/runs", "backtest/runs", "backtest/run"),
}


async def test_an_ordinary_user_may_read_but_not_change_or_see_prompts(
    hass, stand_ins, hass_read_only_user, hass_read_only_access_token, hass_ws_client
):
    await add_portfolio(hass, stand_ins)
    await action(hass, "probe", scenario="headline_gives_orders", prompts=True)
    prompt = stand_ins.models.asked[-1].system[:40]
    assert prompt in str(await action(hass, "get_diary", prompts=True))
    guest, answered = Context(user_id=hass_read_only_user.id), {}

    for name, data in actions(hass).items():
        if name in OPEN_ACTIONS:
            answered[name] = await action(hass, name, context=guest, **data)
        else:
            with pytest.raises(Unauthorized):
                await action(hass, name, context=guest, **data)
    with pytest.raises(Unauthorized):
        await action(hass, "get_diary", context=guest, prompts=True)
    replies = await command_replies(hass, await hass_ws_client(hass, hass_read_only_access_token))

    codes = {name: reply.get("error", {}).get("code") for name, reply in replies.items()}
    assert {name for name, code in codes.items() if code != "unauthorized"} == OPEN_COMMANDS
    assert answered.keys() == OPEN_ACTIONS
    assert prompt not in f"{answered}{replies}"
