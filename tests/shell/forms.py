"""Drives the subentry flows, and reads forms as a user sees them."""

from .support import action, answer_flow, settle


async def add_subentry(hass, entry, kind, *answers):
    manager = hass.config_entries.subentries
    step = await manager.async_init((entry.entry_id, kind), context={"source": "user"})
    step = await answer_flow(manager, step, *answers)
    await settle(hass)
    return step


async def change_subentry(hass, entry, title, *answers):
    manager, changed = hass.config_entries.subentries, subentry(entry, title)
    context = {"source": "reconfigure", "subentry_id": changed.subentry_id}
    step = await manager.async_init((entry.entry_id, changed.subentry_type), context=context)
    step = await answer_flow(manager, step, *answers)
    await settle(hass)
    return step


async def remove_subentry(hass, entry, title):
    hass.config_entries.async_remove_subentry(entry, subentry(entry, title).subentry_id)
    await settle(hass)


async def change_brain(hass, entry, *answers):
    context = {"source": "reconfigure", "entry_id": entry.entry_id}
    step = await hass.config_entries.flow.async_init("magpie", context=context)
    step = await answer_flow(hass.config_entries.flow, step, *answers)
    await settle(hass)
    return step


async def add_provider(hass, entry, provider, key="another-key-0123"):
    step = await add_subentry(hass, entry, "provider", {"provider": provider}, {"api_key": key})
    assert step["type"] == "create_entry", step


async def add_arm(hass, entry, *answers):
    return await add_subentry(hass, entry, "arm", {"next_step_id": "arm"}, *answers)


async def paste_arms(hass, entry, text):
    return await add_subentry(hass, entry, "arm", {"next_step_id": "paste"}, {"arms": text})


def subentry(entry, title):
    return next(found for found in entry.subentries.values() if found.title == title)


def offered(step, field):
    return step["data_schema"].schema[field].config["options"]


def suggested(step):
    marked = (marker for marker in step["data_schema"].schema if marker.description)
    return {str(marker): marker.description["suggested_value"] for marker in marked}


async def traders(hass):
    return {trader["name"]: trader for trader in (await action(hass, "get_state"))["traders"]}
