"""The Anthropic Messages dialect."""

from ..core.json import Json
from ..core.model import Question
from ..core.outcomes import Cause
from .wire import Completion, JsonDialect, count

VERSION = "2026-10-21"
_STOPS = {
    **dict.fromkeys(("end_turn", "stop_sequence", None)),
    "max_tokens": Cause.TRUNCATED,
    "model_context_window_exceeded": Cause.TRUNCATED,
    "refusal": Cause.REFUSED,
}
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")


class Messages(JsonDialect):
    """Anthropic's API, which some gateways speak too."""

    path = "/messages"

    @staticmethod
    def headers(key: str) -> dict[str, str]:
        """Name the version, without which nothing is answered."""
        return {"anthropic-version": VERSION} | ({"x-api-key": key} if key else {})

    def request(self, model: str, question: Question) -> Json:
        """Ask for a schema. This version refuses a temperature."""
        output: Json = {"format": {"type": "json_schema", "schema": question.schema}}
        if effort := self.provider.effort(model):
            output["effort"] = effort
        return {
            "model": model,
            "max_tokens": self.provider.cap,
            "system": question.system,
            "messages": [{"role": "user", "content": question.user}],
            "output_config": output,
        }

    def completion(self, raw: str, reply: Json) -> Completion:
        """Join the text blocks, which may follow a thinking block."""
        stop, usage = reply.get("stop_reason"), reply.get("usage") or {}
        fresh = count(usage.get("input_tokens"))
        cached = sum(count(usage.get(key)) or 0 for key in _CACHED)
        return Completion(
            raw,
            "".join(block["text"] for block in reply["content"] if block["type"] == "text"),
            reply.get("model"),
            _STOPS.get(stop, Cause.MALFORMED),
            f"The reply ended with {stop}.",
            None if fresh is None else fresh + cached,
            count(usage.get("output_tokens")),
        )
