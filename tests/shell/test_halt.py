"""The halt is never lost, and never lifted by accident."""

import asyncio
from pathlib import Path
import shutil

from homeassistant.config_entries import ConfigEntryDisabler, ConfigEntryState
from homeassistant.core import Context
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import intent
from homeassistant.helpers.chat_session import async_get_chat_session
from homeassistant.setup import async_setup_component
import pytest

from custom_components.magpie.storage import database_path

from .support import add_portfolio, by_owner, reload, repairs, settle, state, turn

HALT, PAUSE = "switch.magpie_halt", "switch.magpie_pause_buying"


async def call(hass, name, **data):
    await hass.services.async_call(*name.split("."), data, True, by_owner(hass))
    await settle(hass)


def reason(hass):
    return hass.states.get(HALT).attributes["reason"]


@pytest.mark.parametrize("to", ["another folder", "another machine", "another installation"])
async def test_books_that_wake_elsewhere_start_halted(hass, tmp_path_factory, to):
    entry = await add_portfolio(hass)
    await reload(hass, entry)
    assert state(hass, HALT) == "off"
    await hass.config_entries.async_unload(entry.entry_id)
    home, other = Path(hass.config.config_dir), tmp_path_factory.mktemp("other")
    if to == "another folder":
        shutil.copytree(home / "magpie", other / "magpie")
        hass.config.config_dir = str(other)
    elif to == "another machine":
        shutil.copytree((home / "magpie").rename(other / "magpie"), home / "magpie")
    else:
        hass.data["core.uuid"] = "another"

    await reload(hass, entry)

    assert (state(hass, HALT), reason(hass), list(repairs(hass))) == ("on", "copied", ["copied"])
    await call(hass, "switch.turn_off", entity_id=HALT)
    await reload(hass, entry)
    assert (state(hass, HALT), repairs(hass)) == ("off", {})


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("switch.turn_off", {"entity_id": "all"}),
        ("switch.toggle", {"entity_id": "ALL"}),
        ("switch.turn_off", {"area_id": "study"}),
        ("homeassistant.turn_off", {"area_id": "study"}),
        ("homeassistant.toggle", {"area_id": ["study"]}),
        ("switch.turn_off", {"entity_id": "group.all_of_it"}),
        ("switch.turn_off", {"entity_id": "switch.plugs"}),
        ("scene.turn_on", {"entity_id": "scene.night"}),
        ("scene.apply", {"entities": {HALT: "off"}}),
        ("switch.turn_off", {"entity_id": ["switch.kettle", HALT]}),
        ("switch.turn_off", {"entity_id": f"{HALT}, switch.kettle"}),
        ("homeassistant.turn_off", {"entity_id": [HALT, "light.hall"]}),
        ("switch.turn_off", {"entity_id": HALT, "area_id": "study"}),
    ],
)
async def test_only_a_call_that_names_the_switch_alone_resumes(
    hass, area_registry, device_registry, entity_registry, name, target
):
    for component, config in {
        "homeassistant": {},
        "group": {"all_of_it": [HALT]},
        "switch": [{"platform": "group", "name": "plugs", "entities": [HALT]}],
        "scene": [{"name": "night", "entities": {HALT: "off"}}],
    }.items():
        assert await async_setup_component(hass, component, {component: config})
    await add_portfolio(hass)
    device = entity_registry.async_get(HALT).device_id
    device_registry.async_update_device(device, area_id=area_registry.async_create("Study").id)
    await call(hass, "switch.turn_on", device_id=device)

    await call(hass, name, **target)

    assert state(hass, HALT) == "on"
    await call(hass, "homeassistant.turn_off", entity_id=HALT)
    assert state(hass, HALT) == "off"


def turn_off(entity_id):
    return {"action": "switch.turn_off", "target": {"entity_id": entity_id}}


@pytest.mark.parametrize("switch", [HALT, PAUSE])
async def test_a_script_resumes_only_by_a_step_that_names_the_switch(
    hass, entity_registry, hass_ws_client, switch
):
    await add_portfolio(hass)
    known, named = entity_registry.async_get(switch), turn_off(switch)
    on = "{{ states.switch | selectattr('state', 'eq', 'on') | map(attribute='entity_id') | list }}"
    loop = {"repeat": {"for_each": on, "sequence": turn_off("{{ repeat.item }}")}}
    device = {"domain": "switch", "type": "turn_off", "device_id": known.device_id}
    cases = [
        (turn_off(on), "on"),
        (loop, "on"),
        ({"action": "switch.turn_off", "data": {"entity_id": on}}, "on"),
        ({"action": "switch.turn_off", "target": f"{{{{ {{'entity_id': {on[2:-2]} }} }}}}"}, "on"),
        (turn_off([switch, "switch.kettle"]), "on"),
        ({"action": "switch.turn_off", "target": {"device_id": known.device_id}}, "on"),
        ({"if": "{{ false }}", "then": named, "else": loop}, "on"),
        ({"parallel": [loop, {"if": "{{ false }}", "then": named}]}, "on"),
        ({"action": "script.case_1"}, "on"),
        (named, "off"),
        (turn_off(known.id), "off"),
        ({"action": "homeassistant.toggle", "entity_id": switch}, "off"),
        ({"action": "switch.turn_off", "data": {"entity_id": switch}}, "off"),
        ({**device, "entity_id": known.id}, "off"),
        ({"if": "{{ true }}", "then": [turn_off("all"), named], "else": loop}, "off"),
        ({"choose": {"conditions": "{{ true }}", "sequence": {"parallel": [named]}}}, "off"),
        (
            {"choose": [], "default": {"repeat": {"count": 1, "sequence": {"sequence": named}}}},
            "off",
        ),
        ({"action": "script.case_9"}, "off"),
    ]
    steps = {f"case_{number}": [step] for number, (step, _) in enumerate(cases)}
    for component, config in {
        "homeassistant": {},
        "script": {name: {"sequence": step} for name, step in steps.items()},
        "automation": [
            {"triggers": {"trigger": "event", "event_type": name}, "actions": step}
            for name, step in steps.items()
        ],
    }.items():
        assert await async_setup_component(hass, component, {component: config})
    socket = await hass_ws_client(hass)

    for name, (step, expected) in zip(steps, cases, strict=True):
        for message in (
            {"type": "fire_event", "event_type": name},
            {"type": "call_service", "domain": "script", "service": name},
            {"type": "execute_script", "sequence": step},
        ):
            await turn(hass, switch, "on")
            await socket.send_json_auto_id(message)
            assert (await socket.receive_json())["success"]
            await settle(hass)
            assert state(hass, switch) == expected, (step, message["type"])


