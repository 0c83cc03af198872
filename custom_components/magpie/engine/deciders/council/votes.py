"""Asks one agent about one pair."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from ...core.decisions import Situation
from ...core.market import Pair
from ...core.model import Answer, Model, Question, answering
from ...llm.answers import ask_for, choice_in, number_in, object_schema, text_in
from ..briefing import (
    context_section,
    headlines_section,
    lessons_section,
    market_section,
    sleeve_section,
    time_line,
)
from ..wording import FRACTION, QUOTES_ARE_DATA, paragraphs
from .charter import Agent

SIGNS = {"buy": 1, "sell": -1, "hold": 0}
MAX_TEXT = 1_000
_FORMAT = f"""\
{QUOTES_ARE_DATA}
Whatever is said above about a format, answer with one JSON object and nothing else:"""
VOTE = f"""{_FORMAT}
- action: buy, sell or hold. The portfolio is long only, so sell means to be out of the coin.
- confidence: from 0 to 1. The chance that this call turns out right at the horizon.
- reason: one or two short sentences for the owner."""
VETO = f"""{_FORMAT}
- veto: true to forbid buying now, or false. A veto never stops a sale.
- reason: one or two short sentences for the owner."""
PROSE = f"""{_FORMAT}
- text: your words, in plain text of at most 120 words."""

_TEXT = {"type": "string"}
_VOTE = object_schema(
    action={"type": "string", "enum": list(SIGNS)},
    confidence=FRACTION,
    reason=_TEXT,
)
_VETO = object_schema(veto={"type": "boolean"}, reason=_TEXT)


class Vote(NamedTuple):
    """An agent's word. A veto agent's `action` is `veto` or `allow`; one that failed has none."""

    agent: Agent
    model: str
    answer: Answer
    action: str | None = None
    confidence: Decimal = Decimal(0)
    reason: str = ""


async def ask_agent(agent: Agent, model: Model, situation: Situation, pair: Pair) -> Vote:
    """Return an agent's vote. It sees its own feeds, and no other agent's vote."""
    rules, schema, read = (VETO, _VETO, _read_veto) if agent.is_veto else (VOTE, _VOTE, _read_vote)
    question = Question(f"{agent.prompt}\n\n{rules}", _briefing(agent, situation, pair), schema)
    said, answer = await ask_for(model, question, read)
    return Vote(agent, answering(model, answer), answer, *(said or ()))


async def ask_for_prose(model: Model, prompt: str, facts: str) -> tuple[str | None, Answer]:
    """Have a model write about something that is already settled."""
    question = Question(f"{prompt}\n\n{PROSE}", facts, object_schema(text=_TEXT))
    return await ask_for(model, question, _read_prose)


def _briefing(agent: Agent, situation: Situation, pair: Pair) -> str:
    feeds, narrowed = agent.feeds or (), replace(situation, pairs=(pair,))
    silent = [name for name in feeds if name not in situation.snapshot.readings]
    return paragraphs(
        f"{time_line(situation)} The council is deciding on {pair}.",
        sleeve_section(situation),
        market_section(situation, [pair]),
        context_section(narrowed, feeds),
        headlines_section(narrowed, feeds),
        f"These sources have no data now: {', '.join(silent)}." if silent else "",
        lessons_section(situation),
    )


def _read_vote(found: Mapping[str, Any]) -> tuple[str, Decimal, str]:
    # The floor is a percentage, so many a user's prompt asks for one.
    confidence = number_in(found, "confidence", 0, 100)
    fraction = confidence / 100 if confidence > 1 else confidence
    return choice_in(found, "action", tuple(SIGNS)), round(fraction, 6), text_in(found, "reason")


def _read_veto(found: Mapping[str, Any]) -> tuple[str, Decimal, str]:
    if not isinstance(found["veto"], bool):
        raise ValueError("veto must be true or false.")
    return "veto" if found["veto"] else "allow", Decimal(1), text_in(found, "reason")


def _read_prose(found: Mapping[str, Any]) -> str:
    if not (text := text_in(found, "text", MAX_TEXT)):
        raise ValueError("The text is empty.")
    return text
