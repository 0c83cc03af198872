"""Cuts the power while the engine is suspended at an await."""

import asyncio
from collections import Counter
from contextvars import ContextVar
from pathlib import Path

from custom_components.magpie import engine

ENGINE = str(Path(engine.__file__).parent) + "/"
# Set in the task that starts the engine, and so in every task that descends from it.
POWERED = ContextVar("powered", default=False)


def awaits_of(task):
    """Return the file and line of each await in the engine that a task is suspended at."""
    points, step = [], task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        if frame.f_code.co_filename.startswith(ENGINE):
            points.append((frame.f_code.co_filename.removeprefix(ENGINE), frame.f_lineno))
        step = step.cr_await
    return tuple(points)


async def powered(job, *arguments):
    """Run a job that a crash ends."""
    POWERED.set(True)
    await job(*arguments)


def powered_tasks():
    return [task for task in asyncio.all_tasks() if task.get_context().get(POWERED)]


class Crashes:
    """The odds of a crash fall each time that a call stack is met, so rare ones get their share."""

    def __init__(self, dice, odds):
        self.dice, self.odds = dice, odds
        self.count = 0
        self.met, self.hit = set(), set()
        self._visits = Counter()
        self._last = set()
        self.armed = False

    def between_steps(self):
        if not self.armed:
            return False
        stacks = set(map(awaits_of, powered_tasks()))
        new, self._last = stacks - self._last, stacks
        for stack in sorted(new):
            self.met.update(stack)
            self._visits[stack] += 1
            if self.dice.random() < self.odds / self._visits[stack]:
                self.hit.update(*stacks)
                self.count += 1
                self.cut_power()
                return True
        return False

    def cut_power(self):
        """End every task of the engine, and each further wait of theirs, so nothing is tidied."""
        self.armed = False
        if tasks := powered_tasks():
            for task in tasks:
                task.cancel()
            asyncio.get_running_loop().call_soon(self._finish_off, tasks)

    def _finish_off(self, tasks):
        if alive := [task for task in tasks if task.cancel()]:
            asyncio.get_running_loop().call_soon(self._finish_off, alive)
