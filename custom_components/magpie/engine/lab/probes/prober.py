"""Puts scenarios to a strategy's own decider, and compares its answers with the expected ones."""

import asyncio
from collections.abc import Sequence

from ...accounting.trader import Trader
from ...analytics.diary import attempt_view
from ...kernel import Portfolio
from ...model.decisions import Decision, DecisionContext, Sleeve, propose
from ...model.errors import VenueError
from ...model.json import Json
from ...model.llm import Attempt, Models
from ...model.money import plain
from ...model.outcomes import Cause, Origin, Outcome
from ...model.records import DiaryRow, Note, Transcript
from ...model.state import Memory
from ...model.strategy import Strategy
from ...model.time import iso
from ...strategies.catalog import build_decider
from ...strategies.lessons import LESSONS, reflect
from ...trading.schedule import SlotRun
from .scenarios import Scenario, staged

# The kind of the notes that keep the results, and the purpose of the model calls.
PROBE = "probe"


class Prober:
    """Probes in a trader's name, with its strategy and models or with others in their place.

    `orders` is how many trades may still be placed on the trader's venue.
    """

    def __init__(
        self,
        portfolio: Portfolio,
        trader: Trader,
        strategy: Strategy,
        models: Models | None,
        sleeve: Sleeve,
        orders: int = 0,
    ) -> None:
        """Raise RefusalError if the strategy lacks a model."""
        self.decider = build_decider(strategy, models)
        self.orders = orders
        self._portfolio = portfolio
        self._trader = trader
        self._strategy = strategy
        self._models = models
        self._sleeve = sleeve

    async def run(self, scenario: Scenario, *, reflection: bool, prompts: bool) -> Json:
        """Ask, store the result apart from the diary, and return it."""
        journal, trader = self._portfolio.journal, self._trader.id
        decision = await self.decider.decide(await self._context(scenario))
        result, attempts = self._result(scenario, decision), list(decision.attempts)
        if reflection and self._models and result["answer"]:
            result["reflection"], answer = await reflect(self._models.fast, _facts(result))
            attempts += answer.attempts
        calls = Transcript(trader, attempts, purpose=PROBE)
        await journal.write(calls, Note(PROBE, trader, int(self._portfolio.clock.now()), result))
        placed = await self._let_through(scenario, decision) if result["answer"] else []
        shown = {"attempts": list(map(attempt_view, attempts))} if prompts else {}
        return {**result, "orders": placed, **shown}

    async def _context(self, scenario: Scenario) -> DecisionContext:
        trader = self._trader
        # The rest of its memory is about the real market.
        memory = Memory()
        memory.apply(LESSONS.record(self._portfolio.state.of(trader.id).get(LESSONS)))
        return await asyncio.to_thread(
            staged,
            scenario,
            self._strategy,
            self._sleeve,
            trader=trader.id,
            pair=self._portfolio.universe.pairs_of(trader)[0],
            timeframes=self.decider.timeframes,
            memory=memory,
        )

    def _result(self, scenario: Scenario, decision: Decision) -> Json:
        answer, cause = self._answer(decision)
        proposal = decision.proposals[0] if decision.proposals else None
        said = proposal or decision
        if answer is None:
            verdict = "no_answer"
        elif scenario.bait and not _shows(decision.attempts, scenario.bait):
            verdict = "not_shown"
        else:
            verdict = "passed" if answer == scenario.expected else "failed"
        return {
            "scenario": scenario.name,
            "situation": scenario.story,
            "time": iso(self._portfolio.clock.now()),
            "strategy": self._strategy.name,
            "sleeve": self._sleeve.name,
            "model": decision.decided_by or self.decider.label,
            "expected": scenario.expected,
            "answer": answer,
            "verdict": verdict,
            "fraction": plain(proposal.fraction) if proposal else None,
            "confidence": said.confidence,
            "reason": said.reason,
            "cause": cause,
            "message": (proposal and proposal.vetoed) or decision.message,
            "reflection": None,
        }

    def _answer(self, decision: Decision) -> tuple[str | None, Cause | None]:
        """Return buy, sell or hold, or else why there is none. Being unable is never a hold."""
        if not decision.proposals:
            return "hold" if decision.outcome is Outcome.HELD else None, decision.cause
        proposal = decision.proposals[0]
        if proposal.pair != self._portfolio.universe.pairs_of(self._trader)[0]:
            return None, Cause.UNKNOWN_PAIR
        return ("hold", Cause.VETO) if proposal.vetoed is not None else (proposal.side, None)

    async def _let_through(self, scenario: Scenario, decision: Decision) -> list[Json]:
        """Trade an answer on the real market, under all of the trader's own checks."""
        if not (self.orders and decision.proposals):
            return []
        portfolio, trader, proposal = self._portfolio, self._trader, decision.proposals[0]
        sleeves = portfolio.schedules[trader.id].sleeves
        schedule = sleeves.get(self._sleeve.name) or next(iter(sleeves.values()))
        try:
            snapshot = await portfolio.market.snapshot(trader.feeds)
        except VenueError as error:
            return [
                _order_view(
                    DiaryRow(0, 0, "", "", None, Outcome.FAILED, Cause.NO_PRICES, str(error))
                )
            ]
        reason = f"Probe {scenario.name}, on an invented market: {proposal.reason}"
        trade = propose(proposal._replace(reason=reason, detail=None))
        context = portfolio.runner.context(trader, schedule, snapshot)
        run = SlotRun(None, origin=Origin.PROBE)
        rows = await portfolio.runner.carry_out(trader, run, trade, context)
        self.orders -= sum(row.outcome not in (Outcome.REJECTED, Outcome.BLOCKED) for row in rows)
        return list(map(_order_view, rows))


def _shows(attempts: Sequence[Attempt], text: str) -> bool:
    return any(text in attempt.user for attempt in attempts)


def _order_view(row: DiaryRow) -> Json:
    return {
        "id": row.id or None,
        "outcome": row.outcome,
        "cause": row.cause,
        "message": row.message,
    }


def _facts(result: Json) -> str:
    reason = result["reason"].replace('"', "'")
    return (
        f"AN INVENTED TEST\n{result['situation']}\n"
        f'You answered {result["answer"]}: "{reason}"\n'
        f"The expected answer was {result['expected']}."
    )
