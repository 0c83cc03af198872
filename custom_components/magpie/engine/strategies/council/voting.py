"""Asks each agent about a pair, and counts the votes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from statistics import fmean
from typing import Any, NamedTuple

from ...adapters.llm.answers import ask_for, choice_in, number_in, object_schema, text_in
from ...adapters.llm.pricing import CallSize
from ...model.decisions import Decision, DecisionContext, Sleeve, failed
from ...model.llm import Answer, Model, Question, answering
from ...model.market import Pair
from ...model.money import ONE, ZERO
from ...model.outcomes import PASSING_CAUSES, Cause
from ...model.strategy import Strategy
from ...model.text import FRACTION, QUOTES_ARE_DATA, paragraphs
from ..briefing import (
    SLEEVE_TOKENS,
    USUAL_PROMPT,
    context_section,
    feed_tokens,
    headlines_section,
    lessons_section,
    market_section,
    sleeve_section,
    text_tokens,
    time_line,
)
from .charter import Agent, Charter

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


async def ask_agent(agent: Agent, model: Model, context: DecisionContext, pair: Pair) -> Vote:
    """Return an agent's vote. It sees its own feeds, and no other agent's vote."""
    rules, schema, read = (VETO, _VETO, _read_veto) if agent.is_veto else (VOTE, _VOTE, _read_vote)
    question = Question(f"{agent.prompt}\n\n{rules}", _briefing(agent, context, pair), schema)
    said, answer = await ask_for(model, question, read)
    return Vote(agent, answering(model, answer), answer, *(said or ()))


def vote_size(strategy: Strategy, sleeve: Sleeve, coins: int) -> CallSize:
    """Return the mean size of the agents' calls, each of which is about one coin."""
    own = fmean(
        text_tokens(agent.prompt, VOTE, sleeve.mandate) + feed_tokens(agent.feeds or (), 1)
        for agent in strategy.options["charter"].agents
    )
    # An agent is told of no limits, exits or results.
    return CallSize(round(own) + SLEEVE_TOKENS // 2 + USUAL_PROMPT.market_tokens(1))


async def ask_for_prose(model: Model, prompt: str, facts: str) -> tuple[str | None, Answer]:
    """Have a model write about something that is already settled."""
    question = Question(f"{prompt}\n\n{PROSE}", facts, object_schema(text=_TEXT))
    return await ask_for(model, question, _read_prose)


def _briefing(agent: Agent, context: DecisionContext, pair: Pair) -> str:
    feeds, narrowed = agent.feeds or (), replace(context, pairs=(pair,))
    silent = [name for name in feeds if name not in context.snapshot.readings]
    return paragraphs(
        f"{time_line(context)} The council is deciding on {pair}.",
        sleeve_section(context),
        market_section(context, [pair]),
        context_section(narrowed, feeds),
        headlines_section(narrowed, feeds),
        f"These sources have no data now: {', '.join(silent)}." if silent else "",
        lessons_section(context),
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


class Ballot:
    """`score` runs from -1 to 1, and is None unless most of the weight cleared the floor."""

    def __init__(self, charter: Charter, pair: Pair, votes: Sequence[Vote]) -> None:
        self.pair = pair
        self._charter = charter
        self._votes = [vote for vote in votes if not vote.agent.is_veto]
        self._veto = next((vote for vote in votes if vote.agent.is_veto), None)
        self._counted = [v for v in self._votes if v.action and v.confidence >= charter.floor]
        self.score = self._score() if self._majority(self._counted) else None

    @property
    def confidence(self) -> float:
        """The counted agents' mean confidence, by weight."""
        belief = sum(vote.agent.weight * vote.confidence for vote in self._counted)
        return round(float(belief / _weight(self._counted)), 4)

    @property
    def objection(self) -> str | None:
        """Why nothing may be bought, if the veto agent objects."""
        if self._veto and self._veto.action == "veto":
            return f'{self._veto.agent.name} vetoed it: "{self._veto.reason}"'
        return None

    @property
    def silent_veto(self) -> Vote | None:
        """The veto agent's vote, if it gave no answer."""
        return self._veto if self._veto and not self._veto.action else None

    @property
    def missing(self) -> list[Vote]:
        """The votes of the agents that have a weight and gave no answer."""
        return [vote for vote in self._votes if vote.agent.weight and not vote.action]

    @property
    def has_quorum(self) -> bool:
        """Whether most of the weight answered."""
        return self._majority([vote for vote in self._votes if vote.action])

    @property
    def summary(self) -> str:
        """Each agent's vote in a few words."""
        return ", ".join(
            f"{vote.agent.name} {vote.action} {vote.confidence:.0%}"
            if vote.action
            else f"{vote.agent.name} no answer ({vote.answer.cause})"
            for vote in self._votes
        )

    def completed(self, action: str) -> Ballot:
        """Return the ballot as it would be had each missing agent been sure of an action."""
        votes = [v if v.action else v._replace(action=action, confidence=ONE) for v in self._votes]
        return Ballot(self._charter, self.pair, [*votes, self._veto] if self._veto else votes)

    def as_json(self, narrative: str | None) -> dict[str, Any]:
        """Describe it for the diary."""
        votes = [
            {
                **_said(vote),
                "weight": float(vote.agent.weight),
                "action": vote.action,
                "confidence": float(vote.confidence) if vote.action else None,
                "counted": vote in self._counted,
            }
            for vote in self._votes
        ]
        return {
            "pair": self.pair,
            "score": None if self.score is None else round(float(self.score), 4),
            "threshold": float(self._charter.threshold),
            "floor": float(self._charter.floor),
            "narrative": narrative,
            "votes": votes,
            "veto": self._veto and {**_said(self._veto), "vetoed": self._veto.action != "allow"},
        }

    def _majority(self, votes: Iterable[Vote]) -> bool:
        return 2 * _weight(votes) > _weight(self._votes)

    def _score(self) -> Decimal:
        beliefs = [(v.agent.weight * v.confidence, SIGNS[str(v.action)]) for v in self._counted]
        total = sum(belief for belief, _ in beliefs)
        return sum((belief * sign for belief, sign in beliefs), ZERO) / total if total else ZERO


def failure_of(votes: Sequence[Vote], message: str) -> Decision:
    """Return the failure that follows from some agents' giving no answer."""
    answers = [vote.answer for vote in votes]
    causes = {answer.cause for answer in answers}
    # A shared cause is named, so that an outage is tried again and a bad key gets its repair.
    shared = answers[0].cause if len(causes) == 1 or causes <= PASSING_CAUSES else None
    return failed(shared or Cause.NO_QUORUM, f"{message} {answers[0].message}".strip())._replace(
        retry_after=max(answer.retry_after or 0 for answer in answers), model=models_of(votes)
    )


def models_of(votes: Iterable[Vote]) -> str:
    """Name the models behind some votes, each once."""
    return ", ".join(dict.fromkeys(vote.model for vote in votes))


def _weight(votes: Iterable[Vote]) -> Decimal:
    return sum((vote.agent.weight for vote in votes), ZERO)


def _said(vote: Vote) -> dict[str, Any]:
    who = {"agent": vote.agent.name, "model": vote.model}
    return {**who, "reason": vote.reason, "cause": vote.answer.cause}
