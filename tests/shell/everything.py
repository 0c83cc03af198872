"""Calls every action and websocket command that is registered, so that none is overlooked."""

from custom_components.magpie.services import ACTIONS

# For the fields that are required. A request that lacks one fails its test.
_SAMPLES = {
    "amount": 1,
    "pair": "BTC",
    "name": "x",
    "hypothesis": "x",
    "row_id": 1,
    "file_id": "x",
    "trade_id": 1,
    "file": "exports/a.csv",
    "experiment": "1",
    "trader": "brain",
    "models": [{"provider": "openai", "model": "x"}],
    "run_id": "20270105-070000-abcdef",
}


def actions(hass):
    """Return each action's name, with the least that it takes."""
    fields = {each.name: each.fields for each in ACTIONS}
    registered = hass.services.async_services_for_domain("magpie")
    return {name: _required(fields[name]) for name in registered}


async def command_replies(hass, client, **shared):
    """Send each command, and return its reply by name."""
    replies = {}
    for kind, (_, schema) in hass.data["websocket_api"].items():
        if kind.startswith("magpie/"):
            fields = schema.schema if schema else {}
            given = {key: value for key, value in shared.items() if key in fields}
            await client.send_json_auto_id({"type": kind, **_required(fields), **given})
            while (reply := await client.receive_json())["type"] == "event":
                pass
            assert reply.get("error", {}).get("code") != "invalid_format", (kind, reply)
            replies[kind.removeprefix("magpie/")] = reply
    return replies


def _required(fields):
    required = (str(key) for key in fields if type(key).__name__ == "Required")
    return {name: _SAMPLES[name] for name in required if name in _SAMPLES}
