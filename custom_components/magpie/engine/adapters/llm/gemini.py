"""The Gemini dialect. Importing it loads google-genai, so only `dialects` does, off the loop."""

from contextlib import aclosing
import json
from ssl import SSLContext
from typing import Any

from google import genai
from google.genai import errors, types
import httpx

from ...model.llm import Question
from ...model.outcomes import Cause
from .providers import PROVIDERS
from .wire import (
    MAX_REPLY_BYTES,
    Completion,
    ModelError,
    count,
    failure_from,
    too_long,
    without_limits,
)

_STOPS = {
    "STOP": None,
    "MAX_TOKENS": Cause.TRUNCATED,
    **dict.fromkeys(
        ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), Cause.REFUSED
    ),
}

# A thought signature is of use only in a next turn, and would not compress.
_NOT_KEPT: dict[str, Any] = {
    "sdk_http_response": True,
    "parsed": True,
    "candidates": {"__all__": {"content": {"parts": {"__all__": {"thought_signature"}}}}},
}


class _SizeLimit(httpx.AsyncBaseTransport):
    """Sends through a shared client, and stops reading a reply that is too long."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # One chunk of a compressed reply could unpack to many times the limit.
        request.headers["Accept-Encoding"] = "identity"
        response, received = await self._http.send(request, stream=True), bytearray()
        async with aclosing(response):
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise too_long(MAX_REPLY_BYTES)
        response.headers.pop("Content-Encoding", None)
        return httpx.Response(
            response.status_code, headers=response.headers, content=bytes(received)
        )


class Gemini:
    """generateContent through google-genai."""

    def __init__(self, http: httpx.AsyncClient, tls: SSLContext, base_url: str, key: str) -> None:
        # httpx, because the aiohttp transport silently sends a dropped request again. The TLS
        # context keeps the client from reading the certificate bundle three times.
        options = types.HttpOptions(
            base_url=base_url,
            httpx_async_client=httpx.AsyncClient(transport=_SizeLimit(http), trust_env=False),
            client_args={"verify": tls},
            async_client_args={"verify": tls, "ssl": tls},
        )
        self._client = genai.Client(api_key=key, vertexai=False, http_options=options)
        # Pydantic would build these at their first use, which is on the event loop.
        for kind in (types.GenerateContentConfig, types.GenerateContentResponse):
            kind.model_rebuild()

    async def complete(self, model: str, question: Question) -> Completion:
        """Send one request."""
        provider = PROVIDERS["gemini"]
        effort = provider.effort(model, question.effort)
        level = types.ThinkingLevel(effort.upper()) if effort else None
        config = types.GenerateContentConfig(
            system_instruction=question.system,
            response_mime_type="application/json",
            response_json_schema=without_limits(question.schema, "maxLength"),
            max_output_tokens=question.output_cap(provider.cap),
            thinking_config=types.ThinkingConfig(thinking_level=level) if level else None,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        try:
            reply = await self._client.aio.models.generate_content(
                model=model, contents=question.user, config=config
            )
        except errors.APIError as error:
            headers = getattr(error.response, "headers", {})
            raise failure_from(error.code, json.dumps(error.details), headers) from None
        except (httpx.HTTPError, ValueError) as error:
            raise ModelError(Cause.UNAVAILABLE, str(error) or type(error).__name__) from None
        except LookupError, TypeError, AttributeError:
            raise ModelError(
                Cause.MALFORMED, "The reply is not what Gemini should return."
            ) from None
        return _completion(reply)


def _completion(reply: types.GenerateContentResponse) -> Completion:
    finish = reply.candidates[0].finish_reason if reply.candidates else None
    block = reply.prompt_feedback.block_reason if reply.prompt_feedback else None
    stop, text = block or finish, reply.text or ""
    cause = _STOPS.get(finish.name if finish else "", Cause.MALFORMED) if stop or not text else None
    usage = reply.usage_metadata or types.GenerateContentResponseUsageMetadata()
    output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return Completion(
        reply.model_dump_json(exclude_none=True, exclude=_NOT_KEPT),
        text,
        reply.model_version,
        Cause.REFUSED if block else cause,
        f"The reply ended with {stop.name if stop else 'no answer'}.",
        count(usage.prompt_token_count),
        count(output or None),
    )
