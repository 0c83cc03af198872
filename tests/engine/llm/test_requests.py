"""Each provider is asked in its own way, and each call gets its cost."""

from dataclasses import replace
from decimal import Decimal
import json

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.llm.pricing import Cost, PriceTable, estimate_cost
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS, Access, identity
from custom_components.magpie.engine.adapters.llm.registry import list_models
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.strategies.catalog import DECIDERS, expected_cost
from tests.standins.models import (
    answer,
    chat_reply,
    gemini_reply,
    messages_reply,
    responses_reply,
)

from .support import KEY, QUESTION, replying

# Only a server at home is told how long the list may be.
PORTABLE = json.loads(json.dumps(QUESTION.schema).replace(', "maxItems": 3', ""))
STRICT = {"name": "answer", "strict": True, "schema": PORTABLE}
BOUNDED = {
    "response_format": {"type": "json_schema", "json_schema": STRICT | {"schema": QUESTION.schema}}
}
SCHEMA = {"response_format": {"type": "json_schema", "json_schema": STRICT}}
ANY_JSON = {"response_format": {"type": "json_object"}}
LOW = {"reasoning_effort": "low"}
CHAT = "/v1/chat/completions"
RESPONSE = {"max_output_tokens": 4000, "store": False}
ANTHROPIC = {"format": {"type": "json_schema", "schema": PORTABLE}}
WORDS = {"model", "messages", "system", "instructions", "input"}


@pytest.mark.parametrize(
    ("provider", "model", "path", "settings"),
    [
        ("openai", "gpt-6-luna", CHAT, {"max_completion_tokens": 4000} | SCHEMA | LOW),
        ("openai", "gpt-4o", CHAT, {"max_completion_tokens": 4000} | SCHEMA),
        (
            *("responses", "gpt-6-luna", "/v1/responses"),
            {"text": {"format": {"type": "json_schema", **STRICT}}, "reasoning": {"effort": "low"}}
            | RESPONSE,
        ),
        (
            *("anthropic", "claude-haiku-5-5", "/v1/messages"),
            {"max_tokens": 4000, "output_config": ANTHROPIC | {"effort": "low"}},
        ),
        ("perplexity", "perplexity/sonar", "/v1/responses", RESPONSE | SCHEMA),
        ("perplexity", "medium", "/v1/responses", {"preset": "medium"} | RESPONSE | SCHEMA),
        ("grok", "grok-4.3", CHAT, {"max_tokens": 4000} | SCHEMA | LOW),
        ("deepseek", "deepseek-flash", "/chat/completions", {"max_tokens": 8000} | ANY_JSON | LOW),
        (
            *("openrouter", "~openai/gpt-luna-latest", f"/api{CHAT}"),
            {"max_tokens": 4000, "provider": {"require_parameters": True}} | SCHEMA | LOW,
        ),
        (
            "groq",
            "openai/gpt-oss-20b",
            f"/openai{CHAT}",
            {"max_completion_tokens": 1500} | SCHEMA | LOW,
        ),
        ("groq", "another", f"/openai{CHAT}", {"max_completion_tokens": 1500} | ANY_JSON),
        ("cerebras", "gpt-oss-120b", CHAT, {"max_completion_tokens": 4000} | SCHEMA | LOW),
        ("ollama", "qwen3:8b", CHAT, {"max_tokens": 4000} | BOUNDED),
        ("openai_compatible", "@cf/meta/llama", CHAT, {"max_tokens": 4000} | BOUNDED),
    ],
)
async def test_a_request_has_its_providers_shape(
    connect, stand_ins, provider, model, path, settings
):
    answered = await connect().model(model, provider).ask(QUESTION)

    (asked,), (attempt,) = stand_ins.models.asked, answered.attempts
    assert (asked.path, asked.key, asked.model, asked.user) == (path, KEY, model, QUESTION.user)
    assert {key: value for key, value in asked.body.items() if key not in WORDS} == settings
    assert (json.dumps(QUESTION.schema) in asked.system) == (ANY_JSON.items() <= settings.items())
    assert ("anthropic-version" in asked.headers) == (provider == "anthropic")
    assert (answered.text, attempt.system) == (answer(), asked.system)
    assert (attempt.input_tokens, attempt.output_tokens) == (900, 40)


