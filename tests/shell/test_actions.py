"""The actions, as users and automations call them."""

import asyncio
from pathlib import Path

from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
import probatio
import pytest

from tests.standins.models import answer

from .support import action, add_portfolio, settle, state


async def test_get_state_has_the_documented_shape(hass):
    await add_portfolio(hass)

    found = await action(hass, "get_state")

    assert (found["venue"], found["currency"], found["halted"]) == ("simulator", "EUR", False)
    assert [t["role"] for t in found["traders"]] == ["brain", "arm", "arm", "arm", "hodler"]
    sleeves = found["traders"][0]["sleeves"]
    assert [(sleeve["name"], sleeve["mark"]) for sleeve in sleeves] == [
        ("swing", "100"),
        ("fortnight", "100"),
        ("quarter", "100"),
        ("vault", "0"),
    ]


async def test_a_cycle_with_nothing_due_does_nothing_and_a_forced_one_asks(hass, stand_ins):
    await add_portfolio(hass, stand_ins)
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)

    assert await action(hass, "cycle") == {"rows": []}
    rows = (await action(hass, "cycle", force=True, sleeve="swing"))["rows"]

    assert [row["trader"] for row in rows[:4]] == ["Magpie", "ema", "dca", "random"]
    assert (rows[0]["outcome"], rows[0]["asked"]) == ("traded", "50")
    assert state(hass, "sensor.magpie_swing_decision") == "traded"


async def test_a_caller_that_gives_up_does_not_cut_the_cycle_short(hass, stand_ins):
    await add_portfolio(hass, stand_ins)
    asked, let_go = asyncio.Event(), asyncio.Event()

    async def slowly(_):
        asked.set()
        await let_go.wait()
        return answer("buy", "ETH/EUR", 0.5)

    stand_ins.models.reply = slowly
    call = asyncio.create_task(action(hass, "cycle", force=True, sleeve="swing"))
    await asked.wait()
    call.cancel()
    let_go.set()
    await settle(hass)

    assert (await action(hass, "get_diary", trader="brain"))["rows"][0]["outcome"] == "traded"


async def test_the_diary_filters_and_pages(hass):
    await add_portfolio(hass, history_days=3)
    wanted = {"trader": "DCA", "outcome": "traded", "pair": "xbt"}

    whole = await action(hass, "get_diary", **wanted)
    first = await action(hass, "get_diary", **wanted, limit=4)
    rest = await action(hass, "get_diary", **wanted, before=first["next"])

    assert len(whole["rows"]) > 4
    assert first["rows"] + rest["rows"] == whole["rows"]
    assert rest["next"] is None
    assert (await action(hass, "get_diary", end="2020-01-01 00:00"))["rows"] == []


async def test_top_up_and_release_change_the_cash_and_not_the_profit(hass, stand_ins):
    await add_portfolio(hass, stand_ins)

    assert await action(hass, "top_up", amount="60.5") == {"cash": "360.5"}
    await settle(hass)
    assert await action(hass, "release", amount=0.1) == {"cash": "360.4"}

    assert float(state(hass, "sensor.magpie_equity")) == 360.4
    assert float(state(hass, "sensor.magpie_profit_today")) == 0
    assert float(state(hass, "sensor.magpie_return")) == 0
    assert float((await action(hass, "get_state"))["traders"][-1]["cash"]) < 0.01


@pytest.mark.parametrize("amount", [0, -5, "NaN", "inf", "1,5", True, 1e12, "1.123456789"])
async def test_a_bad_amount_is_refused(hass, amount):
    await add_portfolio(hass)

    with pytest.raises(probatio.Invalid):
        await action(hass, "top_up", amount=amount)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("release", {"amount": 301}, "only 300 in cash"),
        ("cycle", {"sleeve": "moon"}, "swing, fortnight, quarter, vault"),
        ("get_diary", {"trader": "nobody"}, "no trader named nobody"),
    ],
)
async def test_a_request_that_cannot_be_met_says_why(hass, stand_ins, name, data, message):
    await add_portfolio(hass, stand_ins)

    with pytest.raises(ServiceValidationError, match=message):
        await action(hass, name, **data)


async def test_with_two_portfolios_one_must_be_named(hass):
    await add_portfolio(hass)
    second = await add_portfolio(hass, name="Second", currency="USD")

    with pytest.raises(ServiceValidationError):
        await action(hass, "get_state")
    assert (await action(hass, "get_state", config_entry_id=second.entry_id))["currency"] == "USD"


async def test_a_backup_that_fails_is_a_problem_until_one_works(hass):
    await add_portfolio(hass)
    (denial := Path(hass.config.path("magpie", "backups"))).touch()

    with pytest.raises(HomeAssistantError):
        await action(hass, "backup")
    assert [p["kind"] for p in (await action(hass, "get_state"))["problems"]] == ["backup_failed"]
    denial.unlink()

    assert Path((await action(hass, "backup"))["path"]).parent == denial
    assert state(hass, "binary_sensor.magpie_problem") == "off"
