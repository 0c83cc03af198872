"""The forms that take a portfolio live, and those that change its key."""

from decimal import Decimal

import pytest

from custom_components.magpie.engine.adapters.kraken import private
from custom_components.magpie.engine.model.retry import RetryPolicy
from tests.shell.support import (
    action,
    add_portfolio,
    reload,
    repairs,
    run_config_flow,
    settle,
    state,
)
from tests.standins.kraken import TRADING, Fault

from .support import CONFIRM, answers, buy, go_live, key_of, up_to_the_stake


async def test_it_starts_halted_with_the_stake_and_nothing_else(hass, stand_ins, kraken):
    kraken.account.deposit("BTC", 1)
    kraken.account.maker_fee, kraken.account.taker_fee = Decimal("0.22"), Decimal("0.38")
    step = await up_to_the_stake(hass, stand_ins)
    assert step["step_id"] == "live_stake_unguarded"

    step = await answers(hass, step, {"stake": 250})
    texts = step["description_placeholders"]
    assert (texts["stake"], texts["maker_fee"], texts["taker_fee"]) == (
        "250.00 EUR",
        "0.22",
        "0.38",
    )
    assert "250.00 EUR would cost **98.80 EUR a year**" in texts["fees"]
    step = await answers(hass, step, {"confirmation": "yes"})
    assert step["errors"] == {"confirmation": "not_confirmed"}
    entry = (await answers(hass, step, {"confirmation": " real money"}))["result"]

    shown = await action(hass, "get_state")
    assert (shown["halted"], shown["traders"][0]["cash"], shown["holdings"]) == (True, "250", [])
    assert shown["reconciliation"]["agreed"]
    assert (entry.options["stops"], entry.options["max_trade_pct"]) == (True, 20)
    assert [call["validate"] for call in kraken.calls("AddOrder")] == ["true", "true"]
    assert (await action(hass, "reconcile"))["unassigned"] == {"BTC": "1", "EUR": "750"}


@pytest.mark.parametrize(
    ("key", "error", "detail"),
    [
        ({"permissions": (*TRADING, "withdraw-funds")}, "can_withdraw", ""),
        ({"permissions": TRADING[:-1]}, "lacks_permission", "Query ledger entries"),
        ({"query_from": 1_700_000_000}, "limited_history", ""),
        ({"revoked": True}, "refused", "Invalid key"),
    ],
)
async def test_an_unfit_key_is_refused(hass, kraken, key, error, detail):
    step = await run_config_flow(hass, "kraken_live", key_of(kraken.add_key(**key)))

    assert step["errors"] == {"base": f"preflight_{error}"}
    assert detail in step["description_placeholders"]["detail"]
    assert (await answers(hass, step, key_of(kraken)))["step_id"] == "live_portfolio"


async def test_it_stops_at_what_it_cannot_learn_and_at_a_wrong_clock(hass, kraken):
    kraken.faults.add("GetApiKeyInfo", Fault.ERROR_BEFORE, 3)
    step = await run_config_flow(hass, "kraken_live", key_of(kraken))
    assert step["errors"] == {"base": "preflight_unreachable"}

    kraken.quirks.has_key_info = False
    kraken.faults.add("WithdrawMethods", Fault.ERROR_BEFORE)
    step = await answers(hass, step, key_of(kraken))
    assert step["errors"] == {"base": "preflight_may_withdraw"}

    kraken.quirks.clock_ahead = -600
    step = await answers(hass, step, key_of(kraken))
    assert step["errors"] == {"base": "preflight_clock_wrong"}


async def test_the_stake_must_fit_the_account_and_the_minimums(hass, stand_ins, kraken):
    kraken.owner_trades("ETH/EUR", "buy", "0.1", limit=2000)
    step = await up_to_the_stake(hass, stand_ins, strategy="risk: {max_trade_pct: 50}")
    assert step["step_id"] == "live_stake"

    step = await answers(hass, step, {"stake": 900})
    assert step["errors"] == {"stake": "stake_too_large"}
    step = await answers(hass, step, {"stake": 9})
    assert step["errors"] == {"stake": "stake_too_small"}
    assert step["description_placeholders"]["detail"] == "9.14 EUR"
    kraken.faults.add("AddOrder", "EAccount:Invalid permissions:BTC trading restricted")
    step = await answers(hass, step, {"stake": 9.14})
    assert step["errors"] == {"base": "preflight_order_refused"}
    kraken.faults.add("BalanceEx", Fault.ERROR_BEFORE, 3)
    step = await answers(hass, step, {"stake": 9.14})
    assert step["errors"] == {"base": "cannot_connect"}
    assert (await answers(hass, step, {"stake": 9.14}))["step_id"] == "live_confirm"


