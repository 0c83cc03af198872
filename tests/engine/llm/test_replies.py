"""What of a provider's reply is the answer, and what a request asks for so that there is one."""

import json
from pathlib import Path

import pytest

from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.engine.adapters.llm.wire import MAX_REPLY_BYTES
from custom_components.magpie.engine.model.llm import Question
from tests.standins.models import answer, chat_reply, gemini_reply, messages_reply

from ..workbench import ONE_SLEEVE, of
from .support import QUESTION, error, replying

CASES = Path(__file__).parents[2] / "cases"


@pytest.mark.parametrize(
    ("case", "outcome", "words"),
    [
        ("thought_draft", "failed", "no words around it"),
        ("list_draft", "failed", "no words around it"),
        ("thought_then_hold", "held", ""),
        ("list_pretty", "traded", ""),
        ("finish_eos", "traded", ""),
        ("finish_null", "traded", ""),
        ("reasoning_only", "failed", "reasoning_content"),
        ("quoted_number", "failed", "in quotes"),
    ],
)
async def test_only_the_final_answer_trades(workbench, stand_ins, case, outcome, words):
    stand_ins.models.reply = replying(200, json.loads((CASES / f"{case}.json").read_text()))
    portfolio = await workbench.open(ONE_SLEEVE + "orders: market")

    (row,) = of(await portfolio.cycle())

    assert (row.outcome, row.cause) == (outcome, "malformed" if words else None)
    assert words in row.message


@pytest.mark.parametrize(
    ("provider", "reply"), [("anthropic", messages_reply), ("gemini", gemini_reply)]
)
async def test_no_dialect_needs_a_stop_reason_beside_text(connect, stand_ins, provider, reply):
    stand_ins.models.reply = replying(200, reply(answer(), stop=None))

    assert (await connect().model("m", provider).ask(QUESTION)).cause is None


@pytest.mark.parametrize(
    ("provider", "model", "effort"),
    [
        *(
            (name, model, "low")
            for name in ("cerebras", "deepseek", "openrouter", "groq")
            for model in (PROVIDERS[name].fast, PROVIDERS[name].deep)
        ),
        ("groq", "qwen/qwen3.8-27b", "low"),
        ("groq", "qwen/qwen3-32b", "none"),
        ("openrouter", "openai/gpt-4o", None),
    ],
)
async def test_a_thinking_model_is_asked_to_think_little(
    connect, stand_ins, provider, model, effort
):
    await connect().model(model, provider).ask(QUESTION)

    assert stand_ins.models.asked[0].body.get("reasoning_effort") == effort


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, error("Not supported.", code="unsupported_country_region_territory")),
        (403, error("This model is not available in your region.")),
        (403, error("Request not allowed", type="forbidden")),
        (404, error("No endpoints found matching your data policy (Paid model training).")),
        (404, error("No endpoints available matching your guardrail restrictions.")),
        (404, error("No endpoints found that can handle the requested parameters.")),
    ],
)
async def test_a_region_or_a_policy_blames_neither_key_nor_model(connect, stand_ins, status, body):
    stand_ins.models.reply = replying(status, body)

    assert (await connect().model("m", "openrouter").ask(QUESTION)).cause == "request_rejected"


@pytest.mark.parametrize("status", [200, 500])
async def test_a_gemini_reply_has_a_size_limit(connect, stand_ins, status):
    stand_ins.models.reply = replying(status, gemini_reply(" " * MAX_REPLY_BYTES + answer()))

    failure = await connect().model("m", "gemini").ask(QUESTION)

    assert (failure.cause, failure.attempts[0].reply) == ("malformed", "")


@pytest.mark.parametrize(
    ("characters", "tokens", "cause"),
    [
        (16_000, 4_096, "request_rejected"),
        (16_000, 5_500, None),
        (9_000, 4_096, None),
        (16_000, 1_500, "request_rejected"),
    ],
)
@pytest.mark.parametrize("provider", ["ollama", "openai_compatible"])
async def test_an_answer_to_a_prompt_that_was_cut_is_not_used(
    connect, stand_ins, provider, characters, tokens, cause
):
    counts = {"prompt_tokens": tokens, "total_tokens": tokens + 40}
    stand_ins.models.reply = replying(200, chat_reply(answer(), **counts))
    question = Question("", "1" * characters, QUESTION.schema)

    assert (await connect().model("m", provider).ask(question)).cause == cause
