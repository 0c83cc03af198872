"""Every known way for a provider to fail gets the right cause, over HTTP."""

import asyncio
from email.utils import formatdate
import time

import pytest

from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from tests.standins.models import (
    answer,
    chat_reply,
    gemini_reply,
    messages_reply,
    responses_reply,
)

from ..deadlines import after_waiting
from .support import KEY, QUESTION, error, replying

QUOTA = "You exceeded your current quota, please check your plan and billing details."
PER_MINUTE = [{"violations": [{"quotaId": "RequestsPerMinute"}]}, {"retryDelay": "44s"}]
PER_DAY = [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "44s"}]
PAGE = "<html><body>Something went wrong</body></html>"
TEXT = answer()


def google(status, message, *details):
    return error(message, status=status, details=list(details))


def anthropic(kind, message, **fields):
    return {"type": "error", **error(message, type=kind, **fields)}


def xai(message):
    return {"code": "Client specified an invalid argument", "error": message}


def cerebras(message, code):
    return {"message": message, "type": "error", "code": code}


def chat(**choice):
    return {"choices": [{"message": {"content": None}, "finish_reason": "stop", **choice}]}


CAP = {"error_code": "enforced_spend_limit_reached"}
REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "I cannot help."}]}
SHAPES = {
    "gemini": [
        (400, google("INVALID_ARGUMENT", "Not valid.", {"reason": "API_KEY_INVALID"}), "bad_key"),
        (401, google("UNAUTHENTICATED", "Invalid credentials."), "bad_key"),
        (403, google("PERMISSION_DENIED", "Reported as leaked."), "bad_key"),
        (402, google("RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "no_credit"),
        (429, google("RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "no_credit"),
        (429, google("RESOURCE_EXHAUSTED", f"{QUOTA} limit: 0, model: pro"), "no_credit"),
        (429, google("RESOURCE_EXHAUSTED", f"{QUOTA} limit: 20", *PER_MINUTE), "rate_limited"),
        (429, google("RESOURCE_EXHAUSTED", QUOTA, *PER_DAY), "rate_limited"),
        (404, google("NOT_FOUND", "This model is no longer available."), "model_retired"),
        (503, google("UNAVAILABLE", "The model is overloaded."), "unavailable"),
        (502, PAGE, "unavailable"),
        (200, PAGE, "unavailable"),
        (200, {}, "malformed"),
        (200, {"candidates": 7}, "malformed"),
        (200, error("Internal error", code=500), "malformed"),
        (200, {"promptFeedback": {"blockReason": "OTHER"}}, "refused"),
        (200, gemini_reply("", stop="MAX_TOKENS"), "truncated"),
        *(
            (200, gemini_reply(TEXT, stop=stop), "refused")
            for stop in ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
        ),
        *((200, gemini_reply(TEXT, stop=stop), "malformed") for stop in ("OTHER", "LANGUAGE")),
    ],
    "openai": [
        (401, error(f"Incorrect API key provided: {KEY}", code="invalid_api_key"), "bad_key"),
        (429, error(QUOTA, type="insufficient_quota", code=None), "no_credit"),
        (429, error("Empty.", code="credit_balance_exhausted"), "no_credit"),
        (429, error("Capped.", code="project_spend_limit_exceeded"), "no_credit"),
        (429, error("Capped.", code="organization_usage_limit_exceeded"), "no_credit"),
        (429, error("Rate limit reached.", code="rate_limit_exceeded"), "rate_limited"),
        (429, error("Too fast.", code="slow_down"), "rate_limited"),
        (404, error("It does not exist.", code="model_not_found"), "model_retired"),
        (400, error("Unsupported parameter.", code="unsupported_parameter"), "request_rejected"),
        (503, error("Overloaded."), "unavailable"),
        (200, chat_reply(TEXT, stop="length"), "truncated"),
        (200, chat_reply(None, stop="content_filter"), "refused"),
        (200, chat(message={"content": None, "refusal": "I cannot help."}), "refused"),
        (200, chat_reply(TEXT, stop="something_new"), "unavailable"),
    ],
    "responses": [
        (200, responses_reply(TEXT, stop="max_output_tokens"), "truncated"),
        (200, responses_reply("", stop="content_filter"), "refused"),
        (200, responses_reply("", stop="reasoning_deadline_exceeded"), "timeout"),
        (200, {"status": "completed", "output": [REFUSAL]}, "refused"),
        (200, {"status": "failed", **error("Broke.", code="server_error")}, "unavailable"),
        (200, {"status": "queued", "output": []}, "unavailable"),
    ],
    "anthropic": [
        (401, anthropic("authentication_error", "invalid x-api-key"), "bad_key"),
        (400, anthropic("invalid_request_error", "Your credit balance is too low."), "no_credit"),
        (400, anthropic("invalid_request_error", "You have reached your specified"), "no_credit"),
        (402, anthropic("billing_error", "Check your payment details."), "no_credit"),
        (429, anthropic("rate_limit_error", "Capped.", details=CAP), "no_credit"),
        (429, anthropic("rate_limit_error", "Too many tokens."), "rate_limited"),
        (404, anthropic("not_found_error", "model: claude-2"), "model_retired"),
        (529, anthropic("overloaded_error", "Overloaded"), "unavailable"),
        (200, messages_reply(TEXT, stop="max_tokens"), "truncated"),
        (200, messages_reply("", stop="model_context_window_exceeded"), "truncated"),
        (200, messages_reply("", stop="refusal"), "refused"),
        (200, messages_reply(TEXT, stop="schema_enforcement_failed"), "malformed"),
    ],
    "perplexity": [
        (401, error("Invalid API key provided.", type="invalid_api_key"), "bad_key"),
        (401, error(QUOTA, type="insufficient_quota", code=401), "no_credit"),
        (429, error("Slow down."), "rate_limited"),
        (400, error("Unknown.", type="invalid_model"), "model_retired"),
        (500, error("Broke."), "unavailable"),
    ],
    "grok": [
        (400, xai("Incorrect API key provided: pl***71."), "bad_key"),
        (429, xai("Your team has used all available credits."), "no_credit"),
        (403, xai("Your team has no credits yet."), "no_credit"),
        (429, xai("Too many requests."), "rate_limited"),
        (400, xai("Model not found: grok-2"), "model_retired"),
        (404, xai("It does not exist."), "model_retired"),
        (500, xai("Broke."), "unavailable"),
    ],
    "deepseek": [
        (401, error("Authentication Fails"), "bad_key"),
        (402, error("Insufficient Balance"), "no_credit"),
        (429, error("Rate Limit Reached"), "rate_limited"),
        (400, error("Model Not Exist"), "model_retired"),
        (400, error("This response_format type is unavailable now"), "request_rejected"),
        (503, error("Server Overloaded"), "unavailable"),
        (200, chat_reply("", stop="insufficient_system_resource"), "unavailable"),
        (200, chat_reply("", stop="aborted"), "unavailable"),
    ],
    "openrouter": [
        (401, error("No auth credentials found", code=401), "bad_key"),
        (402, error("You can only afford 12 tokens.", code=402), "no_credit"),
        (402, error("Wait.", metadata={"reason": "in_flight_budget_exhausted"}), "rate_limited"),
        (429, error("Rate limit exceeded: free-models-per-day", code=429), "rate_limited"),
        (404, error("No endpoints found for a/b.", code=404), "model_retired"),
        (400, error("a/b is not a valid model ID", code=400), "model_retired"),
        (403, error("Flagged.", code=403, metadata={"flagged_input": "..."}), "refused"),
        (408, error("Timed out.", code=408), "timeout"),
        (502, error("Upstream is down.", code=502), "unavailable"),
        (503, error("No provider fits.", code=503), "unavailable"),
        (200, error("Upstream is limiting.", code=429), "rate_limited"),
        (200, chat(finish_reason="error", **error("Out.", code=402)), "no_credit"),
        (200, chat(finish_reason="error"), "unavailable"),
    ],
    "groq": [
        (401, error("Invalid API Key", code="invalid_api_key"), "bad_key"),
        (400, error("Blocked.", code="blocked_api_access"), "no_credit"),
        (429, error("Limit on tokens per day.", code="rate_limit_exceeded"), "rate_limited"),
        (
            413,
            error("Request too large for model.", code="rate_limit_exceeded"),
            "request_rejected",
        ),
        (
            429,
            error("Request too large for model.", code="rate_limit_exceeded"),
            "request_rejected",
        ),
        (400, error("Gone.", code="model_decommissioned"), "model_retired"),
        (404, error("Gone."), "model_retired"),
        (
            400,
            error("No.", code="json_validate_failed", failed_generation="no credits"),
            "malformed",
        ),
        (498, error("Flex tier capacity exceeded."), "unavailable"),
        (503, error("Unavailable."), "unavailable"),
    ],
    "cerebras": [
        (401, cerebras("Wrong API Key", "wrong_api_key"), "bad_key"),
        (402, cerebras("Payment required.", "payment_required"), "no_credit"),
        (429, cerebras("Tokens per minute quota hit.", "token_quota_exceeded"), "rate_limited"),
        (429, cerebras("Tokens per day quota hit.", "token_quota_exceeded"), "rate_limited"),
        (404, cerebras("It does not exist.", "not_found"), "model_retired"),
        (503, cerebras("Busy.", "unavailable"), "unavailable"),
    ],
    "ollama": [
        (401, {"error": "unauthorized"}, "bad_key"),
        (429, {"error": "hourly limit"}, "rate_limited"),
        (404, error("model 'x' not found, try pulling it first"), "model_retired"),
        (404, "404 page not found", "request_rejected"),
        (503, {"error": "server busy"}, "unavailable"),
    ],
    "openai_compatible": [
        (401, error("Invalid API Key", type="authentication_error"), "bad_key"),
        (400, error("Too long.", type="exceed_context_size_error"), "request_rejected"),
        (503, error("Loading model"), "unavailable"),
        (403, PAGE, "request_rejected"),
        (302, "", "request_rejected"),
        (504, PAGE, "unavailable"),
        (200, PAGE, "unavailable"),
        (200, {"error": "Broke."}, "unavailable"),
        (200, [], "malformed"),
        (200, {"choices": []}, "malformed"),
        (200, "x" * 1_000_001, "malformed"),
    ],
}


@pytest.mark.parametrize("provider", SHAPES)
async def test_each_error_shape_has_its_cause(connect, stand_ins, provider):
    model, found = connect().model("some-model", provider), []

    for status, body, _ in SHAPES[provider]:
        stand_ins.models.reply = replying(status, body)
        failure = await model.ask(QUESTION)
        found.append((status, body, failure.cause))
        assert failure.message
        assert KEY not in repr(failure)
        assert len(failure.attempts) == (2 if failure.cause == "unavailable" else 1)

    assert found == SHAPES[provider]


@pytest.mark.parametrize(
    ("provider", "body", "headers", "wait"),
    [
        ("anthropic", error("Slow down."), {"retry-after": "17"}, 17),
        ("groq", error("Limit on tokens per day."), {"retry-after": "1.5"}, 1.5),
        ("openai", error("Slow down."), {"Retry-After": "9" * 400}, 86_400),
        ("openai", error("Slow down."), {"Retry-After": "soon"}, None),
        ("gemini", google("RESOURCE_EXHAUSTED", QUOTA, *PER_MINUTE), {}, 44),
        ("gemini", google("RESOURCE_EXHAUSTED", QUOTA, *PER_DAY), {}, 3600),
    ],
    ids=["seconds", "fraction", "for ever", "nonsense", "per minute", "per day"],
)
async def test_a_rate_limit_says_how_long(connect, stand_ins, provider, body, headers, wait):
    stand_ins.models.reply = replying(429, body, headers)

    assert (await connect().model("m", provider).ask(QUESTION)).retry_after == wait


async def test_a_wait_may_be_given_as_a_date(connect, stand_ins):
    date = formatdate(time.time() + 7200, usegmt=True)
    stand_ins.models.reply = replying(429, error("Later."), {"Retry-After": date})

    assert 6000 < (await connect().model("m", "openai").ask(QUESTION)).retry_after <= 7200


@pytest.mark.parametrize("provider", ["gemini", "openai"])
async def test_a_closed_port_is_an_outage(connect, monkeypatch, provider):
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")

    assert (await connect().model("m", provider).ask(QUESTION)).cause == "unavailable"


async def test_a_model_that_never_answers_runs_out_of_time(connect, stand_ins):
    stand_ins.models.reply = lambda _: asyncio.Event().wait()
    asking, deadline = connect().model("m", "openai").ask(QUESTION), PROVIDERS["openai"].deadline

    failure = await after_waiting(deadline, asking, once=lambda: stand_ins.models.asked)

    assert (failure.cause, len(failure.attempts)) == ("timeout", 1)


async def test_an_ai_task_is_refused_outside_home_assistant(connect):
    assert (await connect().model("ai_task.x", "ai_task").ask(QUESTION)).cause == "request_rejected"
