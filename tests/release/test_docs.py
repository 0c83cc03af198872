"""The manual's links lead somewhere, its lists are those of the product, and its examples load."""

import re

import probatio
import pytest
import yaml

from custom_components.magpie.engine.adapters.llm import pricing
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.engine.adapters.sqlite import diary
from custom_components.magpie.engine.data import candles, expressions, ranking
from custom_components.magpie.engine.data.feeds import catalog as feeds
from custom_components.magpie.engine.lab import feed_files
from custom_components.magpie.engine.lab.audition import panel
from custom_components.magpie.engine.lab.backtest import grid, history, job, sources
from custom_components.magpie.engine.lab.candle_files import reader
from custom_components.magpie.engine.lab.probes.scenarios import SCENARIOS
from custom_components.magpie.engine.model.outcomes import Cause, Origin, Outcome
from custom_components.magpie.engine.risk import schema as risk
from custom_components.magpie.engine.strategies import briefing, files, lessons, rules, schema
from custom_components.magpie.engine.strategies.catalog import DECIDERS
from custom_components.magpie.engine.strategies.council import charter
from custom_components.magpie.flows import arm, fields, options, provider
from custom_components.magpie.lab import auditions, candle_files
from custom_components.magpie.notifications.news import news_types
from custom_components.magpie.risk_options import GUARDED
from custom_components.magpie.services import ACTIONS, lab, reading, trading
from tests.test_metadata import INTEGRATION, ROOT, SOURCE, TEXT

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]
EXAMPLES = [
    example
    for page in PAGES
    for example in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
]


def prose(path):
    return re.sub(r"^ *```.*?```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def table_rows(page, heading):
    """Return the rows under a heading, up to the next one, without the tables' heads."""
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)(?=^#|\Z)", prose(DOCS / page))[1]
    rows = re.findall(r"(?m)^\| (.*)\|\n(?!\|-)", section)
    return [[cell.strip() for cell in row.split("|")] for row in rows]


def names(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def bold(text):
    return set(re.findall(r"\*\*`?(.+?)`?\*\*", text))


def first_column(page, heading):
    """Return its names, sorted. One that stands twice is there twice."""
    return sorted(name for row in table_rows(page, heading) for name in names(row[0]))


def keys(mapping):
    return sorted(map(str, mapping))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)

    assert broken == []


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]

    assert sorted(re.findall(r"\(docs/(.+?)\)", table)) == keys(p.name for p in DOCS.glob("*.md"))


def test_the_reference_has_every_action_with_its_fields():
    rows = table_rows("reference.md", "Actions")

    assert {row[0]: (names(row[1]), bold(row[1])) for row in rows} == {
        f"`magpie.{action.name}`": (
            set(map(str, action.fields)),
            {str(field) for field in action.fields if isinstance(field, probatio.Required)},
        )
        for action in ACTIONS
    }


def test_the_actions_that_anyone_may_run_start_with_get():
    assert [a.name for a in ACTIONS if a.read_only != a.name.startswith("get_")] == []


def test_no_page_names_an_action_that_is_not_there():
    named = set(re.findall(r"[` ]magpie\.(\w+)[`\n]", "".join(map(prose, PAGES))))

    assert named - {"zip"} == {action.name for action in ACTIONS}


def test_the_reference_has_every_option_on_its_page():
    steps = TEXT["options"]["step"]
    listed = {row[0]: bold(row[1]) for row in table_rows("reference.md", "Options")}
    listed["Stops and limits"] |= bold(
        " ".join(row[1] for row in table_rows("reference.md", "Risk"))
    )

    assert listed == {
        title: set(steps[step]["data"].values())
        for step, title in steps["init"]["menu_options"].items()
    }


def test_the_reference_has_the_guarded_values():
    labels = TEXT["options"]["step"]["rules"]["data"]
    column = " ".join(row[1] for row in table_rows("reference.md", "Risk"))

    assert dict(re.findall(r"\*\*([\w ]+)\*\* \((\w+?)h?\)", column)) == {
        labels[name]: "on" if value is True else str(value) for name, value in GUARDED.items()
    }


def test_the_reference_has_every_strategy_key():
    described = {row[0]: names(row[1]) for row in table_rows("reference.md", "Strategy keys")}

    assert first_column("reference.md", "Strategy keys") == keys(schema.FILE_SCHEMA.schema)
    assert first_column("reference.md", "Sleeves") == keys(schema.SLEEVE_SCHEMA.validators[0])
    assert first_column("reference.md", "Risk") == keys(risk.RISK_KEYS)
    assert keys(described["`agents`"]) == keys(charter.AGENT_KEYS)
    assert keys(described["`scoring`"]) == keys(charter.COUNCIL_KEYS.schema["scoring"])


