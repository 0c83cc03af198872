"""The rules of hassfest that a change could break. It is not published, so only GitHub runs it."""

import json
from pathlib import Path
import re
from string import Formatter

import hass_frontend
from homeassistant import components
from homeassistant.const import Platform
from homeassistant.helpers import config_validation as cv, selector
import yaml

from tests.test_metadata import ICONS, INTEGRATION, MANIFEST, SOURCE, TEXT

UNDECLARED = {
    *Platform,
    "frontend",
    "homeassistant",
    "persistent_notification",
    "websocket_api",
}
SLUG = re.compile(r"[a-z0-9]+([_-][a-z0-9]+)*")
ADDRESS = re.compile(r"(\w+://|www\.)[\w.-]+\.[a-z]{2}", re.IGNORECASE)
STEP_KEYS = {"title", "description", "data", "data_description", "submit", "sections"}
STEP_KEYS |= {"menu_options", "menu_option_descriptions"}
SERVICES = yaml.safe_load((INTEGRATION / "services.yaml").read_text())


def leaves(tree, *path):
    for key, value in tree.items():
        yield from leaves(value, *path, key) if isinstance(value, dict) else [((*path, key), value)]


def steps():
    fixes = (issue["fix_flow"] for issue in TEXT["issues"].values() if "fix_flow" in issue)
    for flow in (TEXT["config"], TEXT["options"], *TEXT["config_subentries"].values(), *fixes):
        yield from flow["step"].items()


def test_each_imported_component_is_declared():
    imported = set(re.findall(r"homeassistant\.components\.(\w+)", SOURCE))
    for names in re.findall(r"from homeassistant\.components import (\([^)]+|.+)", SOURCE):
        imported |= set(re.findall(r"(?:^|[(,])\s*(\w+)", names))
    before, after = set(MANIFEST["dependencies"]), set(MANIFEST["after_dependencies"])
    own_platforms = {path.stem for path in INTEGRATION.iterdir()}

    assert {"http", "frontend"} <= imported
    assert imported <= before | after | own_platforms | UNDECLARED
    assert not before & after
    assert before | after <= {path.name for path in Path(components.__path__[0]).iterdir()}


def test_the_manifest_is_well_formed():
    assert MANIFEST["domain"] == INTEGRATION.name
    assert MANIFEST["documentation"].startswith("https://")
    assert MANIFEST["issue_tracker"] == f"{MANIFEST['documentation']}/issues"
    assert all(owner.startswith("@") for owner in MANIFEST["codeowners"])
    assert " " not in "".join(MANIFEST["requirements"])


def test_no_text_has_markup_an_address_or_a_broken_placeholder():
    for path, text in leaves(TEXT):
        fields = [field for _, field, _, _ in Formatter().parse(text) if field is not None]

        assert cv.string_with_no_html(text) == text.strip(), path
        assert not ADDRESS.search(text), path
        assert not re.search(r"'{\w+}'|\[%key", text), path
        assert all(map(str.isidentifier, fields)), path
        assert not (fields and path[0] == "entity" and len(path) > 4), path


def test_keys_are_slugs():
    named = {key: TEXT[key] for key in ("selector", "entity", "exceptions", "services", "common")}

    assert [path for path, _ in leaves(named) if not all(map(SLUG.fullmatch, path))] == []
    assert [path for path, _ in leaves(ICONS) if not all(map(SLUG.fullmatch, path))] == []


def test_every_field_of_a_form_has_a_label_and_a_description():
    for name, step in steps():
        assert step.keys() <= STEP_KEYS, name
        assert step.get("data", {}).keys() == step.get("data_description", {}).keys(), name
    for flow in TEXT["config_subentries"].values():
        assert flow["entry_type"]
        assert flow["initiate_flow"]["user"]


def test_the_fields_of_actions_have_valid_selectors_and_words():
    for name, action in SERVICES.items():
        assert TEXT["services"][name].keys() >= {"name", "description"}
        for key, field in action["fields"].items():
            (config,) = selector.validate_selector(field["selector"]).values()

            assert field.keys() <= {"selector", "required", "default", "example", "advanced"}
            assert None not in field.values(), (name, key)
            assert TEXT["services"][name]["fields"][key].keys() >= {"name", "description"}
            assert config.get("translation_key") in {None, *TEXT["selector"]}, (name, key)


def test_icons_exist_and_none_repeats_its_default():
    listed = json.loads((hass_frontend.where() / "static/mdi/iconList.json").read_text())
    known = {f"mdi:{icon['name']}" for icon in listed}

    assert {icon for _, icon in leaves(ICONS)} <= known
    for platform in ICONS["entity"].values():
        for key, icons in platform.items():
            assert icons.get("default") not in icons.get("state", {}).values(), key


def test_each_rule_of_the_quality_scale_is_done_or_says_why_not():
    rules = yaml.safe_load((INTEGRATION / "quality_scale.yaml").read_text())["rules"]

    assert len(rules) == 54
    for name, rule in rules.items():
        assert rule == "done" or (
            rule["status"] in {"done", "todo", "exempt"} and rule["comment"]
        ), name
