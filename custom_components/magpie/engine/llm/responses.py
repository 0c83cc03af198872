"""The Responses dialect."""

from ..core.json import Json
from ..core.model import Question
from ..core.outcomes import Cause
from .wire import Completion, JsonDialect, billed, count, schema_format

_STOPS = {
    "completed": None,
    "max_output_tokens": Cause.TRUNCATED,
    "content_filter": Cause.REFUSED,
    "reasoning_deadline_exceeded": Cause.TIMEOUT,
}


class Responses(JsonDialect):
    """OpenAI's newer API, and Perplexity's only one."""

    path = "/responses"

    def request(self, model: str, question: Question) -> Json:
        """Ask for a strict schema, and for nothing to be kept."""
        body: Json = {
            "preset" if model in self.provider.presets else "model": model,
            "instructions": question.system,
            "input": question.user,
            "max_output_tokens": self.provider.cap,
            "store": False,
        }
        if self.provider.chat_style_format:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": schema_format(question),
            }
        else:
            body["text"] = {"format": {"type": "json_schema", **schema_format(question)}}
        if effort := self.provider.effort(model):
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
            Cause.REFUSED if refusals else _STOPS.get(stop, Cause.UNAVAILABLE),
            " ".join(refusals) or f"The reply ended with {stop}.",
            count(usage.get("input_tokens")),
            count(usage.get("output_tokens")),
            billed(usage),
        )
