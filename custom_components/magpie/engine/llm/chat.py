"""The chat completions dialect."""

from ..core.json import Json
from ..core.model import Question
from ..core.outcomes import Cause
from .wire import Completion, JsonDialect, billed, count, failure_within, schema_format

_STOPS = {"stop": None, "length": Cause.TRUNCATED, "content_filter": Cause.REFUSED}


class Chat(JsonDialect):
    """Spoken by most providers, and by servers at home."""

    path = "/chat/completions"

    def request(self, model: str, question: Question) -> Json:
        """Ask for a strict schema, or for any JSON where that is all there is."""
        body: Json = {
            "model": model,
            "messages": [
                {"role": "system", "content": question.system},
                {"role": "user", "content": question.user},
            ],
            self.provider.cap_field: self.provider.cap,
            "response_format": {"type": "json_schema", "json_schema": schema_format(question)}
            if self.provider.takes_schema(model)
            else {"type": "json_object"},
        }
        if effort := self.provider.effort(model):
            body["reasoning_effort"] = effort
        return body

    def completion(self, raw: str, reply: Json) -> Completion:
        """Read the first choice."""
        choice = reply["choices"][0]
        if error := choice.get("error"):
            raise failure_within(error, raw)
        stop, refusal = choice.get("finish_reason"), choice["message"].get("refusal")
        usage = reply.get("usage") or {}
        prompt, total = count(usage.get("prompt_tokens")), count(usage.get("total_tokens"))
        return Completion(
            raw,
            str(choice["message"].get("content") or ""),
            reply.get("model"),
            Cause.REFUSED if refusal else _STOPS.get(stop, Cause.UNAVAILABLE),
            str(refusal or f"The reply ended with {stop}."),
            prompt,
            # xAI bills reasoning, yet leaves it out of the completion's count.
            count(total - prompt if prompt and total else usage.get("completion_tokens")),
            billed(usage),
        )
