"""Counts the votes on one pair."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from ...core.decisions import Decision, failed
from ...core.market import Pair
from ...core.money import ZERO
from ...core.outcomes import PASSING_CAUSES, Cause
from .charter import Charter
from .votes import SIGNS, Vote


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
        """Why nothing may be bought, if the veto agent objects or could not be asked."""
        if (veto := self._veto) is None or veto.action == "allow":
            return None
        if veto.action:
            return f'{veto.agent.name} vetoed it: "{veto.reason}"'
        return f"{veto.agent.name}, which has the veto, gave no answer ({veto.answer.cause})."

    @property
    def tally(self) -> str:
        """Each agent's vote in a few words."""
        return ", ".join(
            f"{vote.agent.name} {vote.action} {vote.confidence:.0%}"
            if vote.action
            else f"{vote.agent.name} no answer ({vote.answer.cause})"
            for vote in self._votes
        )

    def failure(self) -> Decision | None:
        """Return the failure, if too few agents answered."""
        if self._majority([vote for vote in self._votes if vote.action]):
            return None
        answers = [vote.answer for vote in self._votes if not vote.action]
        causes = {answer.cause for answer in answers}
        # A shared cause is named, so that an outage is tried again and a bad key gets its repair.
        shared = answers[0].cause if len(causes) == 1 or causes <= PASSING_CAUSES else None
        message = f"Too few agents answered on {self.pair}: {self.tally}. {answers[0].message}"
        wait = max(answer.retry_after or 0 for answer in answers)
        return failed(shared or Cause.NO_QUORUM, message.strip())._replace(retry_after=wait)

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
            "veto": self._veto and {**_said(self._veto), "vetoed": self.objection is not None},
        }

    def _majority(self, votes: Iterable[Vote]) -> bool:
        return 2 * _weight(votes) > _weight(self._votes)

    def _score(self) -> Decimal:
        beliefs = [(v.agent.weight * v.confidence, SIGNS[str(v.action)]) for v in self._counted]
        total = sum(belief for belief, _ in beliefs)
        return sum((belief * sign for belief, sign in beliefs), ZERO) / total if total else ZERO


def _weight(votes: Iterable[Vote]) -> Decimal:
    return sum((vote.agent.weight for vote in votes), ZERO)


def _said(vote: Vote) -> dict[str, Any]:
    who = {"agent": vote.agent.name, "model": vote.model}
    return {**who, "reason": vote.reason, "cause": vote.answer.cause}
