"""The chat completions dialect."""

from typing import Any

from aiohttp import ClientSession

from ..core.model import Question
from ..core.outcomes import Cause
from .failures import ModelError, failure_from
from .wire import MAX_OUTPUT_TOKENS, Completion, post_json

_STOPS = {"stop": None, "length": Cause.TRUNCATED, "content_filter": Cause.REFUSED}


class Chat:
    """POST /chat/completions with a strict schema."""

    def __init__(self, session: ClientSession, base_url: str, key: str) -> None:
        self._session = session
        self._url = f"{base_url.rstrip('/')}/chat/completions"
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    async def complete(self, model: str, question: Question) -> Completion:
        """Send one request."""
        schema = {"name": "answer", "strict": True, "schema": question.schema}
        body = {
            "model": model,
            "messages": [
                {"role": "system", "content": question.system},
                {"role": "user", "content": question.user},
            ],
            "max_tokens": MAX_OUTPUT_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        raw, reply = await post_json(self._session, self._url, self._headers, body)
        try:
            return _completion(raw, reply)
        except LookupError, TypeError, AttributeError:
            raise ModelError(Cause.MALFORMED, "The reply is not a chat completion.", raw) from None


def _completion(raw: str, reply: Any) -> Completion:
    if error := reply.get("error"):
        code = error.get("code")
        raise failure_from(code if isinstance(code, int) else 502, raw, {})
    choice = reply["choices"][0]
    stop = choice.get("finish_reason")
    refusal = choice["message"].get("refusal")
    usage = reply.get("usage") or {}
    return Completion(
        raw,
        str(choice["message"].get("content") or ""),
        reply.get("model"),
        Cause.REFUSED if refusal else _STOPS.get(stop, Cause.UNAVAILABLE),
        refusal or f"The reply ended with {stop}.",
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
    )
