"""The digest."""

from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.engine.model.records import Note

from ..support import action, pass_time, settle
from .conftest import Inbox
from .support import buy, choose, decide, restart, retired


def digests(inbox):
    return [text for text in inbox.take() if "Equity" in text]


async def test_it_tells_the_whole_day(hass, stand_ins, entry, chat, sms, freezer):
    await buy(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    freezer.move_to("2027-03-24 18:01:00+01:00")
    await restart(hass, entry)
    await decide(hass, stand_ins, retired)
    portfolio = entry.runtime_data.portfolio
    now = int(portfolio.clock.now())
    await portfolio.journal.write(
        Note("adjustment", "brain", now - 90_000, {"text": "Old news."}),
        Note("adjustment", "brain", now, {"text": "Raised the bar for buying."}),
        Note("lessons", "brain", now, {"text": "Do not chase."}),
    )

    await pass_time(hass, freezer, minutes=4)

    (text,), (short,) = digests(chat), digests(sms)
    assert text.startswith(
        "PAPER: Profit is -0.40 EUR after 0.40 EUR in fees, and unknown after AI cost."
        " Equity is 299.60 EUR, with 300.00 EUR put in. Today's result is -0.40 EUR."
        " The time-weighted return is -0.13%, since 2027-03-24. It is 0."
    )
    for words in (
        "percentage points ahead of the hodler.",
        f"{hass.states.get('sensor.magpie_leader').state} leads the race since 2027-03-24.",
        "- The model is no longer served.",
        "it made 1 trade and chose to wait 4 times.",
        "- Could not act 1 time: the model is no longer served.",
        "- Missed 1 slot: Magpie was not running.",
        'Reason: "A clean breakout."',
        "BTC, worth 49.60 EUR",
        "- Raised the bar for buying.",
        '- New lessons: "Do not chase."',
    ):
        assert words in text
    assert "Old news" not in text
    assert short.startswith("Magpie (paper): 1 problem, 1 failed, 1 missed, 1 trade. Profit -0.40")
    assert short.endswith(" pts.")
    assert short.isascii()


async def test_it_comes_once_a_day_even_when_its_time_is_skipped(hass, entry, chat, freezer):
    await choose(hass, entry, digest_time="02:30")
    counts = []
    # Clocks go from 02:00 to 03:00 on the 28th.
    for moment in ("27 02:31+01", "27 02:40+01", "28 01:55+01", "28 03:35+02", "28 03:45+02"):
        freezer.move_to(f"2027-03-{moment}:00")
        await pass_time(hass, freezer, seconds=1)
        counts.append(len(digests(chat)))
        await restart(hass, entry)

    assert counts == [1, 0, 0, 1, 0]


async def test_a_new_time_holds_without_a_new_start(hass, entry, chat, freezer):
    running = entry.runtime_data
    await choose(hass, entry, digest_time="07:02")

    await pass_time(hass, freezer, minutes=2, seconds=1)

    assert (len(digests(chat)), entry.runtime_data) == (1, running)


async def test_switched_off_it_still_comes_on_request(hass, entry, chat, freezer):
    await choose(hass, entry, notify_kinds=[])
    await pass_time(hass, freezer, hours=12)
    response = await action(hass, "digest", send=False)
    await settle(hass)
    assert chat == []

    await action(hass, "digest")
    await settle(hass)

    assert chat.take() == [response["text"]]


async def test_what_is_unknown_is_not_zero(hass, stand_ins, entry):
    await buy(hass, stand_ins)
    await hass.services.async_call(
        "switch", "turn_on", {"entity_id": "switch.magpie_halt"}, blocking=True
    )
    entry.runtime_data.portfolio.market.mids = {}
    unpriced = await action(hass, "digest", send=False)
    await entry.runtime_data.database.close()
    unreadable = await action(hass, "digest", send=False)

    assert "Profit is unknown after" in unpriced["text"]
    assert (
        "Equity is unknown, with 300.00 EUR put in. Today's result is unknown." in unpriced["text"]
    )
    assert "BTC, value unknown." in unpriced["text"]
    assert unpriced["short"].endswith(
        "HALTED, 1 trade. Profit unknown. Equity unknown, today unknown, vs hodl unknown."
    )
    assert "trades and failures are unknown" in unreadable["text"]
    assert "0 trades" not in unreadable["short"]


async def test_a_busy_day_is_cut_to_what_each_target_takes(hass, stand_ins, entry, chat):
    pushover = Inbox(hass, "pushover")
    targets = ["notify.chat", "notify.pushover"]
    await choose(hass, entry, notify_targets=targets, notify_kinds=[])
    for _ in range(6):
        await action(hass, "top_up", amount=100)
        await buy(hass, stand_ins, "Up. " * 100)

    await action(hass, "digest")
    await settle(hass)

    (long,), (tight,) = chat.take(), pushover.take()
    assert len(tight) <= 1024 < len(long) <= 1900
    assert "- And 4 more." in tight
    assert "Positions:" in tight


async def test_it_is_refused_with_nobody_to_send_it_to(hass, entry):
    await choose(hass, entry, notify_targets=[], notify_short_targets=[])

    with pytest.raises(ServiceValidationError, match="No notify target"):
        await action(hass, "digest")
    assert "Equity" in (await action(hass, "digest", send=False))["text"]
