"""Turns a council's votes into a decision."""

from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

from ...model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    Sleeve,
    failed,
    hold,
    propose,
)
from ...model.jobs import side_by_side
from ...model.json import Json
from ...model.llm import Model, Models, answering
from ...model.market import Pair
from ...model.money import ONE
from ...model.orders import Side
from ...model.outcomes import Cause, Outcome
from ...model.policy import Policy
from ...model.state import Memory
from ..base import Abstention, DeciderKind, required
from ..briefing import TIMEFRAMES, tradable_pairs
from .charter import COUNCIL_KEYS, Charter
from .reports import (
    FAILING_AGENTS,
    REFLECTIONS,
    SUMMARY,
    SUNDAY,
    AgentMonitor,
    CouncilReports,
    record_failing_agents,
    reports_view,
)
from .voting import Ballot, Vote, ask_agent, ask_for_prose, failure_of, models_of, vote_size

# An agent that lists no other feeds judges the candles, to which these only add.
_CHART_FEEDS = {"depth", "funding"}


class Council(Decider):
    """Asks all agents at once, for each of its pairs and any other that it still holds."""

    timeframes = tuple(TIMEFRAMES)

    def __init__(self, charter: Charter, models: Models) -> None:
        """Raise RefusalError if an agent's provider has not been set up."""
        self.charter = charter
        self.models = models
        labels = {seat: seat.model_in(models).label for seat in charter.seats}
        names = dict.fromkeys(labels[agent] for agent in charter.agents)
        self._label = f"council of {', '.join(names)}"

    @property
    def label(self) -> str:
        """Its agents' models."""
        return self._label

    async def decide(self, context: DecisionContext) -> Decision:
        """Hold a vote on each pair."""
        pairs = [
            pair
            for pair in tradable_pairs(context)
            if pair in context.pairs or context.position(pair)
        ]
        if not pairs:
            return failed(Cause.NO_PRICES, "None of its pairs has fresh prices.")
        sessions = await side_by_side([self._vote_on(context, pair) for pair in pairs])
        decision = _joined([each for each, _ in sessions])
        votes = [vote for _, own in sessions for vote in own]
        return decision._replace(records=record_failing_agents(context, votes, decision.cause))

    def view(self, memory: Memory) -> Json:
        """Return its latest reflections and weekly summary."""
        return reports_view(memory)

    async def _vote_on(self, context: DecisionContext, pair: Pair) -> tuple[Decision, list[Vote]]:
        """Return the decision on one pair, and the word of everyone who was asked."""
        charter, deep = self.charter, context.sleeve.deep
        seats = [(agent, agent.model_in(self.models, deep=deep)) for agent in charter.agents]
        votes = await side_by_side([ask_agent(*seat, context, pair) for seat in seats])
        ballot = Ballot(charter, pair, votes)
        decision = self._decision(context, ballot)
        asked, narrative = list(votes), None
        if (narrator := charter.narrator) and decision.outcome is not Outcome.FAILED:
            said = (f'{v.agent.name}, {v.action}: "{v.reason}"' for v in votes if v.action)
            facts = "\n".join(("THE AGENTS", *said, "", "THE RESULT", _result(decision)))
            model = narrator.model_in(self.models, deep=deep)
            narrative, answer = await ask_for_prose(model, narrator.prompt, facts)
            asked.insert(0, Vote(narrator, answering(model, answer), answer))
        detail = {"council": ballot.as_json(narrative)}
        fallback = next((vote.answer.fallback for vote in votes if vote.answer.fallback), None)
        decision = decision._replace(
            model=decision.model or models_of(vote for vote in votes if not vote.agent.is_veto),
            proposals=[proposal._replace(detail=detail) for proposal in decision.proposals],
            attempts=[attempt for vote in asked for attempt in vote.answer.attempts],
            detail=detail,
        )
        return decision.by_fallback(fallback), asked

    def _decision(self, context: DecisionContext, ballot: Ballot) -> Decision:
        """Return what the votes come to, or a failure if a missing answer prevents a trade."""
        votes = f"on {ballot.pair}: {ballot.summary}."
        if not ballot.has_quorum:
            return failure_of(ballot.missing, f"Too few agents answered {votes}")
        decision = self._by_score(context, ballot)
        buys = any(proposal.side is Side.BUY for proposal in decision.proposals)
        if buys and (veto := ballot.silent_veto):
            message = f"{veto.agent.name}, which has the veto, gave no answer to a buy {votes}"
            return failure_of([veto], message)
        if ballot.missing and not decision.proposals:
            extremes = (self._by_score(context, ballot.completed(side)) for side in Side)
            if any(proposal.vetoed is None for each in extremes for proposal in each.proposals):
                return failure_of(ballot.missing, f"A missing vote could have traded {votes}")
        return decision

    def _by_score(self, context: DecisionContext, ballot: Ballot) -> Decision:
        pair, score, threshold = ballot.pair, ballot.score, self.charter.threshold
        if score is None:
            floor = f"{self.charter.floor:.0%}"
            return hold(f"On {pair}, too few agents are {floor} sure: {ballot.summary}.")
        reason = f"{pair} scores {score:+.2f}, with the threshold at {threshold}: {ballot.summary}."
        if score <= -threshold:
            if not context.position(pair):
                return hold(f"{reason} There is nothing to sell.")
            return propose(Proposal(Side.SELL, pair, ONE, reason, ballot.confidence))
        if score < threshold:
            return hold(reason)
        if (funds := _shortfall(context, pair, score)) is None:
            return hold(f"{reason} The position is large enough already.")
        fraction, objection = context.share_of_cash(funds), ballot.objection
        return propose(
            Proposal(Side.BUY, pair, fraction, reason, ballot.confidence, None, objection)
        )


