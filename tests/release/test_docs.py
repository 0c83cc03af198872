"""The manual's links lead somewhere, and its lists are those of the product."""

import re

import probatio
import pytest

from custom_components.magpie.engine.model.outcomes import Cause, Origin, Outcome
from custom_components.magpie.services import ACTIONS
from tests.test_metadata import ROOT, SOURCE, TEXT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def prose(path):
    return re.sub(r"^ *```.*?```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def table_rows(page):
    lines = (ROOT / "docs" / page).read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:2] == "| "]


def names(text):
    return set(re.findall(r"`([^`\n]+)`", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)

    assert broken == []


def test_the_reference_has_every_action_with_its_fields():
    listed = {
        names(row[0]).pop(): (names(row[2]), set(re.findall(r"\*`(\w+)`", row[2])), row[3])
        for row in table_rows("reference.md")
        if row[0].startswith("[`magpie.")
    }

    assert listed == {
        f"magpie.{action.name}": (
            set(map(str, action.fields)),
            {str(field) for field in action.fields if isinstance(field, probatio.Required)},
            "anyone" if action.read_only else "",
        )
        for action in ACTIONS
    }


def test_every_outcome_cause_and_reason_to_halt_is_explained():
    explained = names((ROOT / "docs" / "how-it-trades.md").read_text())
    reasons = re.findall(r'\.engage\("(\w+)"', SOURCE)

    assert {*Outcome, *Origin, *Cause, *reasons} - explained == set()


def test_every_problem_has_a_remedy():
    rows = table_rows("troubleshooting.md")
    listed = {name for row in rows if row[0].startswith("`") for name in names(row[0])}

    assert listed == TEXT["issues"].keys()


def test_every_page_of_options_is_listed():
    listed = {row[0] for row in table_rows("configuration.md")}

    assert set(TEXT["options"]["step"]["init"]["menu_options"].values()) <= listed
