"""The JSON dialects: chat completions, Anthropic's Messages, and Responses."""

from ...model.json import Json
from ...model.llm import Question
from ...model.outcomes import Cause
from .wire import Completion, JsonDialect, billed, count, failure_within, schema_format

_CHAT_STOPS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence")),
    "length": Cause.TRUNCATED,
    "content_filter": Cause.REFUSED,
}
_THINKING_FIELDS = ("reasoning_content", "reasoning")
MESSAGES_VERSION = "2026-10-21"
_MESSAGES_STOPS = {
    **dict.fromkeys(("end_turn", "stop_sequence", None)),
    "max_tokens": Cause.TRUNCATED,
    "model_context_window_exceeded": Cause.TRUNCATED,
    "refusal": Cause.REFUSED,
}
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")
_RESPONSES_STOPS = {
    "completed": None,
    "max_output_tokens": Cause.TRUNCATED,
    "content_filter": Cause.REFUSED,
    "reasoning_deadline_exceeded": Cause.TIMEOUT,
}


class Chat(JsonDialect):
    """Spoken by most providers, and by servers at home."""

    path = "/chat/completions"
    bounds_lists = True

    def request(self, model: str, question: Question) -> Json:
        """Ask for a strict schema, or for any JSON where that is all there is."""
        body: Json = {
            "model": model,
            "messages": [
                {"role": "system", "content": question.system},
                {"role": "user", "content": question.user},
            ],
            self.provider.cap_field: question.output_cap(self.provider.cap),
            "response_format": {"type": "json_schema", "json_schema": schema_format(question)}
            if self.provider.takes_schema(model)
            else {"type": "json_object"},
        }
        if effort := self.provider.effort(model, question.effort):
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


class Messages(JsonDialect):
    """Anthropic's API, which some gateways speak too."""

    path = "/messages"

    @staticmethod
    def headers(key: str) -> dict[str, str]:
        """Name the version, without which nothing is answered."""
        return {"anthropic-version": MESSAGES_VERSION} | ({"x-api-key": key} if key else {})

    def request(self, model: str, question: Question) -> Json:
        """Ask for a schema. This version refuses a temperature."""
        output: Json = {"format": {"type": "json_schema", "schema": question.schema}}
        if effort := self.provider.effort(model, question.effort):
            output["effort"] = effort
        return {
            "model": model,
            "max_tokens": question.output_cap(self.provider.cap),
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
            _MESSAGES_STOPS.get(stop, Cause.MALFORMED),
            f"The reply ended with {stop}.",
            None if fresh is None else fresh + cached,
            count(usage.get("output_tokens")),
        )


class Responses(JsonDialect):
    """OpenAI's newer API, and Perplexity's only one."""

    path = "/responses"

    def request(self, model: str, question: Question) -> Json:
        """Ask for a strict schema, and for nothing to be kept."""
        body: Json = {
            "preset" if model in self.provider.presets else "model": model,
            "instructions": question.system,
            "input": question.user,
            "max_output_tokens": question.output_cap(self.provider.cap),
            "store": False,
        }
        if self.provider.chat_style_format:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": schema_format(question),
            }
        else:
            body["text"] = {"format": {"type": "json_schema", **schema_format(question)}}
        if effort := self.provider.effort(model, question.effort):
            body["reasoning"] = {"effort": effort}
        return body

    def completion(self, raw: str, reply: Json) -> Completion:
        """Join the text of the messages, which may follow reasoning and searches."""
        messages = (item for item in reply["output"] if item["type"] == "message")
        parts = [part for message in messages for part in message["content"]]
        refusals = [str(part.get("refusal")) for part in parts if part["type"] == "refusal"]
        stop = (reply.get("incomplete_details") or {}).get("reason") or reply["status"]
        usage = reply.get("usage") or {}
        return Completion(
            raw,
            "".join(part["text"] for part in parts if part["type"] == "output_text"),
            reply.get("model"),
            Cause.REFUSED if refusals else _RESPONSES_STOPS.get(stop, Cause.UNAVAILABLE),
            " ".join(refusals) or f"The reply ended with {stop}.",
            count(usage.get("input_tokens")),
            count(usage.get("output_tokens")),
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
    cause = _CHAT_STOPS.get(stop, Cause.UNAVAILABLE) if stop or not (text or thinking) else None
    if thinking and not (cause or text.strip()):
        return Cause.MALFORMED, (
            f"The reply has text only in {thinking}, which is thinking and not an answer."
            " Turn the model's thinking off at the server, or choose another model."
        )
    return cause, f"The reply ended with {stop or 'no answer'}."