def _shortfall(context: DecisionContext, pair: Pair, score: Decimal) -> Decimal | None:
    """Return what brings a position up to its target, or None if it is as good as there."""
    snapshot, most = context.snapshot, context.risk.max_position_pct or 100
    quote = snapshot.quotes[pair]
    held = sum(book.volume(pair) for book in context.books.values()) * quote.mid
    funds = context.priced_equity() * most / 100 * score - held
    smallest = context.smallest_buy(pair)
    return None if funds <= 0 or (context.position(pair) and funds < smallest) else funds


def _result(decision: Decision) -> str:
    if not decision.proposals:
        return f"Hold. {decision.reason}"
    (proposal,) = decision.proposals
    return f"{proposal.side.capitalize()}. {proposal.reason} {proposal.vetoed or ''}"


def _joined(decisions: Sequence[Decision]) -> Decision:
    """Make one decision of each pair's. A failure on one is never hidden by the others."""
    trades = [proposal for each in decisions for proposal in each.proposals]
    attempts = [attempt for each in decisions for attempt in each.attempts]
    rest = sorted(
        (each for each in decisions if each.outcome), key=lambda each: each.outcome is Outcome.HELD
    )
    if not rest:
        return propose(*trades)._replace(attempts=attempts, model=decisions[0].model)
    first, *others = rest
    detail = dict(first.detail or {})
    if others:
        detail["other_votes"] = [each.detail["council"] for each in others if each.detail]
    reason = " ".join(filter(None, (each.reason for each in rest)))
    return first._replace(proposals=trades, attempts=attempts, reason=reason, detail=detail)


def _asks(options: Mapping[str, Any], models: Models, sleeve: Sleeve) -> Sequence[Model]:
    charter: Charter = options["charter"]
    return [seat.model_in(models, deep=sleeve.deep) for seat in charter.seats] * charter.pairs


def _least_buy(options: Mapping[str, Any], risk: Policy, sleeve: Decimal, pairs: int) -> Decimal:
    charter: Charter = options["charter"]
    return charter.threshold * (risk.max_position_pct or 100) / 100


def _without_feeds(options: Mapping[str, Any], lacking: Set[str]) -> Abstention | None:
    """Unseat each voter that has nothing to judge by. It could only hold, and outweigh the rest."""
    charter: Charter = options["charter"]
    absent = [
        agent
        for agent in charter.agents
        if not agent.is_veto and (feeds := {*(agent.feeds or ())}) - _CHART_FEEDS
        if feeds <= lacking
    ]
    if not absent:
        return None
    seated = tuple(agent for agent in charter.agents if agent not in absent)
    weights = {agent.name: agent.weight for agent in seated if agent.weight and not agent.is_veto}
    return Abstention(
        [agent.name for agent in absent],
        {name: weight / sum(weights.values()) for name, weight in weights.items()},
        {**options, "charter": charter._replace(agents=seated)},
    )


KIND = DeciderKind(
    lambda options, models: Council(options["charter"], required(models)),
    needs_model=True,
    jobs=lambda council, context: [
        AgentMonitor(council.charter, context),
        CouncilReports(council.models.deep, context),
    ],
    least_buy=_least_buy,
    asks=_asks,
    call_size=vote_size,
    # The weekly summary, and a reflection on each trade that closes.
    asks_daily=lambda options, models: [(models.deep, 1 / 7)],
    asks_after=lambda options, models: [models.deep] * options["charter"].pairs,
    without_feeds=_without_feeds,
    file_keys=COUNCIL_KEYS,
    learned=(FAILING_AGENTS, REFLECTIONS, SUMMARY, SUNDAY),
)