@pytest.mark.parametrize("switch", [HALT, PAUSE])
async def test_no_assistant_or_bridge_resumes(hass, hass_client, switch):
    for component in ("homeassistant", "intent", "api"):
        assert await async_setup_component(hass, component, {})
    await add_portfolio(hass)
    await turn(hass, switch, "on")
    cloud = await hass.auth.async_create_system_user("Cloud", group_ids=["system-admin"])
    target, client = {"entity_id": switch}, await hass_client()
    name = hass.states.get(switch).name
    spoken = {"name": {"value": name}}

    async def say(action):
        with async_get_chat_session(hass):
            await intent.async_handle(hass, "test", "HassTurnOff", spoken, context=action.context)

    # HomeKit and a voice satellite have no user, and Alexa and Google have the cloud's.
    for context in (Context(), Context(user_id=cloud.id)):
        with pytest.raises(HomeAssistantError, match="stays on"):
            await hass.services.async_call("switch", "turn_off", target, True, context)
    with async_get_chat_session(hass), pytest.raises(intent.IntentHandleError):
        await intent.async_handle(hass, "test", "HassTurnOff", spoken, context=by_owner(hass))
    # Assist must not answer "Turned off" when an action, and not a satellite, began the talk.
    hass.services.async_register("test", "say", say)
    with pytest.raises(intent.IntentHandleError):
        await call(hass, "test.say")
    await client.post("/api/intent/handle", json={"name": "HassTurnOff", "data": {"name": name}})
    await settle(hass)

    assert state(hass, switch) == "on"
    await client.post("/api/services/switch/turn_off", json=target)
    assert state(hass, switch) == "off"


async def fill_the_disk(entry):
    await entry.runtime_data.database.read(lambda db: db.execute("PRAGMA query_only = 1").close())


async def restart(hass, entry):
    """Start again with nothing but the files."""
    await hass.config_entries.async_set_disabled_by(entry.entry_id, ConfigEntryDisabler.USER)
    await settle(hass)
    hass.data.pop("magpie_controls", None)
    await hass.config_entries.async_set_disabled_by(entry.entry_id, None)
    await settle(hass)


async def test_a_halt_on_a_full_disk_outlasts_a_restart(hass):
    entry = await add_portfolio(hass)
    await fill_the_disk(entry)

    await call(hass, "switch.turn_on", entity_id=HALT)
    await restart(hass, entry)

    assert (state(hass, HALT), reason(hass)) == ("on", "user")
    await call(hass, "switch.turn_off", entity_id=HALT)
    await restart(hass, entry)
    assert state(hass, HALT) == "off"


async def test_a_halt_that_nothing_can_store_says_so_and_holds(hass, monkeypatch):
    def read_only(*args, **kwargs):
        raise OSError("Read-only file system")

    entry = await add_portfolio(hass)
    await fill_the_disk(entry)
    monkeypatch.setattr(Path, "touch", read_only)

    with pytest.raises(HomeAssistantError, match="restart"):
        await call(hass, "switch.turn_on", entity_id=HALT)

    await reload(hass, entry)
    assert state(hass, HALT) == "on"


@pytest.mark.parametrize(
    "moment",
    [
        ConfigEntryState.UNLOAD_IN_PROGRESS,
        ConfigEntryState.NOT_LOADED,
        ConfigEntryState.SETUP_IN_PROGRESS,
    ],
)
async def test_a_halt_during_a_reload_holds(hass, moment):
    entry = await add_portfolio(hass)
    halting = []

    def halt():
        if entry.state is moment and not halting:
            halt = hass.services.async_call("switch", "turn_on", {"entity_id": HALT}, True)
            halting.append(hass.async_create_task(halt))

    entry.async_on_state_change(halt)
    await reload(hass, entry)
    await asyncio.gather(*halting)

    assert (state(hass, HALT), state(hass, "sensor.magpie_status")) == ("on", "halted")
    await restart(hass, entry)
    assert state(hass, HALT) == "on"


async def test_a_portfolio_that_cannot_start_can_be_halted_but_not_resumed(hass):
    entry = await add_portfolio(hass)
    await hass.config_entries.async_unload(entry.entry_id)
    path = database_path(hass, entry.entry_id)
    books = path.read_bytes()
    path.write_bytes(b"rubbish" * 999)
    await restart(hass, entry)
    assert entry.state is ConfigEntryState.SETUP_ERROR

    await call(hass, "switch.turn_on", entity_id=HALT)

    assert state(hass, HALT) == "on"
    with pytest.raises(HomeAssistantError, match="not running"):
        await call(hass, "switch.turn_off", entity_id=HALT)
    path.write_bytes(books)
    await restart(hass, entry)
    assert state(hass, "sensor.magpie_status") == "halted"
    await hass.config_entries.async_remove(entry.entry_id)
    await settle(hass)
    assert hass.states.get(HALT) is None
