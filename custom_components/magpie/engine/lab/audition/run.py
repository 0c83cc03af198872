"""Puts a panel's days to a model, many at once, and scores the answers in the days' order."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from time import time
from typing import NamedTuple

from ...adapters.llm.client import ProviderModel
from ...adapters.llm.pricing import CallSize, Cost, estimate_cost
from ...adapters.llm.providers import Choice
from ...analytics.auditions import AuditionResult, AuditionStatus
from ...analytics.edge import LEAST_ANSWERED, Edge, RankingTest, fee_hurdle
from ...model.json import Json, amount
from ...model.llm import Answer, Model, Question
from ...model.market import Pair
from ...model.money import ZERO
from ...model.strategy import Strategy
from ...model.time import DAY, iso
from ...strategies.briefing import PromptOptions
from ...strategies.ranking import CONTROLS, ask_ranking, prompt_id, ranking_question
from ..backtest.answers import AnswerCache
from ..backtest.models import ANSWERED, CappedModels, Send, send_directly
from ..caps import Cap, Estimate
from .panel import MOST_QUESTIONS, Panel


@dataclass(frozen=True, slots=True)
class AuditionPlan:
    """The days to ask, and the strategy whose words go with them. `tried` raises the bar.

    With `every_day`, all of the panel's days are asked, and nothing stops early.
    `spare` is what the month's budget can give, and `spent` what is gone of the cap already.
    An audition that carries on after a restart has the same `run_id` as before.
    """

    panel: Panel
    strategy: Strategy
    tried: int = 1
    cap: Cap = field(default_factory=Cap)
    spare: Decimal | None = None
    every_day: bool = False
    spent: Cost = field(default_factory=Cost)
    run_id: str = ""

    @property
    def days(self) -> Sequence[int]:
        """The days in the order in which they are asked."""
        return self.panel.days if self.every_day else self.panel.days[:MOST_QUESTIONS]

    @property
    def hurdle(self) -> float:
        """The edge a day that pays the fees."""
        return fee_hurdle(self.panel.fees)

    def question(self, day: int) -> tuple[Question, dict[Pair, Pair]]:
        """Return a day's question, and the real pair behind each name in it."""
        snapshot, real = self.panel.masked(day)
        return ranking_question(snapshot, list(real), self.strategy), dict(real)

    def estimate(self, models: Sequence[Model]) -> Estimate:
        """Return what asking every question would cost, if the cache had no answer."""
        size = CallSize(self.question(max(self.days))[0].most_tokens)
        prompt = PromptOptions.of(self.strategy.options)
        cost = sum((prompt.cost(model, len(self.days), size) for model in models), Cost())
        return Estimate(cost, self.cap, self.spare)

    def describe(self, models: Sequence[Model]) -> Json:
        """Describe the audition to come, with the price of each model and of all."""
        whole = self.estimate(models)
        return {
            "pairs": self.panel.pairs,
            "start": iso(min(self.days)),
            "end": iso(max(self.days) + DAY),
            "questions": len(self.days),
            "tried": self.tried,
            "models": [
                Choice.of(model)._asdict() | self.estimate([model]).view() for model in models
            ],
            **whole.view(),
            "warnings": whole.warnings(),
        }

    def control(self, name: str, *, stop_early: bool = False) -> Edge:
        """Return the result of one of the rules that cost nothing."""
        panel, test = self.panel, RankingTest(self.hurdle)
        for day in self.days:
            ranked = CONTROLS[name](panel.unmasked(day), panel.pairs)
            test.add(panel.score(day, ranked) if ranked else None)
            if stop_early and test.decided:
                break
        return test.result()


def not_begun(choice: Choice) -> Json:
    """Return the `progress` of a model that has not been asked yet."""
    counts = {"asked": 0, "answered": 0, "questions": MOST_QUESTIONS, "progress": 0}
    spending = {"calls": 0, "cached": 0, "usd": amount(ZERO)}
    return {**choice._asdict(), **counts, "waiting": None, "spending": spending}


class _Reply(NamedTuple):
    score: float | None
    answer: Answer