async def test_gemini_is_held_to_the_schema_and_thinks_little(connect, stand_ins):
    answered = await connect().model("gemini-flash-latest", "gemini").ask(QUESTION)

    config = stand_ins.models.asked[0].body["generationConfig"]
    assert answered.text == answer()
    assert config["responseJsonSchema"] == QUESTION.schema
    assert list(config["thinkingConfig"].values()) == ["LOW"]


@pytest.mark.parametrize(
    ("provider", "told"),
    [("gemini", False), ("openai", False), ("anthropic", False), ("openai_compatible", True)],
)
async def test_only_a_server_at_home_is_told_a_text_limit(connect, stand_ins, provider, told):
    schema = QUESTION.schema | {"properties": {"reason": {"type": "string", "maxLength": 9}}}

    await connect().model("any", provider).ask(replace(QUESTION, schema=schema))

    assert ("maxLength" in str(stand_ins.models.asked[0].body)) == told


async def test_a_gemini_reply_is_kept_without_its_thought_signature(connect, stand_ins):
    reply = gemini_reply("A signed answer")
    reply["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = "c2lnbmVk"
    stand_ins.models.reply = web.json_response(reply)

    (attempt,) = (await connect().model("gemini-flash-latest", "gemini").ask(QUESTION)).attempts

    assert "A signed answer" in attempt.reply
    assert "c2lnbmVk" not in attempt.reply


@pytest.mark.parametrize(
    ("choice", "reply", "usd", "estimated"),
    [
        ("openrouter@a/b", chat_reply("", cost=0.00123), "0.00123", False),
        ("openrouter@a/b:free", chat_reply("", cost=0), "0", False),
        ("perplexity@medium", responses_reply("", cost={"total_cost": 0.02}), "0.02", False),
        ("grok@grok-4.3", chat_reply("", cost_in_usd_ticks=12_000_000), "0.0012", False),
        # Sent on to 4.3, with 60 tokens of reasoning beside the 40: 900 * 1.25 + 100 * 2.50.
        ("grok@grok-3", chat_reply("", "grok-4.3", total_tokens=1000), "0.001375", True),
        ("openai@gpt-6-luna", chat_reply("", "gpt-6-luna-2026-11-01"), "0.00011", True),
        ("openrouter@anthropic/claude-sonnet-5.6", chat_reply(""), "0.0022", True),
        (
            "anthropic@claude-sonnet-5-6",
            messages_reply("", cache_read_input_tokens=100),
            "0.0024",
            True,
        ),
        ("gemini@gemini-flash-latest", gemini_reply("", thoughtsTokenCount=60), "0.0021", True),
        ("openai@unheard-of", chat_reply(""), None, False),
        ("ollama@gpt-oss:20b", chat_reply(""), "0", True),
        ("openai_compatible@gpt-oss:20b", chat_reply(""), None, False),
        ("openai@gpt-6-luna", chat_reply("") | {"usage": None}, None, False),
        ("openai@gpt-6-luna", chat_reply("", prompt_tokens="many", cost=-1), None, False),
        ("openai@gpt-6-luna", chat_reply("", prompt_tokens=10**18, cost="free"), None, False),
    ],
)
async def test_a_cost_is_billed_estimated_or_unknown(
    connect, stand_ins, choice, reply, usd, estimated
):
    stand_ins.models.reply = replying(200, reply)

    (attempt,) = (await connect().model(choice, "").ask(QUESTION)).attempts

    assert (attempt.cost_usd, attempt.cost_estimated) == (usd and Decimal(usd), estimated)


async def test_calls_are_estimated_at_the_users_own_prices(connect):
    board = connect(prices=PriceTable("ollama@mine 1 2\nopenai@gpt-6-luna 2 0"))

    assert estimate_cost(board.model("mine", "ollama"), 1000) == Cost(Decimal("2.3"), 1000, 0, True)
    assert estimate_cost(board.model("gpt-6-luna", "responses"), 10, 500, 9).usd == Decimal("0.01")
    assert estimate_cost(board.model("other", "openai_compatible"), 10).usd is None


async def test_the_users_price_for_an_alias_beats_the_list_price_of_its_model(connect, stand_ins):
    stand_ins.models.reply = replying(200, gemini_reply("", "gemini-3.8-flash"))
    board = connect(prices=PriceTable("gemini@gemini-flash-latest 0 0"))

    (attempt,) = (await board.model("gemini-flash-latest", "gemini").ask(QUESTION)).attempts

    assert (attempt.model, attempt.cost_usd) == ("gemini-3.8-flash", 0)


async def test_a_month_counts_every_call_of_every_slot(connect, workbench, monkeypatch):
    def three_voices(options, models, sleeve):
        return [models.fast, models.fast, models.named("claude-opus-5-6", "anthropic")]

    monkeypatch.setitem(DECIDERS, "llm", replace(DECIDERS["llm"], asks=three_voices))
    models = connect().models("openai", "gpt-6-luna")
    sleeves = "sleeves: [{name: all, every: 12h, horizon: 3d}]"

    # 20 slots of 1,680 tokens in and 400 out: two calls at 0.000368 USD, and one at 0.01472.
    assert expected_cost(workbench.strategy(sleeves), models, 10) == Cost(
        Decimal("0.30912"), 60, 0, True
    )
    assert expected_cost(workbench.strategy("decider: {type: dca}"), models) == Cost()


async def test_every_default_fast_model_has_a_price(connect):
    board = connect()

    unpriced = [n for n, p in PROVIDERS.items() if p.fast and not board.model(p.fast, n).spec.price]

    assert unpriced == []


async def test_a_trader_reaches_models_at_other_providers(connect, stand_ins):
    models = connect().models("ollama", "small", "anthropic@large")

    for model in (models.deep, models.named("third"), models.named("fourth", "deepseek")):
        await model.ask(QUESTION)

    assert [(asked.model, asked.path) for asked in stand_ins.models.asked] == [
        ("large", "/v1/messages"),
        ("third", CHAT),
        ("fourth", "/chat/completions"),
    ]
    with pytest.raises(RefusalError, match="provider_missing"):
        models.named("fifth", "nowhere")


@pytest.mark.parametrize("provider", ["gemini", "anthropic", "groq"])
async def test_a_provider_lists_its_models(stand_ins, session, provider):
    assert await list_models(Access(provider, KEY), session) == ["deep", "fast"]
    assert await list_models(Access(provider, KEY, "http://127.0.0.1:1"), session) == []


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("claude-sonnet-5-6", "anthropic/claude-sonnet-5.6", True),
        ("gemini-flash-latest", "~google/gemini-flash-latest", True),
        ("gpt-oss:20b", "openai/GPT-OSS-20b:free", True),
        ("claude-haiku-5-5-20261001", "claude-haiku-5-5", True),
        ("qwen3:8b", "qwen3:14b", False),
        ("claude-sonnet-5", "claude-sonnet-5-6", False),
    ],
)
def test_a_model_is_known_through_any_gateway(one, other, same):
    assert (identity(one) == identity(other)) == same


@pytest.mark.parametrize(
    ("provider", "typed", "asked"),
    [
        ("ollama", "http://nas:11434", "http://nas:11434/v1"),
        ("ollama", "http://nas:11434/", "http://nas:11434/v1"),
        ("ollama", "http://nas/ollama/v1", "http://nas/ollama/v1"),
        ("openai_compatible", "http://nas:8080", "http://nas:8080"),
    ],
)
def test_an_ollama_address_needs_no_path(provider, typed, asked):
    assert Access(provider, base_url=typed).url == asked
