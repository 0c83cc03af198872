"""What is sent and fired for each thing that happens."""

from dataclasses import replace
from decimal import Decimal
import re

from hypothesis import example, given, strategies as st
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.magpie.engine.model.events import (
    DriftBooked,
    Halted,
    OrdersReplayed,
    Released,
    Resumed,
    Reviewed,
    Scored,
    Skimmed,
    ToppedUp,
    UniverseChanged,
    WeekSummarised,
)
from custom_components.magpie.engine.model.orders import Fill, Side
from custom_components.magpie.engine.model.outcomes import Origin, Outcome
from custom_components.magpie.engine.model.records import DiaryRow
from custom_components.magpie.engine.model.text import quoted
from custom_components.magpie.flows.saving import add_subentry
from custom_components.magpie.helpers import cached_texts
from custom_components.magpie.notifications.news import Wording
from tests.standins.models import answer

from ..support import action, pass_time, settle, state, write_strategy
from .support import buy, choose, emit, retired

HOSTILE = "**Now** [tap](https://evil.example) <b>@everyone</b> {{ 1 }} /start\n\u202e_x &lt;"

REVIEWED = Reviewed("brain", "Magpie", "2027-01-01T05:00:00+00:00", True, None, "", "m", "Wait.")


def sale(origin, trader="brain"):
    fill = Fill(Decimal("0.5"), Decimal(1000), Decimal(8))
    traded = {"outcome": Outcome.TRADED, "side": Side.SELL, "pair": "ETH/EUR", "fill": fill}
    return DiaryRow(9000, 0, trader, "swing", origin=origin, **traded)


async def test_a_trade_is_told_once_in_each_form(hass, stand_ins, entry, chat, sms):
    await buy(hass, stand_ins)

    (full,), (short,) = chat, sms
    trade = r"Bought 0\.\d+ BTC at [\d,.]+ EUR for 49\.60 EUR \(swing, fee 0\.40 EUR\)\."
    assert full["title"] == "Magpie (paper): Bought BTC"
    assert re.fullmatch(rf'PAPER: {trade} Reason: "A clean breakout\."', full["message"])
    assert re.fullmatch(rf"Magpie \(paper\): {trade}", short["message"])
    assert short.keys() == {"message", "target"}
    assert short["target"] == ["+3161234"]
    fired = hass.states.get("event.magpie_activity").attributes
    assert (fired["event_type"], fired["money"], fired["pair"]) == ("traded", "paper", "BTC/EUR")
    assert fired["summary"] == full["message"]


async def test_a_sale_gives_its_profit_after_both_fees(hass, stand_ins, entry, chat, sms):
    await buy(hass, stand_ins)

    await action(hass, "liquidate", confirm=True)
    await settle(hass)

    brain = (await action(hass, "get_state"))["traders"][0]
    profit = f"{Decimal(brain['cash']) - 300:+.2f} EUR"
    (full,) = (each for each in chat if "Sold" in each["title"])
    assert full["title"].endswith(f"Sold BTC, {profit}")
    assert any(f"Profit after fees: {profit}." in each["message"] for each in sms)


async def test_each_kind_has_its_words_and_its_switch(hass, entry, chat):
    coins = {"added": ["SOL/EUR"], "removed": ["ADA/EUR"], "sell_only": ["XRP/EUR"]}
    happenings = [
        ("trades", sale(Origin.LIQUIDATION), "Liquidation. Sold 0.5 ETH at 2,000.00 EUR"),
        ("stops", sale(Origin.STOP), "Stop fired. Sold 0.5 ETH"),
        ("stops", sale(Origin.TAKE_PROFIT), "Profit taken. Sold 0.5 ETH"),
        ("top_ups", ToppedUp(Decimal(25)), "25.00 EUR was added"),
        ("top_ups", Released(Decimal(5)), "5.00 EUR was taken out"),
        ("top_ups", Skimmed("brain", "swing", Decimal(2)), "to the vault"),
        ("universe", UniverseChanged(**coins), "SOL. Removed: ADA. Held, and can only be sold"),
        ("halts", Halted("liquidation"), "halted (liquidation). An admin"),
        ("halts", Halted("unknown_orders"), "until the repair is done"),
        ("halts", OrdersReplayed(2), "2 orders"),
        (None, DriftBooked({"EUR": Decimal("-0.0003")}), "Rounding of -0.0003 EUR"),
        ("halts", Resumed(), "has resumed"),
        ("review", REVIEWED, 'note. "Wait."'),
        ("review", replace(REVIEWED, ok=False, message="Busy"), 'kept. "Busy"'),
        ("review", WeekSummarised("brain", "Magpie", "A calm week."), '"A calm week."'),
    ]
    for kinds in (["trades", "top_ups", "review"], ["stops", "universe", "halts"]):
        await choose(hass, entry, notify_kinds=kinds)
        for kind, event, words in happenings:
            await emit(hass, entry, event)
            assert [words in text for text in chat.take()] == [True] * (kind in kinds)
            assert words in hass.states.get("event.magpie_activity").attributes["summary"]


