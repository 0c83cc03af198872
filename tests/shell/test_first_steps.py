"""What someone new meets: labels, defaults, and the first things that Magpie says."""

from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.helpers import async_texts
from tests.standins.models import answer

from .forms import (
    add_arm,
    add_provider,
    add_subentry,
    change_subentry,
    offered,
    paste_arms,
    subentry,
    traders,
)
from .support import action, add_portfolio, answer_flow, run_config_flow, settle, write_strategy


async def options_page(hass, entry, page):
    step = await hass.config_entries.options.async_init(entry.entry_id)
    return await answer_flow(hass.config_entries.options, step, {"next_step_id": page})


async def test_the_form_for_a_key_names_the_provider_as_the_picker_did(hass, stand_ins):
    step = await run_config_flow(hass, "simulator", {"provider": "gemini"})
    assert step["description_placeholders"]["provider"] == "Google Gemini"

    entry = await add_portfolio(hass)
    step = await add_subentry(hass, entry, "provider", {"provider": "grok"})
    assert step["description_placeholders"]["provider"] == "xAI Grok"


async def test_the_form_for_a_key_links_to_where_keys_are_made(hass):
    for name, provider in PROVIDERS.items():
        step = await run_config_flow(hass, "simulator", {"provider": name})
        said = step["description_placeholders"]["key_page"]
        assert f"]({provider.key_page})" in said if provider.base_url else not said
        assert provider.key_page.startswith("https://") == bool(provider.base_url)


async def test_clicking_through_adds_another_provider_and_an_arm_on_it(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins)
    await add_provider(hass, entry, "gemini")
    await add_subentry(hass, entry, "provider", {}, {"api_key": "another-key-0123"})
    await add_arm(hass, entry, {"name": "Rival"}, {})

    assert subentry(entry, "Rival").data["provider"] == "openai"


async def test_clicking_through_on_the_brains_provider_adds_an_arm_that_races(hass, stand_ins):
    await run_config_flow(hass, "simulator", {"provider": "gemini"}, {"api_key": "a-key-0123"})
    await settle(hass)
    (entry,) = hass.config_entries.async_entries("magpie")

    step = await add_arm(hass, entry, {"name": "Rival"}, {})

    rival = (await traders(hass))["Rival"]
    assert (rival["model"], rival["status"]) == (PROVIDERS["gemini"].deep, "active")
    assert step["description"] == "with_model"


async def test_an_arm_that_repeats_the_brain_is_told_so_and_not_priced(hass, entry):
    async def status():
        return (await traders(hass))["Twin"]["status"]

    twin, same = {"name": "Twin"}, {"model": "fast"}
    step = await add_arm(hass, entry, twin, same)
    assert (step["description"], await status()) == ("stands_aside", "standing_aside")

    step = await change_subentry(hass, entry, "Twin", twin, same | {"instructions": "Be bold."})
    assert (step["reason"], await status()) == ("model_changed", "active")

    step = await change_subentry(hass, entry, "Twin", twin, same)
    assert (step["reason"], await status()) == ("stands_aside", "standing_aside")

    step = await paste_arms(hass, entry, "triplet:llm:openai_compatible@fast")
    assert step["description_placeholders"]["calls"] == "0"


async def test_options_name_their_targets_and_offer_to_forget_no_key_that_is_not_there(hass):
    entry = await add_portfolio(hass)
    hass.states.async_set("notify.screen_2", "unknown", {"friendly_name": "Hall"})

    targets = offered(await options_page(hass, entry, "notifications"), "notify_targets")
    assert {"value": "notify.screen_2", "label": "Hall (notify.screen_2)"} in targets
    keys = await options_page(hass, entry, "feed_keys")
    assert "forget" not in keys["data_schema"].schema
    assert keys["description_placeholders"]["stored"] == "none"


async def test_an_empty_vault_is_not_the_last_decision(hass, stand_ins):
    stand_ins.models.reply = answer()
    await add_portfolio(hass, stand_ins)

    last = (await action(hass, "get_state"))["last_decision"]
    assert (last["outcome"], last["cause"]) == ("held", None)
    assert hass.states.get("sensor.magpie_vault_decision").state == "blocked"
    digest = await action(hass, "digest", send=False)
    assert "the sleeve had nothing to trade with" in digest["text"]


async def test_an_action_asks_which_of_two_portfolios(hass):
    await add_portfolio(hass)
    second = await add_portfolio(hass, name="Magpie simulated")

    with pytest.raises(ServiceValidationError, match="portfolio: Magpie, Magpie simulated"):
        await action(hass, "digest", send=False)
    digest = await action(hass, "digest", send=False, config_entry_id=second.entry_id)
    assert digest["title"] == "Magpie (simulated): Digest"


async def test_a_report_writes_times_as_the_strategy_file_does(hass):
    sleeve = "sleeves: [{name: all, every: 12h, at: '06:30', horizon: 3d}]"
    await add_portfolio(hass, strategy=write_strategy(hass, sleeve))
    await action(hass, "start_experiment", name="Slow", hypothesis="It trades less.")

    report = (await action(hass, "report"))["markdown"]
    assert all(cells in report for cells in ("every | 12h |", "at | 06:30 |", "horizon | 3d |"))


async def test_problems_have_no_markdown_since_cards_and_phones_show_them_as_text(hass):
    texts = await async_texts(hass, "issues")
    plain = ("title", "description", "fix_flow.step.confirm.description")
    shown = {key: text for key, text in texts.items() if key.partition(".")[2] in plain}

    assert shown
    assert [key for key, text in shown.items() if "**" in text or "`" in text] == []