def test_the_reference_has_every_decider_with_its_keys():
    listed = {row[0].strip("`"): names(row[1]) for row in table_rows("reference.md", "Deciders")}
    listed["blend"] ^= {"momentum", *listed["momentum"]}

    assert listed == {name: set(map(str, kind.options)) for name, kind in DECIDERS.items()}


def test_the_reference_has_every_card():
    source = (INTEGRATION / "frontend" / "src" / "register.ts").read_text()

    assert first_column("reference.md", "Cards") == keys(re.findall(r'"\./cards/(\w+)"', source))


def test_the_reference_has_the_limits_of_the_code():
    listed = {
        what: [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", most)]
        for what, most in table_rows("reference.md", "Limits")
    }

    assert listed == {
        "Stake, top-up or release": [trading.MAX_AMOUNT],
        "Coins": [fields.MAX_PAIRS, ranking.MAX_TOP, ranking.MAX_FLOOR],
        "Models": [arm.MAX_ARMS, provider.MAX_PROVIDERS, options.MAX_FALLBACKS, pricing.MAX_PRICES],
        "Monthly budget": [options.MAX_BUDGET_USD],
        "Notify targets": [options.MAX_TARGETS],
        "Strategy file": [files.MAX_BYTES, files.MAX_VALUES],
        "Strategy": [schema.MAX_SLEEVES, schema.MAX_PAIRS, feeds.MAX_FEEDS],
        "Prompt": [briefing.MAX_INSTRUCTIONS, briefing.MAX_TIMEFRAMES, briefing.MAX_CANDLES],
        "Lessons": [lessons.MAX_CHARACTERS],
        "Rule": [expressions.MAX_LENGTH, rules.MAX_PARAMS, candles.DEPTH],
        "Council": [charter.MAX_AGENTS, charter.MAX_PAIRS, files.MAX_PROMPT_BYTES],
        "Page of rows or trades": [diary.MAX_PAGE, reading.MAX_PAGE_WITH_PROMPTS],
        "Candle file": [reader.MAX_ROWS, reader.MAX_BYTES],
        "Upload": [candle_files.MAX_UPLOAD_BYTES // 2**20],
        "Feed file": [feed_files.MAX_ROWS, feed_files.MAX_BYTES],
        "Audition": [auditions.MAX_MODELS, panel.MOST_QUESTIONS],
        "Backtest": [job.MAX_PAIRS, sources.MAX_CANDLES, history.MAX_FETCHED],
        "Sweep": [grid.MAX_VARIANTS, grid.MAX_NAMES, grid.MAX_FOLDS],
        "Experiment": [lab.MAX_NAME, lab.MAX_TEXT, lab.MAX_ITEMS],
    }


def test_every_provider_is_listed_with_its_models():
    rows = table_rows("models.md", "Models")
    listed = {name: [cell.strip("`") for cell in row[1:]] for row in rows for name in names(row[0])}

    assert listed == {
        name: [each.fast or "yours", each.deep or "yours"] for name, each in PROVIDERS.items()
    }


@pytest.mark.parametrize(
    ("page", "heading", "product"),
    [
        ("automations.md", "The activity event", news_types()),
        ("strategies.md", "Feeds", feeds.FEEDS),
        ("lab.md", "Probes", SCENARIOS),
        ("troubleshooting.md", "Outcomes and causes", [*Outcome, *Cause]),
        ("troubleshooting.md", "Problems", TEXT["issues"]),
    ],
)
def test_a_table_explains_each_name_once(page, heading, product):
    assert first_column(page, heading) == keys(product)


def test_every_origin_and_reason_to_halt_is_explained():
    explained = names(prose(DOCS / "troubleshooting.md"))
    reasons = re.findall(r'\.engage\("(\w+)"', SOURCE)

    assert {*Origin, *reasons} - explained == set()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.splitlines()[0])
def test_every_example_loads(example, tmp_path):
    match yaml.safe_load(example):
        case {"action": name, "data": data}:
            (action,) = (each for each in ACTIONS if name == f"magpie.{each.name}")
            assert probatio.Schema(dict(action.fields))(data).keys() >= data.keys()
        case {"triggers": [{"options": {"event_type": types}}]}:
            assert set(types) <= set(news_types())
        case document:
            (tmp_path / "prompts").mkdir()
            for agent in document.get("agents", ()):
                (tmp_path / agent["prompt"]).write_text("Judge it.")
            (path := tmp_path / "mine.yaml").write_text(example)
            assert files.load_strategy(path).name == document.get("name", "Magpie")
