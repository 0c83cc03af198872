"""What a model says becomes a decision only when there is no doubt about it."""

from contextlib import suppress
from functools import partial
import json
import re

import pytest

from custom_components.magpie.engine.adapters.llm.answers import ask_for
from custom_components.magpie.engine.strategies.llm import decision_question, read_decision
from tests.standins.models import answer, order, orders

BUY = answer("buy", "BTC/EUR", 0.25)
HOLD = answer()


async def reading(workbench, text):
    workbench.stand_ins.models.reply = text
    question = decision_question("Decide.", ["BTC/EUR"])
    read = partial(read_decision, currency="EUR")
    decision, result = await ask_for(workbench.models().fast, question, read)
    assert result.attempts[-1].cause == result.cause
    if decision is None:
        return result.cause
    return decision.outcome or "{0.side} {0.pair} {0.fraction}".format(*decision.proposals)


@pytest.mark.parametrize(
    "text",
    [
        BUY,
        f"```json\n{BUY}\n```",
        f'<think mode="deep">{HOLD}</think>\n<reflection>No.</reflection>\n{BUY}',
        f"<|channel>thought\n{HOLD}<channel|>{BUY}",
        f"<|channel|>analysis<|message|>{HOLD}<|end|><|channel|>final<|message|>{BUY}",
        f"<think>Perhaps {HOLD}? No.</think>{BUY}",
        f"[THINK]Perhaps {HOLD}? No.[/THINK]\n```json\n{BUY}\n```",
        f"◁think▷Perhaps {HOLD}, or a <pair>? No.◁/think▷{BUY}",
        f"<|begin_of_thought|>{HOLD[:-8]}<|end_of_thought|>{BUY}",
        f"Perhaps {HOLD}? No.</seed:think>{BUY}",
        answer("buy", "BTC/EUR", 0.25, reason="It says <think> and </think>."),
        answer("BUY", "xbt", 0.25),
        answer("buy", "BTC/EUR", 0.25, stop_pct=None, target_pct=None, exit_plan=None),
        answer("buy", "BTC/EUR", 0.25, reason='It says {"action": "sell"} \ud800\x00'),
    ],
)
async def test_one_fitting_object_is_a_decision(workbench, text):
    assert await reading(workbench, text) == "buy BTC/EUR 0.25"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I would hold.",
        HOLD + BUY,
        f"I would hold. I considered this and rejected it: {BUY}",
        f"Decision: HOLD.\nHad I been bullish:\n```json\n{BUY}\n```",
        f"Here is my call: {HOLD}",
        f"{HOLD}\n<b>Rejected:</b> {BUY}",
        f"<b>Rejected:</b> {BUY}",
        f"I hold, and reject this:</p>{BUY}",
        f"<answer>{HOLD}</answer>{BUY}",
        f"{HOLD}<think>Or else:</think>{BUY}",
        f"<think>Hm.</think>I hold, and not: {BUY}",
        f"<think>Hm.</think>I hold.</think>{BUY}",
        f"<musing>Maybe {BUY}",
        f"```Rejected\n{BUY}\n```",
        f"{BUY} No, I would hold.",
        f"One option:\n```json\n{BUY}\n```\nBut I would hold.",
        f"<musing>{BUY}</musing>",
        f"<musing>Hm.</musing>{HOLD} or {BUY}",
        f'{{"dropped": {BUY}',
        f"[{HOLD}, {HOLD}]",
        f'{HOLD} or rather {{"action": "buy", "pair": "BTC',
        HOLD[:-1] + ', "orders": []}',
        HOLD[:-1] + ",}",
        HOLD[:-8],
        BUY.replace("0.6", "NaN"),
        BUY.replace("0.25", "Infinity"),
        BUY.replace("0.25", "1e999999999999999999999"),
        answer("wait"),
        answer("卖出", "BTC/EUR", 1),
        answer("buy", "BTC/EUR", 0.25, confidence=60),
        orders(order("sell", "BTC/EUR", 1), order("buy", "ETH/EUR", 2)),
        orders(order("sell", "BTC/EUR", 1), "and buy ether"),
        orders(order("hold", "BTC/EUR", 0)),
        orders(*[order("buy", "BTC/EUR", 0.1)] * 4),
        '{"orders": null, "reason": "Hm."}',
        json.dumps(order("buy", "BTC/EUR", 0.25)),
        answer(reason=None),
        answer("buy", "BTC/EUR", "0.25"),
        answer("buy", "BTC/EUR", True),
        answer("sell", "BTC/EUR", -1),
        '{"action": "hold"}',
        '{"a":' * 9000,
        HOLD + " " * 60_000,
    ],
    ids=lambda text: ascii(text[-40:]),
)
async def test_anything_doubtful_is_malformed(workbench, text):
    assert await reading(workbench, text) == "malformed"


@pytest.mark.parametrize(
    "mark",
    [
        "<think>",
        '<think mode="deep">',
        "Hmm.\n[THINK]",
        "<|begin_of_thought|>",
        "<think><analysis>Up.</analysis>",
    ],
)
async def test_an_unfinished_thought_is_truncated(workbench, mark):
    assert await reading(workbench, f"{mark}{BUY}") == "truncated"


def _as_answer(found):
    with suppress(ValueError):
        if (said := json.loads(found[0])).get("action", "").lower() == "hold":
            return orders(reason=said.get("reason"))
    return f'{{"orders": [{found[0]}], "reason": "So."}}'


async def test_recorded_answers_of_a_real_model(workbench, shared_data):
    usable = set()
    for line in (shared_data / "llm" / "raw-answers.jsonl").read_text().splitlines():
        recorded = json.loads(line)
        text = recorded["content"].replace('"symbol"', '"pair"').replace('"size_pct"', '"fraction"')
        # They were recorded as bare orders.
        text = re.sub(r"\{[^{}]*\}", _as_answer, text)
        if await reading(workbench, text) != "malformed":
            usable.add(recorded["id"])

    # Even without their stop reason, none of the cut-off, doubled or broken ones gets through.
    # Nor do 0, 18 and 26, which talk on after their object, or 1 and 24, which lead up to it.
    assert usable == {3, 5, 7, 8, 11, 15, 17, 19, 20, 21, 23}
