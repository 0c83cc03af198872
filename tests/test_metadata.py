"""The manifest, translations, icons and action descriptions agree with the code."""

import json
from pathlib import Path
import re
import tomllib

import pytest
import yaml

from custom_components.magpie.config_flow import MagpieConfigFlow
from custom_components.magpie.engine.adapters.catalog import VENUES
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.factory import KEY_OPTIONS
from custom_components.magpie.services import ACTIONS

ROOT = Path(__file__).parents[1]
INTEGRATION = ROOT / "custom_components" / "magpie"
MANIFEST = json.loads((INTEGRATION / "manifest.json").read_text())
TEXT = json.loads((INTEGRATION / "translations" / "en.json").read_text())
ICONS = json.loads((INTEGRATION / "icons.json").read_text())
SOURCE = "\n".join(path.read_text() for path in INTEGRATION.rglob("*.py"))


def test_the_manifest_is_sorted_as_hassfest_wants():
    assert list(MANIFEST) == ["domain", "name", *sorted(MANIFEST.keys() - {"domain", "name"})]


def test_the_manifest_and_the_package_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    assert MANIFEST["requirements"] == project["dependencies"]
    assert MANIFEST["version"] == project["version"]


def test_every_action_and_field_is_described():
    described = yaml.safe_load((INTEGRATION / "services.yaml").read_text())
    real = {action.name: {"config_entry_id", *map(str, action.fields)} for action in ACTIONS}

    assert {name: set(action["fields"]) for name, action in described.items()} == real
    assert {name: set(action["fields"]) for name, action in TEXT["services"].items()} == real
    assert ICONS["services"].keys() == real.keys()


@pytest.mark.parametrize(
    ("call", "section"), [("RefusalError", "exceptions"), ("Problem", "issues")]
)
def test_every_refusal_and_problem_has_words(call, section):
    used = set(re.findall(rf'\b{call}\(\s*"(\w+)"', SOURCE))

    assert used
    assert used <= TEXT[section].keys()


def test_icons_belong_to_translated_entities():
    for platform, icons in ICONS["entity"].items():
        assert icons.keys() <= TEXT["entity"][platform].keys()


def test_an_issue_has_a_description_or_a_fix_but_not_both():
    for kind, issue in TEXT["issues"].items():
        assert ("description" in issue) != ("fix_flow" in issue), kind


@pytest.mark.parametrize("venue", VENUES)
def test_every_venue_has_a_step_and_words(venue):
    steps = TEXT["config"]["step"]

    assert hasattr(MagpieConfigFlow, f"async_step_{venue}")
    assert venue in steps["user"]["menu_options"]
    assert venue in steps


def test_every_provider_and_feed_key_has_words():
    assert PROVIDERS.keys() <= TEXT["selector"]["provider"]["options"].keys()
    assert set(KEY_OPTIONS.values()) <= TEXT["options"]["step"]["feed_keys"]["data"].keys()
