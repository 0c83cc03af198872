"""Strategy files as people write and save them."""

from decimal import Decimal
from pathlib import Path
import re

import pytest

from custom_components.magpie.engine.model.time import HOUR
from custom_components.magpie.engine.strategies.files import (
    PRESETS,
    StrategyError,
    find_strategy,
    load_strategy,
    strategy_names,
)

MANUAL = (Path(__file__).parents[3] / "docs" / "strategies.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
COMMENTED, STEADY, TWO_VIEWS = (
    next(example for example in EXAMPLES if example.startswith(start))
    for start in ("# Shown in", "extends: analyst", "name: Two views")
)
AGENT = "agents:\n  - name: a\n    prompt: "
SEATED = f"{AGENT}Read the chart.\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


@pytest.fixture
def folder(tmp_path):
    (prompts := tmp_path / "strategies" / "prompts").mkdir(parents=True)
    for name in ("chart", "economy", "brake"):
        (prompts / f"{name}.txt").write_bytes(f"\ufeffJudge the {name}.\r\nÇa va.\r\n".encode())
    (tmp_path / "secrets.yaml").write_text("password: 1")
    (prompts / "link.txt").symlink_to(tmp_path / "secrets.yaml")
    (prompts / "empty.txt").write_text("\n")
    (prompts / "huge.txt").write_text("x" * 20_001)
    (prompts / "latin.txt").write_bytes("Ça va".encode("cp1252"))
    return prompts.parent


@pytest.fixture
def load(folder):
    def from_text(text):
        (path := folder / "mine.yaml").write_bytes(text.encode() if type(text) is str else text)
        return load_strategy(path)

    return from_text


def test_every_preset_loads(folder):
    (folder / "Mine.YML").touch()
    (folder / "._Mine.yaml").touch()
    *presets, mine = strategy_names(folder)
    assert mine == "Mine.YML"
    loaded = {name: find_strategy(name, folder) for name in presets}
    agents = loaded["council"].options["charter"].agents
    assert [float(agent.weight) for agent in agents if not agent.is_veto] == [0.4, 0.25, 0.35]
    assert agents[0].prompt == (PRESETS / "prompts" / "technical.txt").read_text().strip()
    assert loaded["analyst"].risk.max_open_positions == 5
    with pytest.raises(StrategyError, match="no such preset"):
        find_strategy("../secrets.yaml", folder)


def test_the_examples_in_the_manual_load(load):
    patient = load(COMMENTED)
    assert (patient.sleeves[0].cadence.at, patient.vault) == (6 * HOUR, "vault")
    assert patient.risk.stop_loss.value == Decimal("0.08")
    steady = load(STEADY)
    assert (steady.decider, steady.options["learning"]) == ("blend", False)
    assert steady.risk == find_strategy("analyst", PRESETS).risk


def test_a_council_file_inherits_from_the_council(load):
    strategy = load(f"version: 1.0\n{TWO_VIEWS}deliberation: {{enabled: true, model: m}}")
    charter = strategy.options["charter"]
    assert (strategy.pairs, strategy.sleeves[0].cadence.at) == (("BTC",), 300)
    assert (strategy.risk.max_position_pct, strategy.risk.max_drawdown_pct) == (15, 12)
    assert (charter.floor, charter.narrator.model) == (Decimal("0.3"), "m")
    assert charter.agents[2].prompt == "Judge the brake.\nÇa va."
    assert charter.agents[2].feeds == strategy.feeds
    assert load(f"{SEATED}risk:\n  # nothing yet\n").risk.stop_loss.value == 2


def test_a_rule_of_the_file_replaces_the_preset_s_in_either_section(load):
    assert load("extends: analyst\nvalidation: {max_drawdown_pct: 9}").risk.max_drawdown_pct == 9


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("at: 06:00", 'at: "06:00"'),
        lambda text: text.replace("at: 06:00", "at: 6:00"),
        lambda text: f"---\n{text}\n\n",
    ],
)
def test_files_load_alike_however_they_are_saved(load, saved):
    text = COMMENTED.replace("Pullbacks", "Épargne à l'aise")
    assert load(saved(text)) == load(text)
    assert load(text).name == "Épargne à l'aise"


