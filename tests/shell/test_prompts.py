"""The owner's part of a prompt: instructions in the forms, the preview, and lessons."""

from homeassistant.exceptions import ServiceValidationError
import pytest

from .forms import add_arm, change_brain, change_subentry, suggested, traders
from .support import action, add_portfolio

SAME_MODEL = {"model": "fast", "deep_model": "deep"}
PROVIDER = {"provider": "openai_compatible"}


async def system_of(hass, trader="brain"):
    return (await action(hass, "preview_prompt", trader=trader))["prompts"][0]["system"]


async def test_two_prompts_race_with_no_file(hass, stand_ins):
    entry, models = await add_portfolio(hass, stand_ins), stand_ins.models
    brain = {"base_url": f"{stand_ins.url}/v1", **SAME_MODEL}

    await change_brain(hass, entry, PROVIDER, brain | {"instructions": " Buy dips. "})
    await add_arm(hass, entry, {"name": "Bold"}, SAME_MODEL | {"instructions": "Buy breakouts."})
    await add_arm(hass, entry, {"name": "Rival"}, {"model": "other"})

    assert (await traders(hass))["Bold"]["status"] == "active"
    assert [
        (await system_of(hass, name)).splitlines()[-1] for name in ("brain", "Bold", "Rival")
    ] == ["Buy dips.", "Buy breakouts.", "Buy dips."]
    assert any(asked.system.endswith("Buy breakouts.") for asked in models.asked)
    assert suggested(await change_brain(hass, entry, PROVIDER))["instructions"] == "Buy dips."
    step = await change_subentry(hass, entry, "Bold", {"name": "Bold"})
    assert suggested(step)["instructions"] == "Buy breakouts."
    step = await add_arm(hass, entry, {"name": "Long"}, SAME_MODEL | {"instructions": "x" * 4001})
    assert step["errors"] == {"instructions": "long_instructions"}
    for flow in hass.config_entries.flow.async_progress():
        hass.config_entries.flow.async_abort(flow["flow_id"])

    await change_brain(hass, entry, PROVIDER, brain)

    assert "OWNER" not in await system_of(hass)
    assert len((await action(hass, "get_scorecard"))["earlier_records"]) == 2


@pytest.mark.parametrize("strategy", ["magpie", "council"])
async def test_a_preview_is_the_exact_text_and_free(hass, stand_ins, freezer, strategy):
    models = stand_ins.models
    await add_portfolio(hass, stand_ins, strategy=strategy)
    models.asked.clear()

    preview = await action(hass, "preview_prompt")

    assert (models.asked, preview["not_asked"]) == ([], None)
    await action(hass, "cycle", force=True, sleeve=preview["sleeve"])
    shown = [(each["model"], each["system"], each["user"]) for each in preview["prompts"]]
    assert sorted(shown) == sorted((a.model, a.system, a.user) for a in models.asked) != []


async def test_a_preview_says_when_nothing_would_be_asked(hass, stand_ins):
    await add_portfolio(hass, stand_ins)

    vault = await action(hass, "preview_prompt", sleeve="vault")

    assert (vault["not_asked"]["cause"], vault["prompts"][0]["model"]) == ("empty_sleeve", "deep")
    for data, key in (({"trader": "ema"}, "no_prompt"), ({"sleeve": "no"}, "unknown_sleeve")):
        with pytest.raises(ServiceValidationError) as refusal:
            await action(hass, "preview_prompt", **data)
        assert refusal.value.translation_key == key


async def test_the_owner_replaces_and_clears_lessons(hass, stand_ins):
    await add_portfolio(hass, stand_ins)

    async def prompt():
        return (await action(hass, "preview_prompt"))["prompts"][0]["user"]

    await action(hass, "set_lessons", lessons="Fees eat small moves.")
    assert "YOUR LESSONS\nFees eat small moves." in await prompt()
    await action(hass, "set_lessons")

    card = await action(hass, "get_scorecard")
    assert "LESSONS" not in await prompt()
    assert card["lessons"] is None
    assert [(each["model"], each["text"]) for each in card["versions"]] == [
        ("Owner", ""),
        ("Owner", "Fees eat small moves."),
    ]
    assert "lessons were cleared" in (await action(hass, "digest", send=False))["text"]
    with pytest.raises(ServiceValidationError):
        await action(hass, "set_lessons", trader="ema", lessons="Rules cannot read.")
