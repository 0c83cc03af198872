"""`scripts/check-services` passes on the stand-ins, names what changes there, and cannot trade."""

import json

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.bitfinex.account import PaperAccount
from custom_components.magpie.engine.adapters.exchange import VenueSettings
from custom_components.magpie.engine.adapters.kraken import account as live
from custom_components.magpie.engine.adapters.kraken.private import PrivateApi
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.engine.data.feeds.metrics import ONCHAIN_METRICS
from custom_components.magpie.engine.data.ranking import CATEGORIES
from custom_components.magpie.engine.lab.connections import CheckError
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.time import DAY, HOUR
from scripts.assumptions.kraken import KrakenAssumptions
from scripts.assumptions.sources import HISTORY, WRONG_KEY
from scripts.assumptions.suite import GROUPS, failed, printed, read_only_session, run_suite
from tests.standins import bitfinex
from tests.standins.feeds import stamp
from tests.standins.kraken import TRADING, trading
from tests.standins.models import answer, chat_reply

from .kraken.support import order

HOSTED = [name for name, provider in PROVIDERS.items() if provider.base_url]
MARK = "planted-key-5f2c9a71"


def wrong_key_gets(status, rest=None):
    def reply(asked):
        if asked.key == WRONG_KEY:
            return web.json_response({"error": {"message": "No.", "code": status}}, status=status)
        return rest(asked) if rest else answer()

    return reply


@pytest.fixture
def world(stand_ins, clock):
    """The stand-ins, with an account that has a past and sources that have everything."""
    kraken, now = stand_ins.kraken, int(clock.now())
    kraken.quirks.page_size = 2
    for _ in range(3):
        kraken.owner_trades("BTC/EUR", "buy", "0.001")
    stand_ins.models.reply = wrong_key_gets(401)
    stand_ins.feeds.categories = {name: ["tether"] for name in CATEGORIES}
    row = {"asset": "btc", "time": stamp(now - DAY), **dict.fromkeys(ONCHAIN_METRICS, "2")}
    stand_ins.feeds.documents["onchain"] = {"data": [row]}
    rows = [(time, 2, 4, 1, 3, 9) for time in range(now - HISTORY - DAY, now + 1, HOUR)]
    stand_ins.history.candles = {("BTCUSDT", HOUR): rows, ("tBTCUSD", HOUR): rows}
    return stand_ins


def keys_for(world, *names):
    keys = {f"MAGPIE_KEY_{name.upper()}": f"{MARK}-{name}" for name in names}
    return keys | {
        "MAGPIE_KEY_KRAKEN": world.kraken.key,
        "MAGPIE_SECRET_KRAKEN": world.kraken.secret,
    }


async def test_with_every_key_everything_holds_and_nothing_is_traded(world, clock):
    keys = keys_for(world, *HOSTED, "glassnode", "lunarcrush", "coingecko")
    before = len(world.kraken.orders)

    results = await run_suite(GROUPS, keys | {"MAGPIE_KEY_CRYPTOPANIC": f"growth:{MARK}"}, clock)

    assert [result for result in results if result.status != "ok"] == []
    assert len(world.models.asked) == 3 * len(HOSTED)
    assert [call["validate"] for call in world.kraken.calls("AddOrder")] == ["true"] * 4
    assert len(world.kraken.orders) == before
    assert "Rate limit" not in str(world.kraken.private.refusals)


async def test_with_no_key_nothing_private_is_asked(world, clock):
    world.history.barred = True

    results = await run_suite(GROUPS, {"OPENAI_API_KEY": MARK}, clock)

    assert failed(results) == []
    assert {r.name.split()[0] for r in results if r.status == "skipped"} == {"Binance"}
    assert (world.kraken.private.calls, world.models.asked) == ([], [])


def quirk(**values):
    return lambda world: vars(world.kraken.quirks).update(values)


def refusing(call, text):
    return lambda world: world.kraken.faults.add(call, text)


def serving(source, document):
    return lambda world: world.feeds.documents.update({source: document})


def replying(reply):
    return lambda world: setattr(world.models, "reply", reply)


def renamed_label(world):
    world.kraken.api_key.permissions = (*TRADING, "funds-withdraw")


def no_open_candle(world):
    world.kraken.public.distort["OHLC"] = lambda market, query, rows: rows[:-1]


def no_minimum(world):
    world.kraken.public.distort["AssetPairs"] = lambda market, query, info: {
        name: value for name, value in info.items() if name != "ordermin"
    }


def moved_columns(world):
    rows = world.history.candles["BTCUSDT", HOUR]
    world.history.candles["BTCUSDT", HOUR] = [(t, o, low, hi, c, v) for t, o, hi, low, c, v in rows]


def no_usage(asked):
    return web.json_response(chat_reply(answer()) | {"usage": {}})


