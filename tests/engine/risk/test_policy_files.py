"""The risk policy in strategy files."""

from decimal import Decimal
from pathlib import Path
import re

import pytest

from custom_components.magpie.engine.model.policy import NO_POLICY, Policy
from custom_components.magpie.engine.strategies.files import StrategyError, load_strategy


@pytest.fixture
def load(tmp_path):
    def policy(text):
        (path := tmp_path / "mine.yaml").write_text(text)
        return load_strategy(path).risk

    return policy


def test_the_layout_of_council_files_loads_as_it_is(load):
    assert load("""
risk:
  stop_loss: {type: atr_multiple, value: 2.0}
  take_profit: {type: fixed_pct, value: 0.08}
  max_position_pct: 15.0
validation: {max_drawdown_pct: 12.0, atr_spike_multiplier: 2.5, min_news_count: 0}
""") == Policy(
        stop_loss=("atr_multiple", 2),
        take_profit=("fixed_pct", Decimal("0.08")),
        max_position_pct=15,
        max_drawdown_pct=12,
        atr_spike_multiplier=Decimal("2.5"),
    )


def test_the_example_in_the_manual_loads(load):
    manual = (Path(__file__).parents[3] / "docs" / "strategies.md").read_text()

    policy = load(re.search(r"```yaml\n(risk:.*?)```", manual, re.DOTALL)[1])

    assert (policy.cooldown, policy.one_position_per_coin) == (12 * 3600, True)
    assert policy.partial_take_profit == (Decimal("0.05"), Decimal("0.5"))


@pytest.mark.parametrize(
    "text",
    [
        "name: Plain",
        "risk: {}",
        "risk:\n  # max_trade_pct: 5",
        "risk: {stop_loss: none, take_profit: {type: none, value: 0}}",
    ],
)
def test_no_rules(load, text):
    assert load(text) == NO_POLICY


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("max_postion_pct: 15", "line 3, risk.max_postion_pct"),
        ("stop_loss: {type: fixed_pct, value: 8}", "line 3, risk.stop_loss.value: .* write 0.08"),
        ("take_profit: {type: fixed_pct, value: 1}", "write 0.01"),
        ("stop_loss: {type: fixed_pct, vlaue: 0.08}", "risk.stop_loss.v"),
        ("stop_loss: {type: fixed_pct}", "risk.stop_loss.value"),
        ("stop_loss: 0.08", "line 3, risk.stop_loss"),
        ("take_profit: {type: model}", "risk.take_profit.type"),
        ("trailing_stop: {distance: 4}", "write 0.04"),
        ("partial_take_profit: {at: 0.05, fraction: 0}", "risk.partial_take_profit.fraction"),
        ("max_position_pct: 0.15", "write 15"),
        ("max_exposure_pct: 101", "from 1 to 100"),
        ("max_trade_pct: .nan", "risk.max_trade_pct"),
        ("max_open_positions: 2.5", "whole number"),
        ("cooldown: soon", "risk.cooldown"),
        ("min_news_count: 1\nvalidation: {min_news_count: 2}", "line 3, risk.min_news_count"),
        ("cooldown: 1h\nvalidation: {max_drawdwn_pct: 2}", "line 4, validation.max_drawdwn_pct"),
    ],
)
def test_a_fault_is_named(load, rule, fault):
    with pytest.raises(StrategyError, match=fault):
        load(f"name: Mine\nrisk:\n  {rule}")