async def test_it_copies_a_paper_portfolio_but_not_its_books(hass, stand_ins, kraken):
    paper = await add_portfolio(hass, stand_ins, "kraken_paper", pairs=["SOL"], stake=5000)
    fees = {"maker_fee": 0, "taker_fee": 0}
    hass.config_entries.async_update_entry(paper, options={**paper.options, **fees})
    await settle(hass)

    step = await run_config_flow(hass, "kraken_live", key_of(kraken), {}, {})
    entry = (await answers(hass, step, {"stake": 100, "guarded": False}, CONFIRM))["result"]

    assert entry.title == "Magpie live"
    assert {**entry.options, **fees} == {**paper.options, "stops": True}
    assert fees.keys().isdisjoint(entry.options)
    copied, original = ([(s.title, s.data) for s in e.subentries.values()] for e in (entry, paper))
    assert copied == original
    assert Decimal(state(hass, "sensor.magpie_live_cash")) == 100


@pytest.mark.parametrize(
    ("iban", "key_info", "allowed"), [("", True, False), ("B", False, False), ("B", True, True)]
)
async def test_one_live_portfolio_to_an_account(hass, stand_ins, kraken, iban, key_info, allowed):
    await go_live(hass, stand_ins)
    kraken.account.iban += iban
    kraken.quirks.has_key_info = key_info

    step = await run_config_flow(hass, "kraken_live", key_of(kraken.add_key()))

    assert step.get("reason") == (None if allowed else "already_configured")


async def test_a_refused_key_asks_for_another_of_the_same_account(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    kraken.api_key.revoked = True
    await reload(hass, entry)
    (step,) = hass.config_entries.flow.async_progress()
    assert (step["step_id"], list(repairs(hass))) == ("exchange_reauth", ["exchange_bad_key"])

    new, iban = kraken.add_key(), kraken.account.iban
    kraken.account.iban = "another"
    step = await answers(hass, step, key_of(new))
    assert step["errors"] == {"base": "other_account"}
    kraken.account.iban = iban
    step = await answers(hass, step, key_of(new))

    assert (step["reason"], repairs(hass)) == ("reauth_successful", {})
    assert (await buy(hass, stand_ins))["outcome"] == "traded"


async def test_the_key_the_deposits_and_the_brain_can_be_changed(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    new = kraken.add_key()

    async def change(page, *given):
        step = await begin()
        return (await answers(hass, step, {"next_step_id": page}, *given))["reason"]

    def begin():
        context = {"source": "reconfigure", "entry_id": entry.entry_id}
        return hass.config_entries.flow.async_init("magpie", context=context)

    assert await change("exchange_key", key_of(new)) == "key_changed"
    kraken.api_key.revoked = True
    assert await change("sole_account", {"sole_account": True}) == "saved"
    assert await change(
        "live_brain", {"provider": "none", "strategy": "mine.yaml"}, {"decider": "ema"}, {}
    ) == ("reconfigure_successful")
    kraken.account.deposit("EUR", 25)
    await action(hass, "reconcile")

    assert entry.options["decider"] == "ema"
    assert (await action(hass, "get_state"))["traders"][0]["funded"] == "325"


async def test_the_prompt_for_a_key_goes_when_kraken_takes_the_old_one_again(
    hass, stand_ins, kraken, monkeypatch
):
    monkeypatch.setattr(private, "KEY_RETRY", RetryPolicy((0,)))
    entry = await go_live(hass, stand_ins)
    kraken.api_key.revoked = True
    await reload(hass, entry)
    assert hass.config_entries.flow.async_progress()

    kraken.api_key.revoked = False
    await action(hass, "reconcile")

    assert (hass.config_entries.flow.async_progress(), repairs(hass)) == ([], {})
