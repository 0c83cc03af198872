"""Several orders in one answer, and the exits that a model gives its buys."""

from decimal import Decimal
import re

import pytest

from custom_components.magpie.engine.model.errors import JournalError, VenueError
from custom_components.magpie.engine.model.records import DiaryRow
from custom_components.magpie.engine.model.time import DAY
from custom_components.magpie.engine.strategies.llm import Llm
from tests.standins.models import answer, order, orders

from ..kraken.support import open_live
from ..workbench import endings, of
from .support import BTC, ETH

MONTHLY = "sleeves: [{name: all, every: month, horizon: 3d}]\nfeeds: []\nskim: 0\n"
AT_MARKET = MONTHLY + "orders: market\n"
SWAP = orders(order("buy", ETH, 1), order("sell", BTC, 1))


@pytest.fixture
def ask(stand_ins, clock):
    async def ask(portfolio, reply):
        stand_ins.models.reply, clock.time = reply, clock.time + 60
        return of(await portfolio.cycle(force=True))

    return ask


@pytest.fixture
async def in_bitcoin(workbench, ask):
    portfolio = await workbench.open(AT_MARKET)
    await ask(portfolio, answer("buy", BTC, 1))
    return portfolio


@pytest.mark.parametrize("style", ["market", "maker_then_market"])
async def test_a_swap_takes_one_slot_with_real_money(workbench, stand_ins, clock, ask, style):
    exchange = open_live(clock, stand_ins.kraken.key, stand_ins.kraken.secret)
    risk = "risk: {stop_loss: {type: model}, max_open_positions: 1}"
    portfolio = await workbench.open(f"{MONTHLY}orders: {style}\n{risk}", exchange=exchange)
    await ask(portfolio, answer("buy", BTC, 1))

    sale, buy = await ask(portfolio, SWAP)

    assert [(row.side, row.outcome) for row in (sale, buy)] == [
        ("sell", "traded"),
        ("buy", "traded"),
    ]
    assert sale.decision == buy.decision == sale.id
    assert [row.fill for row in await workbench.diary()][-2:] == [sale.fill, buy.fill]
    assert list(portfolio.brain.books["all"].holdings) == [ETH]
    assert portfolio.brain.books.cash < 3
    assert [stop.pair for stop in portfolio.stops.of(portfolio.brain)] == [ETH]


async def test_each_buy_takes_its_fraction_of_the_same_cash(workbench, ask):
    portfolio = await workbench.open(AT_MARKET)

    rows = await ask(portfolio, orders(order("buy", BTC, 0.5), order("buy", ETH, 0.25)))

    assert [row.allowed for row in rows] == [150, 75]


async def test_each_order_is_checked_on_its_own_unless_one_is_malformed(in_bitcoin, ask):
    sale = order("sell", BTC, 0.5)

    malformed = await ask(in_bitcoin, orders(sale, order("buy", ETH, 50)))
    mixed = await ask(in_bitcoin, orders(sale, order("buy", "DOGE", 0.5), order("buy", BTC, 0.5)))

    assert endings(malformed) == [("failed", "malformed")]
    assert endings(mixed) == [
        ("traded", None),
        ("rejected", "unknown_pair"),
        ("rejected", "repeated_pair"),
    ]
    assert in_bitcoin.brain.books.sells == 1


async def test_a_halt_after_the_sale_blocks_the_buy(in_bitcoin, ask, monkeypatch):
    execute = in_bitcoin.execution.execute

    async def then_halt(trader, parent):
        await execute(trader, parent)
        await in_bitcoin.halt.engage()

    monkeypatch.setattr(in_bitcoin.execution, "execute", then_halt)

    assert endings(await ask(in_bitcoin, SWAP)) == [("traded", None), ("blocked", "halted")]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_buy_that_never_got_its_turn_says_so(
    in_bitcoin, workbench, ask, monkeypatch, restart
):
    write = workbench.database.write

    async def fail_at_the_buy(records):
        if any(type(row) is DiaryRow and row.pair == ETH and row.allowed for row in records):
            monkeypatch.undo()
            raise JournalError("database_unwritable", "The disk is full.")
        await write(records)

    monkeypatch.setattr(workbench.database, "write", fail_at_the_buy)
    with pytest.raises(JournalError):
        await ask(in_bitcoin, SWAP)
    portfolio = await workbench.open(AT_MARKET) if restart else in_bitcoin
    await portfolio.watch()

    assert endings(await workbench.diary())[-2:] == [("traded", None), ("failed", "interrupted")]
    assert portfolio.brain.free_cash("all") == portfolio.brain.books.cash > 290