FAULTS = [
    ("risk:\n  max_postion_pct: 5", "line 2, risk.max_postion_pct: ", "'max_position_pct'"),
    ("name: a\nrsk: {}", "line 2, rsk: ", "did you mean 'risk'"),
    ("name: a\nskim: 7\norders: fast", "line 2, skim: ", "; line 3, orders: "),
    ("risk:\n  cooldown: 1h\n  cooldown: 2h", "line 3, risk.cooldown: ", "already on line 2"),
    ("risk:\n\tcooldown: 1h", "line 2, cooldown: ", "tab"),
    ("name: a\npairs: [BTC, ETH\n", "line 2, pairs: ", "expected ',' or ']'"),
    ('skim: 0\nname: "a\n\n', "line 2, name: ", "quoted"),
    ("skim: 0\nname: Épargne".encode("cp1252"), "line 2: ", "UTF-8"),
    ("name:\xa0a\n# b\nskim: 0", "line 1, name: ", "no-break space"),
    ("name: !secret name", "line 1, name: ", "!secret"),
    ("name: a\n---\nname: b", "line 2: ", "single document"),
    ("? [a]\n: b", "line 1: ", "a key must be a word"),
    ("", "line 1: ", "expected keys"),
    ("extends: nothing", "line 1, extends: ", "analyst"),
    ("pairs: [BTC ETH]", "line 1, pairs.0: ", "a coin"),
    ("scoring: {confidence_floor: 30, trade_threshold: 1}", "line 1, scoring: ", "council"),
    ("sleeves:\n  - {name: a, every: 1s, horizon: 1d}", "line 2, sleeves.0.every: ", "30s"),
    ("sleeves:\n  - {name: a, every: 1M, horizon: 1d}", "line 2, sleeves.0.every: ", "1M could"),
    ("sleeves:\n  - {name: a, every: 1h, horizon: 3M}", "line 2, sleeves.0.horizon: ", "3M could"),
    ("risk: {cooldown: 2 M}", "line 1, risk.cooldown: ", "write 2m or 60d"),
    ("decider: {type: ema, timeframe: 1M}", "line 1, decider.timeframe: ", "minutes or months"),
    ('skim: 0\nname: "\\U00110000"', "line 2, name: ", "an escape"),
    ('skim: 0\nname: "\\UFFFFFFFF"', "line 2, name: ", "escape in"),
    ('skim: 0\nname: "half \\ud83d"', "line 2, name: ", "no character"),
    (TWO_VIEWS.replace("0.08", "8"), "line 9, risk.take_profit.value: ", "write 0.08"),
    (TWO_VIEWS.replace("30", "0.3"), "line 6, scoring.confidence_floor: ", "write 30"),
    (TWO_VIEWS.replace("weight: 0.3", "is_veto: yes"), "line 5, agents.2.is_veto: ", "only one"),
    (TWO_VIEWS.replace("name: brake", "name: chart"), "line 5, agents.2.name: ", "two agents"),
    (f"{SEATED}    wieght: 1", "line 4, agents.0.wieght: ", "'weight'"),
    (f"{SEATED}    provider: openai", "line 4, agents.0.provider: ", "name a model"),
    (f"{SEATED}    is_veto: true", "line 1, agents: ", "weight above 0"),
    (f"{SEATED}pairs: []", "line 4, pairs: ", "1 to 5"),
    (f"{SEATED}extends: analyst", "line 4, extends: ", "council"),
    (f"{SEATED}decider: {{type: llm}}", "line 1, agents: ", "only for a council"),
    (f"{AGENT}my prompts/gone.txt", "line 3, agents.0.prompt: ", "is not a file"),
    (f"{AGENT}../secrets.yaml", "line 3, agents.0.prompt: ", "outside"),
    (f"{AGENT}prompts/link.txt", "line 3, agents.0.prompt: ", "outside"),
    (f"{AGENT}prompts\\empty.txt", "line 3, agents.0.prompt: ", "is empty"),
    (f"{AGENT}prompts/huge.txt", "line 3, agents.0.prompt: ", "20 kB"),
    (f"{AGENT}prompts/latin.txt", "line 3, agents.0.prompt: ", "UTF-8"),
    (BOMB, "line 4, a3: ", "3000 values"),
    ("name: &a [*a]", "line 1, name: ", "aliases"),
    ("name: " + "[" * 5_000, "line 1, name: ", "nested too deeply"),
    ("name: " + "x" * 20_001, "line 1, name: ", "longer than"),
    ("#" * 100_001, "it is larger", "100 kB"),
]


@pytest.mark.parametrize(("text", "place", "words"), FAULTS, ids=[each[2] for each in FAULTS])
def test_a_fault_is_named_with_its_line_and_key(load, text, place, words):
    with pytest.raises(StrategyError) as raised:
        load(text)
    assert str(raised.value).startswith(f"mine.yaml: {place}")
    assert words in str(raised.value)