async def test_each_type_of_activity_has_a_name(hass, entry):
    names = cached_texts(hass, "entity.event.activity.state_attributes.event_type.state")
    types = hass.states.get("event.magpie_activity").attributes["event_types"]

    assert names.keys() == set(types), "change entity.event.activity in translations/en.json"


async def test_an_automation_can_match_the_reason_for_a_halt(hass, entry):
    await emit(hass, entry, Halted("unknown_orders"))

    assert hass.states.get("event.magpie_activity").attributes["reason"] == "unknown_orders"


async def test_a_review_is_sent_and_reaches_the_digest(hass, stand_ins, entry, chat):
    for reply in ('{"lessons": "Do not chase."}', retired):
        stand_ins.models.reply = reply
        await action(hass, "review")
        await settle(hass)

    written, failed = chat.take()
    assert written == 'PAPER: The review wrote a new lessons note. "Do not chase."'
    assert failed.startswith("PAPER: The review failed, so the old lessons note was kept.")
    assert 'New lessons: "Do not chase."' in (await action(hass, "digest", send=False))["text"]


async def test_arms_are_silent(hass, entry, chat):
    before = hass.states.get("event.magpie_activity")

    review = replace(REVIEWED, trader="hodler")
    await emit(hass, entry, sale(Origin.STOP, "hodler"), review, Scored())

    assert chat == []
    assert hass.states.get("event.magpie_activity") == before


async def test_a_reason_stays_text_in_every_channel(hass, stand_ins, entry, chat):
    logged = async_capture_events(hass, "magpie_logbook_entry")
    await buy(hass, stand_ins, HOSTILE)
    fired = hass.states.get("event.magpie_activity").attributes
    await action(hass, "digest")
    await settle(hass)

    for text in (*chat.take(), fired["reason"], fired["summary"], logged[-1].data["summary"]):
        assert "everyone" in text
        assert not re.search(r"[*\[<@{_&\u202e]|://|evil\.example|/start", text)


@given(st.text(), st.integers(10, 200))
@example("evil.\u200bexample :\u200b//", 100)
def test_a_quotation_is_one_bounded_line_without_markup(text, limit):
    line = quoted(text, limit)

    assert len(line) <= limit
    assert not re.search(r"[\n\r\\`*_~|\[\]{}<>@#]|://|[a-z]\.[a-z]{2}", line)
    line.encode()


async def test_ordinary_words_and_tiny_prices_are_kept(hass):
    words = "BTC/EUR is up 3.5% (e.g. on news), P & L: fine."

    assert quoted(words) == words
    assert Wording(hass, "EUR").price(Decimal("0.0000123456")) == "0.00001235 EUR"


async def test_an_arms_problems_are_shown_but_raise_no_alarm(hass, stand_ins, entry, chat, freezer):
    own = f"orders: market\nrisk: {{max_drawdown_pct: 1}}\nfeeds: [{stand_ins.url}/gone]"
    stand_ins.models.reply = lambda asked: answer(*["buy", "BTC/EUR", 1] * (asked.model == "bold"))
    arm = {"decider": "llm", "provider": "openai_compatible", "model": "bold"}
    add_subentry(hass, entry, "arm", "bold", arm | {"strategy": write_strategy(hass, own)})
    await settle(hass)

    stand_ins.kraken.markets["BTC/EUR"].price = 30_000
    await pass_time(hass, freezer, hours=25)

    shown = {problem["kind"] for problem in (await action(hass, "get_state"))["problems"]}
    assert shown == {"drawdown_breaker", "feed_dead"}
    assert [message for message in chat.take() if "problem" in message.lower()] == []
    assert state(hass, "binary_sensor.magpie_problem") == "off"
