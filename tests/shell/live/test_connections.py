"""The action that tries the venue, each model and each feed."""

import asyncio
from decimal import Decimal
import time

from aiohttp import web
from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.engine.adapters.bitfinex import prices as bitfinex_prices
from custom_components.magpie.engine.lab import connections
from custom_components.magpie.engine.model.records import PORTFOLIO
from tests.shell.support import KEY, action, add_portfolio, change_options, reload, write_strategy
from tests.standins import bitfinex
from tests.standins.kraken import TRADING
from tests.standins.models import answer

from .support import go_live

ONE_SLEEVE = "orders: market\nsleeves: [{name: all, every: day, horizon: 3d}]\n"
FAST, DEEP = "openai_compatible@fast", "openai_compatible@deep"


@pytest.fixture
def afresh(monkeypatch):
    monkeypatch.setattr(connections, "REPORT_LIFE", 0)


async def checked(hass):
    report = await action(hass, "check_connections")
    checks = {check["name"]: check for check in report["checks"]}
    return report["ok"], checks


def not_ok(checks):
    return {name: check["status"] for name, check in checks.items() if check["status"] != "ok"}


async def test_each_model_and_feed_is_tried_anew_and_told_apart(hass, stand_ins):
    feeds = "feeds: [fear_greed, depth, macro, decrypt, glassnode, sensor.gone]"
    strategy = write_strategy(hass, ONE_SLEEVE + feeds)
    entry = await add_portfolio(hass, stand_ins, "kraken_paper", strategy=strategy)
    await change_options(hass, entry, "coins", {"dynamic": True})
    stand_ins.feeds.faults = {"rss": "rate_limited", "rates": "malformed"}
    refusal = {"error": {"message": f"No credits for {KEY} or sk-ab****71"}}
    stand_ins.models.reply = lambda asked: (
        web.json_response(refusal, status=402) if asked.model == "deep" else answer()
    )
    before = (await action(hass, "get_state"))["feeds"]

    ok, checks = await checked(hass)

    assert not ok
    assert checks.keys() - not_ok(checks).keys() == {
        *("Quotes", "Candles", "Order book", FAST, "fear_greed", "depth", "coingecko")
    }
    assert not_ok(checks) == {
        DEEP: "failed",
        "macro": "warning",
        "decrypt": "failed",
        "glassnode": "unused",
        "sensor.gone": "failed",
    }
    assert all(checks[name]["advice"] for name in not_ok(checks))
    assert checks[DEEP]["detail"] == "HTTP 402: No credits for [key] or [key]"
    assert checks[DEEP]["advice"] == "Add credit with the provider."
    assert "US interest rate" in checks["macro"]["detail"]
    assert (await action(hass, "get_state"))["feeds"] == before


async def test_calls_are_made_side_by_side_shared_and_counted(hass, stand_ins, entry):
    prices = f"{FAST} 1 0\n{DEEP} 1 0"
    hass.config_entries.async_update_entry(entry, options={**entry.options, "prices": prices})
    await hass.async_block_till_done(wait_background_tasks=True)
    await reload(hass, entry)
    both = asyncio.Barrier(2)

    async def together(asked):
        await both.wait()
        return answer()

    def spent(owner):
        return entry.runtime_data.registry.budget.month[owner].known

    stand_ins.models.reply = together
    stand_ins.models.asked.clear()
    before = spent(PORTFOLIO), spent("brain")

    first, second = await asyncio.gather(checked(hass), checked(hass))

    assert first == second == await checked(hass)
    assert first[0]
    assert len(stand_ins.models.asked) == 2
    for _ in range(2):
        assert (spent(PORTFOLIO), spent("brain")) == (before[0] + Decimal("0.0018"), before[1])
        await reload(hass, entry)

    entry.runtime_data.registry.budget.limit = spent(PORTFOLIO)
    ok, checks = await checked(hass)
    assert (ok, checks[FAST]["status"], len(stand_ins.models.asked)) == (False, "skipped", 2)


async def test_it_waits_for_a_decision(hass, stand_ins, entry, monkeypatch):
    asked, release = asyncio.Event(), asyncio.Event()

    async def slow(_):
        asked.set()
        await release.wait()
        return answer()

    stand_ins.models.reply = slow
    cycle = asyncio.create_task(action(hass, "cycle", force=True))
    await asked.wait()
    with monkeypatch.context() as impatient:
        impatient.setattr(connections, "GATE_SECONDS", 0)
        with pytest.raises(ServiceValidationError, match="still under way"):
            await checked(hass)
    assert "connection test" not in stand_ins.models.asked[-1].system

    check = asyncio.create_task(checked(hass))
    release.set()
    await cycle
    assert (await check)[0]


@pytest.mark.usefixtures("afresh")
async def test_a_live_account_is_only_read_and_never_locked_out(hass, stand_ins, kraken):
    await go_live(hass, stand_ins)
    calls, key = kraken.private.calls, kraken.api_key
    calls.clear()

    ok, checks = await checked(hass)
    assert (ok, not_ok(checks)) == (True, {})
    assert [call.name for call in calls] == ["GetApiKeyInfo", "BalanceEx"]

    key.valid_until = int(time.time()) + 86_400
    ok, checks = await checked(hass)
    assert (ok, not_ok(checks)) == (True, {"Key": "warning"})

    key.permissions = (*TRADING[1:], "withdraw-funds")
    ok, checks = await checked(hass)
    assert not_ok(checks) == {"Key": "failed", "Balances": "skipped"}
    assert checks["Key"]["detail"] == "The key can withdraw funds. The key lacks: Query funds."

    key.revoked = True
    for _ in range(8):
        ok, checks = await checked(hass)
    assert checks["Key"]["detail"] == "EAPI:Invalid key"
    assert "Reconfigure" in checks["Key"]["advice"]
    assert kraken.private.refusals == ["EAPI:Invalid key"]

    kraken.public.down = True
    ok, checks = await checked(hass)
    assert [checks[name]["status"] for name in ("Quotes", "Candles", FAST)] == [
        *("failed", "skipped", "ok")
    ]


async def test_a_fallback_is_tried_by_itself_and_covers_for_nobody(hass, stand_ins, entry):
    options = {**entry.options, "fallbacks": ["openai_compatible@spare"]}
    hass.config_entries.async_update_entry(entry, options=options)
    await hass.async_block_till_done(wait_background_tasks=True)
    await reload(hass, entry)
    stand_ins.models.reply = lambda asked: (
        web.Response(status=429) if asked.model == "fast" else answer()
    )

    ok, checks = await checked(hass)

    assert not ok
    assert {name: c["status"] for name, c in checks.items() if c["kind"] == "model"} == {
        FAST: "failed",
        DEEP: "ok",
        "openai_compatible@spare": "ok",
    }


@pytest.mark.usefixtures("afresh")
async def test_a_paper_key_that_was_revoked_since_the_start(hass, stand_ins, monkeypatch):
    for name in ("PACE", "CANDLE_PACE", "SETTLE"):
        monkeypatch.setattr(bitfinex_prices, name, 0)
    key = {"exchange_key": bitfinex.PAPER_KEY, "exchange_secret": bitfinex.SECRET}
    await add_portfolio(hass, stand_ins, "bitfinex_paper", **key)
    assert (await checked(hass))[0]

    stand_ins.bitfinex.keys.clear()

    assert not_ok((await checked(hass))[1]) == {"Key": "failed"}
