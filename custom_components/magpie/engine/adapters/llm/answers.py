"""Reads the one JSON object that a model was asked for, and refuses anything doubtful."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
import json
import re
from typing import Any, NoReturn

from ...model.llm import Answer, Model, Question
from ...model.outcomes import Cause
from ...model.text import one_line, shortened

MAX_ANSWER_CHARACTERS = 50_000
# Marks only let an answer through: under one that is not known here, a thought is just words.
# They come as <think>, [THINK], ◁think▷ and <|begin_of_thought|>, or as a chat template's channels.
_THINKING = r"[\w:-]{0,20}(?:think|thought|reasoning|reflection|analysis|scratchpad)[\w:-]{0,20}"
_THOUGHT_MARK = re.compile(
    rf"(?P<closing>[<\[◁]\|?(?:/|end){_THINKING}\|?[>\]▷]"
    r"|<channel\|>|<\|channel\|>final<\|message\|>)"
    rf"|[<\[◁]\|?{_THINKING}(?: [^<>\n]{{0,80}})?\|?[>\]▷]|<\|channel\|?>(?:thought|analysis)",
    re.IGNORECASE,
)
_OPENING_FENCE = re.compile(r"\A```(?:json)?", re.IGNORECASE)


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

    answer = await model.ask(question, check)
    return result, answer


_TEST = Question(
    'This is a connection test. Answer with the JSON object {"action": "hold"}.',
    "Give your answer.",
    object_schema(action={"type": "string", "enum": ["hold"]}),
)


async def try_model(model: Model) -> Answer:
    """Make one small call. Any one JSON object shows that a model is reached and understood."""
    return (await ask_for(model, _TEST, dict, optional=["action"]))[1]


def find_object(text: str, keys: list[str]) -> dict[str, Any]:
    """Return the object that is the whole reply, or raise ValueError.

    Only closed thoughts may come before it, and only a code fence around it. With any other
    words, it may be a draft or an example that the model does not mean.
    """
    if len(text) > MAX_ANSWER_CHARACTERS:
        raise ValueError("The answer is far too long.")
    for rest in _without_thoughts(text):
        with suppress(json.JSONDecodeError, ArithmeticError, RecursionError):
            found = _DECODER.decode(_OPENING_FENCE.sub("", rest.strip()).removesuffix("```"))
            if isinstance(found, dict) and all(key in found for key in keys):
                return found
    raise ValueError(
        f"The answer must be one valid JSON object with {', '.join(keys)}, and no words around it."
    )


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
    return shortened(value, limit)


def choice_in(found: Mapping[str, Any], key: str, choices: tuple[str, ...]) -> str:
    """Return one of the choices. Not every provider keeps an enum's case."""
    if (value := text_in(found, key).lower()) not in choices:
        raise ValueError(f"{key} must be one of {', '.join(choices)}, not {value!r}.")
    return value


class _UnfinishedThoughtError(ValueError):
    """A mark opened a thought, and nothing closed it."""


def _without_thoughts(text: str) -> Iterator[str]:
    """Yield the text, and then what is left after each of the thoughts that it begins with."""
    yield text
    depth = end = 0
    after_words = False
    for mark in _THOUGHT_MARK.finditer(text):
        if not mark["closing"]:
            after_words |= not depth and bool(text[end : mark.start()].strip())
            depth += 1
        elif depth > 1:
            depth -= 1
        elif after_words or (end and not depth):
            return
        else:
            # The first thought needs no opening mark, which a chat template may have sent.
            depth, end = 0, mark.end()
            yield text[end:]
    if depth:
        raise _UnfinishedThoughtError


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
