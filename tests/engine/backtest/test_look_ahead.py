"""The future changes nothing about the past, for any decider."""

import asyncio
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import Phase, given, settings, strategies as st
import pytest

from custom_components.magpie.engine.adapters.llm.client import ModelSet
from custom_components.magpie.engine.lab.caps import Cap
from custom_components.magpie.engine.model.llm import Answer, ModelSpec, accept
from custom_components.magpie.engine.model.time import HOUR, Cadence, iso
from custom_components.magpie.engine.strategies.catalog import DECIDERS, build_decider

from .support import FIRST, Lab, fitting_answer, read_csv, rule, walk

WARM, BARS = 12 * 60, 24
PAIRS = ("BTC/EUR", "ETH/EUR")
RISK = """risk:
  stop_loss: {type: atr_multiple, value: 0.5}
  take_profit: {type: fixed_pct, value: 0.04}
  max_drawdown_pct: 20
"""
# So that a rule with a default of minutes or weeks has something to say on these candles.
OPTIONS = {
    "timeframe": "2h",
    "buy": "crosses_above(close, sma(3)) or high > highest(2) and change(2) > 0",
    "sell": "rsi(3) < 50 or close < lowest(3) + atr(3)",
}


class Scribe:
    """A model that answers from the prompt alone, and notes when it saw what."""

    label = "scribe"
    spec = ModelSpec("scribe", "openai_compatible", "", None, 400)

    def __init__(self):
        self.seen, self.clock = [], None
        self.alone = ModelSet(self, self, lambda *_: self)

    async def ask(self, question, check=accept):
        self.seen.append((self.clock.now(), question))
        return check(Answer((), fitting_answer(question)))


def strategy_for(decider, risk):
    """Return a strategy with a slot on every third candle and one inside it, and their size."""
    model = Scribe()
    options = {str(key): OPTIONS[key] for key in DECIDERS[decider].options if key in OPTIONS}
    with TemporaryDirectory() as folder:
        text = rule({"type": decider, **options}, "6h", RISK if risk else "")
        text += "agents: [{name: one, prompt: Say what you would do, feeds: []}]" * (
            decider == "council"
        )
        strategy = Lab(Path(folder)).strategy(text)
    step = min([2 * HOUR, *build_decider(strategy, model.alone).timeframes])
    sleeves = (
        replace(strategy.sleeves[0], name=name, cadence=Cadence(3 * step, at))
        for name, at in (("even", 0), ("odd", step // 2))
    )
    policy = replace(strategy.risk, atr_timeframe=2 * step) if risk else strategy.risk
    return replace(strategy, sleeves=tuple(sleeves), risk=policy, observe_only=False), step


def past_of(strategy, step, candles, moment, mask):
    """Return every signal and every prompt up to a moment."""
    with TemporaryDirectory() as folder:
        lab, model = Lab(Path(folder)), Scribe()
        run = lab.prepare(
            strategy,
            candles,
            interval=step,
            start=FIRST + WARM * step,
            models=model.alone,
            cap=Cap(max_calls=10_000),
            mask=mask,
        )
        model.clock = run.clock
        assert asyncio.run(run.complete())["status"] == "done"
        signals = [row for row in read_csv(lab.out / "signals.csv") if row["time"] <= iso(moment)]
        # A run of holds may go on past the moment.
        signals = [row | {"count": "", "until": ""} for row in signals]
        return signals, [question for time, question in model.seen if time <= moment]


@pytest.mark.parametrize("decider", DECIDERS)
@settings(max_examples=3, phases=[Phase.generate])
@given(
    st.integers(0, 999),
    st.integers(3, BARS - 2),
    st.sampled_from((0.3, 3)),
    st.booleans(),
    st.booleans(),
)
def test_later_candles_change_no_decision_and_no_prompt(decider, seed, cut, jump, mask, risk):
    strategy, step = strategy_for(decider, risk)
    real = {pair: walk(WARM + BARS, seed + n, interval=step) for n, pair in enumerate(PAIRS)}
    moment = FIRST + (WARM + cut) * step
    other = {}
    for pair, candles in real.items():
        opening = candles[WARM + cut].open
        first, *rest = walk(BARS + 12, -seed - 7, opening * jump, step, moment)
        # Of the candle that opens at that very moment, only the open is known.
        first = first._replace(open=opening, high=opening * 4, low=opening / 4)
        other[pair] = [*candles[: WARM + cut], first, *rest[2:]]

    signals, prompts = past_of(strategy, step, real, moment, mask)

    assert past_of(strategy, step, other, moment, mask) == (signals, prompts)
    assert any(row["trader"] == "Test" and row["reason"] for row in signals)
    assert bool(prompts) == DECIDERS[decider].needs_model
