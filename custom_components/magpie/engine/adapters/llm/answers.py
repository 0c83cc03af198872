"""Reads the one JSON object that a model was asked for, and refuses anything doubtful."""

from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
import json
import re
from typing import Any, NoReturn, Protocol, runtime_checkable

from ...model.llm import Answer, Model, Question
from ...model.outcomes import Cause

MAX_ANSWER_CHARACTERS = 50_000
_MAX_BROKEN_OBJECTS = 100
# Each family of models has its own names for the marks around its thinking, so only their
# shapes are known here: <name>, [NAME] at the very start, ◁name▷, and <|begin_name|>.
_OPENING_MARK = re.compile(r"<([\w:-]+)>|◁(\w+)▷|\A\s*\[(\w+)\]|\A\s*<\|")
_CLOSING_MARK = re.compile(r"[<\[◁]/[\w:-]+[>\]▷]|<\|(/|end)\w*\|>|<\w+\|>")


@runtime_checkable
class HasFallbacks(Protocol):
    """A model that can ask another one when an answer turns out unusable."""

    async def ask_checked(self, question: Question, check: Callable[[Answer], Answer]) -> Answer:
        """Ask, and pass each answer through `check`, which gives an unusable one a cause."""


def object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return a JSON Schema in the subset that every provider enforces."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


async def ask_for[T](
    model: Model,
    question: Question,
    read: Callable[[dict[str, Any]], T],
    optional: Collection[str] = (),
) -> tuple[T | None, Answer]:
    """Ask, and pass the answer's object to `read`, which raises ValueError if it does not fit.

    Without a result, the answer's cause says why. The `optional` keys may be left out.
    """
    keys = [key for key in question.schema["required"] if key not in optional]
    result: T | None = None

    def check(answer: Answer) -> Answer:
        nonlocal result
        if answer.cause:
            return answer
        try:
            result = read(find_object(answer.text, keys))
        except _UnfinishedThoughtError:
            return answer.unusable(Cause.TRUNCATED, "The reply ends in the middle of a thought.")
        except ValueError as error:
            return answer.unusable(Cause.MALFORMED, one_line(str(error)))
        return answer

    if isinstance(model, HasFallbacks):
        answer = await model.ask_checked(question, check)
    else:
        answer = check(await model.ask(question))
    return result, answer


def find_object(text: str, keys: list[str]) -> dict[str, Any]:
    """Return the object that ends the text, with or without a code fence, or raise ValueError.

    An object that anything follows may be a draft which the model went on to drop. Words may
    lead up to the answer, but another decision may come before it only in a closed thought.
    """
    if len(text) > MAX_ANSWER_CHARACTERS:
        raise ValueError("The answer is far too long.")
    text = text.rstrip().removesuffix("```").rstrip()
    start = _start_of_final_object(text)
    lead = _after_thoughts(text[:start])
    missing = f"The answer does not end with a valid JSON object with {', '.join(keys)}."
    if start is None or re.search(r'"\s*:\s*\Z|\[\s*\Z', lead):
        raise ValueError(missing)
    try:
        found: dict[str, Any] = _DECODER.decode(text[start:])
    except ArithmeticError, RecursionError:
        raise ValueError(missing) from None
    if not all(key in found for key in keys):
        raise ValueError(missing)
    any_key = "|".join(map(re.escape, keys))
    if re.search(rf"""["']({any_key})["']\s*:""", lead):
        raise ValueError("The answer holds more than one decision.")
    return found


def number_in(found: Mapping[str, Any], key: str, low: float, high: float) -> Decimal:
    """Return a number that lies in a range."""
    value = found.get(key)
    if isinstance(value, str):
        raise ValueError(f'{key} must be a plain number, not text in quotes: "{value}".')
    if not isinstance(value, Decimal) or not low <= value <= high:
        raise ValueError(f"{key} must be a number from {low} to {high}, not {value}.")
    return value


def text_in(found: Mapping[str, Any], key: str, limit: int = 300) -> str:
    """Return a text, on one line and cut to length."""
    if not isinstance(value := found.get(key), str):
        raise ValueError(f"{key} must be text.")
    return one_line(value, limit)


def choice_in(found: Mapping[str, Any], key: str, choices: tuple[str, ...]) -> str:
    """Return one of the choices. Not every provider keeps an enum's case."""
    if (value := text_in(found, key).lower()) not in choices:
        raise ValueError(f"{key} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def one_line(text: str, limit: int = 300) -> str:
    """Reduce text to printable characters on one line."""
    words = " ".join(text.split())[:limit]
    return "".join(filter(str.isprintable, words))


class _UnfinishedThoughtError(ValueError):
    """A mark opened a thought, and nothing closed it."""


def _start_of_final_object(text: str) -> int | None:
    decoder, end, broken = json.JSONDecoder(), 0, 0
    for match in re.finditer(r'\{\s*"', text):
        if match.start() < end:
            continue
        try:
            end = decoder.raw_decode(text, match.start())[1]
        except ValueError, RecursionError:
            if (broken := broken + 1) == _MAX_BROKEN_OBJECTS:
                break
        if end == len(text):
            return match.start()
    return None


def _after_thoughts(text: str) -> str:
    """Return what follows the last closing mark. A chat template may have sent the opening one."""
    position = 0
    while opening := _OPENING_MARK.search(text, position):
        name = next(filter(None, opening.groups()), None)
        closing = re.compile(rf"/{re.escape(name)}[>\]▷]") if name else _CLOSING_MARK
        if (closed := closing.search(text, opening.end())) is None:
            raise _UnfinishedThoughtError
        position = closed.end()
    return text[max((mark.end() for mark in _CLOSING_MARK.finditer(text)), default=0) :]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("The answer repeats a key.")
    return found


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"The answer holds {name}, which is not a number.")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats,
    parse_constant=_refuse_constant,
    parse_float=Decimal,
    parse_int=Decimal,
)
