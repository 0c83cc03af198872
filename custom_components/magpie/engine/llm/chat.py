"""The chat completions dialect."""

from ..core.json import Json
from ..core.model import Question
from ..core.outcomes import Cause
from .wire import Completion, JsonDialect, billed, count, failure_within, schema_format

_STOPS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence")),
    "length": Cause.TRUNCATED,
    "content_filter": Cause.REFUSED,
}
_THINKING_FIELDS = ("reasoning_content", "reasoning")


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
        text = _text_of(choice["message"].get("content"))
        cause, message = _ending(choice, text)
        usage = reply.get("usage") or {}
        prompt, total = count(usage.get("prompt_tokens")), count(usage.get("total_tokens"))
        return Completion(
            raw,
            text,
            reply.get("model"),
            cause,
            message,
            prompt,
            # xAI bills reasoning, yet leaves it out of the completion's count.
            count(total - prompt if prompt and total else usage.get("completion_tokens")),
            billed(usage),
        )


def _text_of(content: str | list[Json] | None) -> str:
    """Return a message's text. Of a list of parts, those that hold thinking are left out."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return str(content or "")


def _ending(choice: Json, text: str) -> tuple[Cause | None, str]:
    """Return why a choice is no answer, if it is not. Some servers give no finish reason."""
    stop, message = choice.get("finish_reason") or "", choice["message"]
    if refusal := message.get("refusal"):
        return Cause.REFUSED, str(refusal)
    thinking = next((field for field in _THINKING_FIELDS if message.get(field)), None)
    cause = _STOPS.get(stop, Cause.UNAVAILABLE) if stop or not (text or thinking) else None
    if thinking and not (cause or text.strip()):
        return Cause.MALFORMED, (
            f"The reply has text only in {thinking}, which is thinking and not an answer."
            " Turn the model's thinking off at the server, or choose another model."
        )
    return cause, f"The reply ended with {stop or 'no answer'}."
