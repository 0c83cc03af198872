"""The cards are served, their dashboard can be found, and they have words for everything."""

import json
from pathlib import Path

from homeassistant.components.frontend import DATA_EXTRA_MODULE_URL
from homeassistant.setup import async_setup_component
import pytest

from custom_components.magpie.dashboard import BUNDLE, async_dashboard_path
from custom_components.magpie.engine.model.outcomes import Cause, Origin, Outcome
from custom_components.magpie.sensor import STATUSES

from .support import add_portfolio, settle


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("origins", Origin),
        ("outcomes", Outcome),
        ("statuses", [*STATUSES, "retired"]),
    ],
)
def test_the_cards_have_words_of_their_own_for_each_value(table, values):
    words = json.loads((BUNDLE.parents[1] / "src" / "words.json").read_text())[table]

    assert set(words) == set(values), "change frontend/src/words.json, then run scripts/cards"
    assert len(set(words.values())) == len(words)


def test_each_cause_has_words_of_its_own_in_the_translations_and_the_bundle():
    texts = json.loads((BUNDLE.parents[2] / "translations" / "en.json").read_text())
    words, bundle = texts["selector"]["cause"]["options"], BUNDLE.read_text()

    assert set(words) == set(Cause), "change selector.cause in translations/en.json"
    assert len(set(words.values())) == len(words)
    assert [text for text in words.values() if text not in bundle] == [], "run scripts/cards"


async def test_the_bundle_is_served_and_its_dashboard_is_found(
    hass, hass_client_no_auth, hass_ws_client
):
    entry = await add_portfolio(hass)
    assert await async_dashboard_path(hass, entry.entry_id) is None
    assert await async_setup_component(hass, "frontend", {})
    await settle(hass)
    [url] = hass.data[DATA_EXTRA_MODULE_URL].urls
    assert await (await (await hass_client_no_auth()).get(url)).read() == BUNDLE.read_bytes()
    socket = await hass_ws_client(hass)

    async def add(url_path, config):
        create = {"type": "lovelace/dashboards/create", "title": "Mine"}
        for message in (create, {"type": "lovelace/config/save", "config": config}):
            await socket.send_json_auto_id({**message, "url_path": url_path})
            assert (await socket.receive_json())["success"]
        return await async_dashboard_path(hass, entry.entry_id)

    assert await add("the-garden", {"views": []}) is None
    overview = {"type": "custom:magpie-overview-card"}
    views = [{"cards": [overview | {"config_entry_id": "another"}]}, {"cards": [overview]}]
    assert await add("my-own", {"views": views}) == "/my-own/1"
    found = await add("my-coins", {"strategy": {"type": "custom:magpie"}})
    assert found == f"/my-coins/{entry.entry_id.lower()}"


async def test_a_copy_of_the_cards_is_a_resource_while_there_is_a_portfolio(hass):
    assert await async_setup_component(hass, "frontend", {})
    listed, copy = hass.data["lovelace"].resources, Path(hass.config.path("www/magpie/magpie.js"))
    for url in ("/local/mine.js", "/local/magpie/magpie.js?v=old"):
        await listed.async_create_item({"res_type": "module", "url": url})

    entry = await add_portfolio(hass)
    [url] = hass.data[DATA_EXTRA_MODULE_URL].urls
    assert [item["url"] for item in listed.async_items()] == ["/local/mine.js", url]
    assert await hass.async_add_executor_job(copy.read_bytes) == BUNDLE.read_bytes()

    await hass.config_entries.async_remove(entry.entry_id)
    await settle(hass)
    assert [item["url"] for item in listed.async_items()] == ["/local/mine.js"]
    assert not copy.parent.exists()
