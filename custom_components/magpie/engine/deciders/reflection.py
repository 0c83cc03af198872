"""Has a model look back on its answers. What it says is kept, and never shown to it again."""

from typing import Any

from ..core.model import Answer, Model, Question, answering
from ..llm.answers import ask_for, object_schema, text_in
from .wording import QUOTES_ARE_DATA

MAX_CHARACTERS = 600
INSTRUCTIONS = f"""\
You look back on trading decisions that have already been made. This is for the record only.
Say what was read well, what was missed, and whether luck would explain the result.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- reflection: two or three short sentences."""


async def reflect(model: Model, facts: str) -> tuple[dict[str, Any], Answer]:
    """Return a reflection as JSON, in which `cause` says why there is no `text`."""
    question = Question(INSTRUCTIONS, facts, object_schema(reflection={"type": "string"}))
    text, answer = await ask_for(
        model, question, lambda found: text_in(found, "reflection", MAX_CHARACTERS)
    )
    return {"text": text, "model": answering(model, answer), "cause": answer.cause}, answer