@pytest.mark.parametrize(
    ("risk", "stop", "target", "shown"),
    [
        ("{}", 5, 10, "target 2750.00."),
        ("{}", 0, 0.1, "target 2550.00."),
        ("{stop_loss: {type: model}}", 20, 10, "stop 2000.00, target 2750.00."),
        ("{stop_loss: {type: fixed_pct, value: 0.1}}", 20, 10, "stop 2250.00, target 2750.00."),
        ("{stop_loss: {type: fixed_pct, value: 0.1}}", 4, 10, "stop 2400.00, target 2750.00."),
        ("{take_profit: {type: fixed_pct, value: 0.08}}", 0, 50, "target 2700.00."),
    ],
)
async def test_exits_are_bounded_survive_a_restart_and_run(
    workbench, stand_ins, clock, ask, risk, stop, target, shown
):
    ether, text = stand_ins.kraken.markets[ETH], f"{AT_MARKET}risk: {risk}"
    exits = {"stop_pct": stop, "target_pct": target, "exit_plan": 'Sell on a "weak" close.'}
    await ask(await workbench.open(text), answer("buy", ETH, 0.5, **exits))
    portfolio = await workbench.open(text)

    await ask(portfolio, answer())
    prompt, level = stand_ins.models.asked[-1].user, Decimal(shown[-8:-1])
    sales = []
    for ether.price in (level - 1, level + 1):
        clock.time += 300
        await portfolio.watch()
        sales.append(portfolio.brain.books.sells)

    told = re.search(r"now worth .*?\), (.*)", prompt)[1]
    assert re.sub(r"\.\d\d", ".00", told) == shown
    assert " Exit plan: \"Sell on a 'weak' close.\"" in prompt
    assert sales == [0, 1]
    assert (await workbench.diary())[-1].origin == "take_profit"
    await ask(portfolio, answer("buy", ETH, 0.5))
    await ask(portfolio, answer())
    assert "Exit plan" not in stand_ins.models.asked[-1].user


async def test_a_swap_leaves_the_cash_of_a_sale_that_the_owner_made_meanwhile(
    workbench, ask, monkeypatch
):
    portfolio = await workbench.open(AT_MARKET)
    await ask(portfolio, orders(order("buy", BTC, 0.2), order("buy", ETH, 0.8)))
    decide = Llm.decide

    async def after_the_owner(self, context):
        await portfolio.manual_sales.sell(ETH, None, Decimal(1), "the owner")
        return await decide(self, context)

    monkeypatch.setattr(Llm, "decide", after_the_owner)
    sale, buy = await ask(portfolio, SWAP)

    assert buy.outcome == "traded"
    assert 0 <= buy.allowed - (sale.fill.cost - sale.fill.fee) < 1


async def test_a_swap_is_told_of_the_limits_that_its_sale_does_not_lift(
    workbench, stand_ins, clock, ask
):
    risk = "risk: {max_exposure_pct: 40, max_daily_spend_pct: 40}"
    portfolio = await workbench.open(AT_MARKET + risk)
    await ask(portfolio, answer("buy", BTC, 0.4))
    stand_ins.kraken.markets[BTC].price = 62_000

    await ask(portfolio, answer())
    clock.time += DAY
    await ask(portfolio, answer())
    today, tomorrow = (asked.user for asked in stand_ins.models.asked[-2:])

    assert "No sale would make room for a buy. The buys of 24 hours" in today
    assert "makes room" not in today
    stated = re.search(r"makes room.*up to:\n Any pair: ([\d.]+)\. The buys of 24 hours", tomorrow)
    _, buy = await ask(portfolio, SWAP)
    assert Decimal(stated[1]) <= buy.allowed < Decimal(stated[1]) * Decimal("1.01")


async def test_a_target_under_the_average_cost_is_not_called_a_gain(workbench, stand_ins, ask):
    portfolio, ether = await workbench.open(AT_MARKET), stand_ins.kraken.markets[ETH]
    await ask(portfolio, answer("buy", ETH, 0.8))
    ether.price = 2250
    await ask(portfolio, answer("buy", ETH, 0.5, target_pct=2))

    ether.price = 2300
    await ask(portfolio, answer())

    (sale,) = [row for row in await workbench.diary() if row.origin == "take_profit"]
    assert sale.reason == "The price reached the target, 7.1% below cost."
    assert "ago at its target, after" in stand_ins.models.asked[-1].user


@pytest.fixture
async def on_an_account(workbench, stand_ins, clock, ask):
    exchange = open_live(clock, stand_ins.kraken.key, stand_ins.kraken.secret)
    portfolio = await workbench.open(AT_MARKET, exchange=exchange)
    await ask(portfolio, orders(order("buy", BTC, 0.3), order("buy", ETH, 0.3)))
    return portfolio


async def test_a_model_is_told_what_the_account_blocks(on_an_account, stand_ins, clock, ask):
    portfolio = on_an_account
    stand_ins.kraken.owner_trades(ETH, "sell", portfolio.brain.books["all"].volume(ETH))
    for _ in range(2):
        clock.time += 3600
        await portfolio.watch()

    (held,) = await ask(portfolio, answer())
    prompt = stand_ins.models.asked[-1].user
    sold = await ask(portfolio, answer("sell", BTC, 1))
    asked = len(stand_ins.models.asked)

    assert "Any pair: none. The books and the exchange disagree on ETH." in prompt
    assert re.findall(r"Holding (\S+):.* It cannot be sold now", prompt) == [ETH]
    assert held.message == "It could not buy. The books and the exchange disagree on ETH."
    assert endings(sold) == [("traded", None)]
    assert endings(await ask(portfolio, answer())) == [("blocked", "unreconciled")]
    assert len(stand_ins.models.asked) == asked


async def test_a_reading_that_failed_earlier_costs_no_slot(on_an_account, stand_ins, clock, ask):
    findings = on_an_account.reconciler.findings
    findings.report(VenueError("Kraken did not answer."), None)

    assert endings(await ask(on_an_account, answer("buy", BTC, 0.5))) == [("traded", None)]
    assert "could not be read" not in stand_ins.models.asked[-1].user