LISTS = [f"Kraken: {n} pages by cursor" for n in ("Ledgers", "ClosedOrders", "TradesHistory")]
CHANGES = [
    ("kraken", renamed_label, "Kraken: Permission labels"),
    ("kraken", quirk(has_cursors=False), *LISTS),
    ("kraken", quirk(states_fees=False), "Kraken: TradeVolume states the fees in percent"),
    ("kraken", quirk(too_small_error="EOrder:Tiny"), "Kraken: The error string for too small an"),
    ("kraken", refusing("Balance", "EAPI:Forged"), "Kraken: The error string for a wrong sig"),
    ("kraken", refusing("WithdrawMethods", "EGeneral:No"), "Kraken: A key without withdraw-funds"),
    (
        "kraken",
        refusing("QueryOrders", "EAuth:No"),
        "Kraken: The error string for an unknown order",
    ),
    ("kraken", no_open_candle, "Kraken: The last candle is the open one"),
    ("kraken", no_minimum, "Kraken: A pair states its tick, minimums and status"),
    ("feeds", serving("rates", {"refRates": [{"date": "2027-01-04"}]}), "New York Fed: refRates"),
    ("feeds", serving("macro", "<html>"), "FRED"),
    ("feeds", serving("fear_greed", {"data": [{"score": 3}]}), "Feed fear_greed: its fields"),
    ("feeds", serving("kraken_futures", {"tickers": []}), "Kraken: fields and units of funding"),
    ("feeds", serving("hyperliquid", {"universe": []}), "Hyperliquid"),
    ("feeds", lambda world: world.feeds.documents.clear(), "Coin Metrics: every metric"),
    ("history", moved_columns, "Binance history: pages of old candles"),
    ("providers", replying(wrong_key_gets(400)), "openai: the reply to a wrong key"),
    ("providers", replying(wrong_key_gets(401, no_usage)), "openai: replies state their usage"),
]


@pytest.mark.parametrize("case", CHANGES, ids=lambda case: case[2])
async def test_a_changed_service_fails_the_assumption_by_name(world, clock, case):
    group, change, *expected = case
    change(world)

    results = await run_suite([group], keys_for(world, "openai"), clock)

    assert len(failed(results)) == len(expected), printed(results)
    assert all(f"Does not hold: {name}" in printed(results) for name in expected)


async def test_the_report_holds_no_key_and_no_balance(world, clock):
    kraken, keys = world.kraken, keys_for(world, "openai")
    cash = f"{kraken.account.balance('EUR'):.2f}"
    kraken.faults.add("TradeVolume", f"EAuth:{kraken.key} {kraken.secret} has {cash}")
    world.models.reply = lambda asked: web.Response(
        status=402, text=json.dumps({"message": f"{asked.key} has $17.43, sk-pl***71"})
    )

    text = printed(await run_suite(["kraken", "providers"], keys, clock))

    assert "EAuth:[key] [key] has [figure]" in text
    assert "HTTP 402: [key] has $[figure] [key]" in text
    assert not any(private in text for private in (*keys.values(), cash, kraken.account.iban))


async def test_a_bad_key_is_sent_once(world, clock):
    world.kraken.api_key.revoked = True

    results = await run_suite(["kraken"], keys_for(world), clock)

    assert failed(results) == ["Kraken: Permission labels"]
    assert len(world.kraken.private.calls) == 1


async def test_its_session_lets_out_nothing_that_could_trade(world, clock):
    kraken = world.kraken
    async with read_only_session() as session:
        given = {"key": kraken.key, "secret": kraken.secret}
        venue = live.KIND.open(
            VenueSettings("EUR", KRAKEN_ENTRY_FEES, clock, session, **given)
        ).brain
        api, sale = PrivateApi(session, clock=clock, **given), order(clock, "sell")
        fields = await venue.fields(sale)
        for call in (
            venue.place(sale),
            venue.cancel(sale),
            venue.amend(sale),
            api.send("AddOrder", fields | {"validate": "false"}),
            api.send("AddOrderBatch", {"validate": "true"}),
            api.send("Withdraw", {}),
            PaperAccount(session, bitfinex.PAPER_KEY, bitfinex.SECRET, clock).call(
                "w/order/submit"
            ),
        ):
            with pytest.raises(CheckError, match="was not sent"):
                await call

    assert (kraken.private.calls, world.bitfinex.calls) == ([], [])


async def test_a_check_that_forgot_to_validate_sends_nothing(world, clock, monkeypatch):
    written = KrakenAssumptions._fields

    async def for_real(*given):
        return await written(*given) | {"validate": ""}

    monkeypatch.setattr(KrakenAssumptions, "_fields", for_real)

    results = await run_suite(["kraken"], keys_for(world), clock)

    assert failed(results) == ["Kraken: A post-only limit is validated, not placed"]
    assert world.kraken.calls("AddOrder") == []


async def test_if_kraken_ignored_validate_one_far_limit_would_expire(world, clock, monkeypatch):
    monkeypatch.setattr(trading, "flag", lambda params, name: False)

    results = await run_suite(["kraken"], keys_for(world), clock)
    await clock.sleep(61)

    assert failed(results) == ["Kraken: A post-only limit is validated, not placed"]
    assert [(o.kind, o.status, o.filled) for o in world.kraken.orders if o.key] == [
        ("limit", "expired", 0)
    ]
