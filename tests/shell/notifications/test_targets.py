"""Choosing and testing targets, and the phone's button."""

from homeassistant.components.notify import NotifyEntity
from homeassistant.core import Context
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import MockConfigEntry, async_mock_service

from ..support import action, pass_time, settle, state
from .conftest import Inbox
from .support import choose, restart


class Screen(NotifyEntity):
    _attr_name = "Screen"
    shown = None

    async def async_send_message(self, message, title=None):
        self.shown = message


async def test_the_page_refuses_what_cannot_work(hass, entry, chat):
    chat.error = OSError()
    before = dict(entry.options)
    nobody = {"notify_targets": [], "notify_short_targets": []}
    for changes, errors in (
        ({"notify_targets": ["light.hall"]}, {"notify_targets": "unknown_target"}),
        ({"notify_targets": ["notify.sms:" + "1" * 300]}, {"notify_targets": "unknown_target"}),
        ({"notify_targets": ["notify.chat"] * 51}, {"notify_targets": "too_many_targets"}),
        (nobody | {"send_test": True}, {"notify_targets": "no_targets"}),
        ({"send_test": True}, {"base": "test_failed"}),
    ):
        step = await choose(hass, entry, **changes)
        assert step["errors"] == errors

    assert step["description_placeholders"]["detail"].startswith("notify.chat: It reported")
    assert entry.options == before


async def test_telegram_gets_plain_text_whatever_its_bot_is_set_to(hass, entry, entity_registry):
    chat = entity_registry.async_get_or_create("notify", "telegram_bot", "1234").entity_id
    hass.states.async_set(chat, "unknown")
    calls = async_mock_service(hass, "telegram_bot", "send_message")

    await choose(hass, entry, notify_targets=[chat], send_test=True)

    (sent,) = (call.data for call in calls)
    assert (sent["entity_id"], sent["parse_mode"]) == (chat, "plain_text")
    assert sent.keys() == {"entity_id", "parse_mode", "title", "message"}


async def test_an_entity_can_be_chosen_and_tested(hass, entry):
    assert await async_setup_component(hass, "notify", {})
    await hass.data["notify"].async_add_entities([screen := Screen()])

    step = await choose(hass, entry, notify_targets=["notify.screen"], send_test=True)
    assert step["type"] == "create_entry"
    assert screen.shown.startswith("PAPER: This is a test.")
    assert await action(hass, "test_notification") == {"sent": ["notify.screen", "notify.sms"]}

    hass.states.async_set("notify.screen", "unavailable")
    with pytest.raises(HomeAssistantError, match=r"notify\.screen: It is unavailable"):
        await action(hass, "test_notification")
    await choose(hass, entry, notify_targets=[], notify_short_targets=[])
    with pytest.raises(ServiceValidationError, match="No notify target"):
        await action(hass, "test_notification")


@pytest.fixture
async def phone(hass, entry, hass_admin_user):
    app = {"device_name": "My Phone", "user_id": hass_admin_user.id}
    MockConfigEntry(domain="mobile_app", data=app).add_to_hass(hass)
    inbox = Inbox(hass, "mobile_app_my_phone")
    await choose(hass, entry, notify_targets=["notify.mobile_app_my_phone"], send_test=True)
    return inbox


async def press(hass, push, user):
    (button,) = push["data"]["actions"]
    data, context = {"action": button["action"]}, Context(user_id=user and user.id)
    hass.bus.async_fire("mobile_app_notification_action", data, context=context)
    await settle(hass)
    return state(hass, "switch.magpie_halt")


async def test_a_button_works_once_and_for_its_user(
    hass, entry, phone, hass_admin_user, hass_read_only_user
):
    push = phone.pop()
    await restart(hass, entry)

    assert push["data"]["url"] == "/config/integrations/integration/magpie"
    assert await press(hass, push, None) == "off"
    assert await press(hass, push, hass_read_only_user) == "off"
    assert await press(hass, push, hass_admin_user) == "on"
    assert await press(hass, push, hass_admin_user) == "on"
    assert "actions" not in phone[0]["data"]
    assert phone.take() == ["PAPER: Trading is halted. An admin can resume it."] * 2

    await entry.runtime_data.portfolio.halt.resume()
    assert await press(hass, push, hass_admin_user) == "off"
    assert "NOT halted" in phone.take()[-1]


async def test_an_expired_button_says_so_and_brings_a_new_one(
    hass, entry, phone, hass_admin_user, freezer
):
    push = phone.pop()
    await choose(hass, entry, notify_kinds=[])
    await pass_time(hass, freezer, hours=24, seconds=1)

    assert await press(hass, push, hass_admin_user) == "off"
    assert await press(hass, phone.pop(), hass_admin_user) == "on"
    assert "Trading is halted" in phone.take()[0]


async def test_a_button_halts_a_portfolio_that_is_not_running(hass, entry, phone, hass_admin_user):
    await hass.config_entries.async_unload(entry.entry_id)

    assert await press(hass, phone.pop(), hass_admin_user) == "on"

    assert "Trading is halted" in phone.take()[0]
    await restart(hass, entry)
    assert state(hass, "sensor.magpie_status") == "halted"
