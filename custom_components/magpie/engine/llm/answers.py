"""Reads the one JSON object that a model was asked for, and refuses anything doubtful."""

from collections.abc import Callable, Collection, Iterator, Mapping
from decimal import Decimal
from itertools import islice
import json
import re
from typing import Any, NoReturn

from ..core.model import Answer, Model, Question
from ..core.outcomes import Cause

MAX_ANSWER_CHARACTERS = 50_000
_MAX_OBJECT_STARTS = 100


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
    answer = await model.ask(question)
    if answer.cause:
        return None, answer
    text = answer.text.rpartition("</think>")[2]
    if "<think>" in text:
        return None, answer.unusable(Cause.TRUNCATED, "The reply ends in the middle of a thought.")
    keys = [key for key in question.schema["required"] if key not in optional]
    try:
        return read(find_object(text, keys)), answer
    except ValueError as error:
        return None, answer.unusable(Cause.MALFORMED, one_line(str(error)))


def find_object(text: str, keys: list[str]) -> dict[str, Any]:
    """Return the only object that has these keys. Fences and prose around it are fine."""
    if len(text) > MAX_ANSWER_CHARACTERS:
        raise ValueError("The answer is far too long.")
    for found, start, end in _objects(text):
        if all(key in found for key in keys):
            any_key = "|".join(map(re.escape, keys))
            if re.search(rf"""["']({any_key})["']\s*:""", text[:start] + text[end:]):
                raise ValueError("The answer holds more than one decision.")
            return found
    raise ValueError(f"The answer holds no valid JSON object with {', '.join(keys)}.")


def number_in(found: Mapping[str, Any], key: str, low: float, high: float) -> Decimal:
    """Return a number that lies in a range."""
    value = found.get(key)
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


def _objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    end = 0
    for match in islice(re.finditer(r'\{\s*"', text), _MAX_OBJECT_STARTS):
        if match.start() < end:
            continue
        try:
            found, end = _DECODER.raw_decode(text, match.start())
        except json.JSONDecodeError, RecursionError, ArithmeticError:
            continue
        yield found, match.start(), end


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
