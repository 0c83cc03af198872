"""Has a model look back: it rewrites the note for its later decisions, or reflects on some."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..adapters.llm.answers import ask_for, object_schema, text_in
from ..model.llm import Answer, Model, Question, answering
from ..model.records import Note, State
from ..model.state import StateKey
from ..model.text import QUOTES_ARE_DATA

# A trader's present note. Its name is also the kind of the notes that keep every version.
LESSONS = StateKey("lessons", str)
# The kind of the notes in which a decider says what it changed by itself.
ADJUSTMENT = "adjustment"
# Who a version names in place of a model, when it was written by hand.
BY_OWNER = "Owner"
MAX_WORDS = 200
MAX_CHARACTERS = 2_000
INSTRUCTIONS = f"""\
You trade a small spot crypto portfolio, and this is a review of your own record.
Rewrite your lessons note. It is shown to you before each later decision, and it is all that you \
will remember of this review. Keep what still holds, drop what the record contradicts, and be \
specific. A handful of trades is mostly luck, so draw no rule from it.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- lessons: the whole new note, in plain text of at most {MAX_WORDS} words."""
MAX_REFLECTION = 600
REFLECT = f"""\
You look back on trading decisions that have already been made. This is for the record only.
Say what was read well, what was missed, and whether luck would explain the result.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- reflection: two or three short sentences."""


class Revision(NamedTuple):
    """A new note and the records that store it. With neither, the answer's cause says why."""

    text: str | None
    answer: Answer
    records: tuple[State | Note, ...] = ()


async def revise_lessons(
    model: Model, trader: str, old: str | None, report: str, time: int
) -> Revision:
    """Show a model a report on its record, and ask for a new note.

    It changes nothing: the caller stores the records, and the answer's attempts.
    """
    note = f'YOUR PRESENT NOTE\n"{old}"' if old else "You have no note yet."
    schema = object_schema(lessons={"type": "string"})
    question = Question(INSTRUCTIONS, f"{report}\n\n{note}", schema)
    text, answer = await ask_for(model, question, _read_note)
    if text is None:
        return Revision(None, answer)
    return Revision(text, answer, lessons_records(trader, text, answering(model, answer), time))


def lessons_records(trader: str, text: str, author: str, time: int) -> tuple[State, Note]:
    """Return what stores a new note and keeps its version. Empty text clears the note."""
    version = Note(LESSONS.name, trader, time, {"text": text, "model": author})
    return LESSONS.record(text or None, trader), version


async def reflect(model: Model, facts: str) -> tuple[dict[str, Any], Answer]:
    """Return a reflection as JSON, in which `cause` says why there is no `text`."""
    question = Question(REFLECT, facts, object_schema(reflection={"type": "string"}))
    text, answer = await ask_for(
        model, question, lambda found: text_in(found, "reflection", MAX_REFLECTION)
    )
    return {"text": text, "model": answering(model, answer), "cause": answer.cause}, answer


def _read_note(found: Mapping[str, Any]) -> str:
    if not (words := text_in(found, "lessons", MAX_CHARACTERS).split()):
        raise ValueError("The note is empty.")
    return " ".join(words[:MAX_WORDS])
