"""Answers for a stand-in model that has seen the days of an audition."""

import json
from random import Random

from custom_components.magpie.engine.lab.audition.panel import Panel, load_candles
from custom_components.magpie.engine.lab.audition.run import AuditionPlan
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES, coin_of
from custom_components.magpie.engine.strategies.files import find_strategy


def answers_with_edge(config, hurdles, days=None):
    """Return replies by question, whose mean score stays near a multiple of the fee hurdle.

    The portfolio in `config` must have estimated an audition, which fetches its candles.
    """
    (file,) = (config / "magpie" / "backtests").glob("*.panel.json")
    candles = load_candles(file, int(file.read_text().partition("\n")[0]))
    plan = AuditionPlan(Panel(candles, KRAKEN_ENTRY_FEES), find_strategy("magpie", config))
    dice, replies, behind = Random(1), {}, 0
    for day in plan.days[:days]:
        question, real = plan.question(day)
        behind += hurdles * plan.hurdle
        orders = [dice.sample(list(real), len(real)) for _ in range(8)]
        scored = [(plan.panel.score(day, list(map(real.get, order))), order) for order in orders]
        score, order = min(scored, key=lambda each: abs(each[0] - behind))
        behind -= score
        replies[question.user] = json.dumps({"ranking": list(map(coin_of, order)), "reason": ""})
    return replies