class AuditionRun:
    """One model's audition. Another thread may read `progress` and call `cancel`."""

    def __init__(
        self,
        plan: AuditionPlan,
        model: ProviderModel,
        cache: Path,
        send: Send = send_directly,
    ) -> None:
        self.plan = plan
        self.model = model
        self.cancelled = False
        self._parallel = model.connection.access.calls_at_once
        self._cache = AnswerCache(cache, plan.run_id)
        self._models = CappedModels(plan.cap, plan.spare, self._cache, send, earlier=plan.spent)
        self._test = RankingTest(plan.hurdle, plan.tried)
        self._asked = self._unanswered = 0
        self._message = ""

    @property
    def committed(self) -> Cost:
        """What it has spent, with the usual price for each call that has not come back."""
        return self._models.spent + estimate_cost(self.model, self._models.unfinished)

    def cancel(self) -> None:
        """Ask nothing more."""
        self.cancelled = True

    def progress(self) -> Json:
        """Say how far it has come. `waiting` has the provider's words during a rate limit."""
        return {
            "provider": self.model.spec.connection,
            "model": self.model.label,
            "asked": self._asked,
            "answered": self._asked - self._unanswered,
            "questions": len(self.plan.days),
            "progress": self._asked / len(self.plan.days),
            "waiting": self._models.limited,
            "spending": self._models.view(),
        }

    async def complete(self, breathe: Callable[[], None] = lambda: None) -> AuditionResult:
        """Ask until it is decided, cancelled or stopped.

        It blocks, so it needs an event loop to itself. `breathe` may block too.
        """
        plan, models = self.plan, self._models
        with closing(self._cache):
            status = await self._ask_in_order(breathe)
        edge = self._test.result()
        return AuditionResult(
            provider=self.model.spec.connection,
            model=self.model.label,
            prompt=prompt_id(plan.strategy),
            strategy=plan.strategy.name,
            time=int(time()),
            status=status,
            message=self._message,
            # One that has run to its end has no more questions to promise.
            edge=replace(edge, more_if_none=None) if status is AuditionStatus.DONE else edge,
            # Over all the days: one that stopped at its unluckiest moment would look far too bad.
            controls={name: plan.control(name) for name in CONTROLS},
            tried=plan.tried,
            pairs=plan.panel.pairs,
            start=min(plan.days),
            end=max(plan.days) + DAY,
            calls=models.spent.calls,
            cached=models.cached,
            usd=models.spent.usd,
        )

    async def _ask_in_order(self, breathe: Callable[[], None]) -> AuditionStatus:
        """Keep some days under way, and take each answer only after all that come before it."""
        days, places = deque(self.plan.days), asyncio.Semaphore(self._parallel)
        under_way: deque[asyncio.Task[_Reply | None]] = deque()
        status = None
        try:
            while status is None:
                # One slow answer leaves the others room, but they cannot run up a bill behind it.
                while days and len(under_way) < 2 * self._parallel - 1:
                    under_way.append(
                        asyncio.create_task(self._ask(days.popleft(), places, breathe))
                    )
                status = self._take(await under_way.popleft())
        finally:
            # Calls that have left are paid for, so their answers are waited for and cached.
            self._models.end()
            await asyncio.gather(*under_way, return_exceptions=True)
        return status

    async def _ask(
        self, day: int, places: asyncio.Semaphore, breathe: Callable[[], None]
    ) -> _Reply | None:
        async with places:
            breathe()
            if self.cancelled or self._models.ended:
                return None
            question, real = self.plan.question(day)
            ranking, answer = await ask_ranking(
                self._models.patient(self.model), question, list(real)
            )
        ranked = ranking and [real[name] for name in ranking.pairs]
        return _Reply(self.plan.panel.score(day, ranked) if ranked else None, answer)

    def _take(self, reply: _Reply | None) -> AuditionStatus | None:
        """Count the next day's reply, and say how the audition ends, if it does here."""
        if reply is None or reply.answer.cause not in ANSWERED:
            if self.cancelled or reply is None:
                return AuditionStatus.CANCELLED
            self._message = reply.answer.message or str(reply.answer.cause)
            return AuditionStatus.STOPPED
        self._test.add(reply.score)
        self._asked += 1
        if reply.score is None:
            self._unanswered += 1
            self._message = reply.answer.message
        days = len(self.plan.days)
        no_verdict_possible = days - self._unanswered < LEAST_ANSWERED * days
        early = not self.plan.every_day and (self._test.decided or no_verdict_possible)
        return AuditionStatus.DONE if early or self._asked == days else None
