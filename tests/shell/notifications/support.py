"""Steps that the tests of notifications share."""

from aiohttp import web

from tests.standins.models import answer

from ..support import action, change_options, settle


async def decide(hass, stand_ins, reply):
    stand_ins.models.reply = reply
    await action(hass, "cycle", force=True, sleeve="swing")
    await settle(hass)


async def buy(hass, stand_ins, reason="A clean breakout."):
    await decide(hass, stand_ins, answer("buy", "BTC/EUR", 0.5, reason=reason))
    stand_ins.models.reply = answer()


def retired(asked):
    return web.json_response({"error": {"message": "No such *model*."}}, status=404)


async def choose(hass, entry, **changes):
    """Change some notification options, and leave the targets as they are."""
    kept = {key: value for key, value in entry.options.items() if key.endswith("_targets")}
    return await change_options(hass, entry, "notifications", kept | changes)


async def restart(hass, entry):
    """Reload the portfolio with nothing but what is on disk."""
    await hass.config_entries.async_unload(entry.entry_id)
    hass.bus.async_fire("homeassistant_final_write")
    await settle(hass)
    del hass.data["magpie_notification_queues"]
    await hass.config_entries.async_setup(entry.entry_id)
    await settle(hass)


async def emit(hass, entry, *events):
    for event in events:
        entry.runtime_data.portfolio.events.emit(event)
    await settle(hass)
