"""An event loop whose time jumps ahead whenever nothing is left to do."""

import asyncio
from selectors import DefaultSelector

from tests.engine.workbench import START

# Each step takes a little time, or a task that keeps yielding would stop the clock.
STEP = 1e-4
# Some fifty times what a run takes.
MAX_STEPS = 500_000


class VirtualLoop(asyncio.SelectorEventLoop):
    """Sockets and files are real. Timeouts, pauses and the work of threads take no real time.

    `between_steps` is called while every task is suspended, and says whether it changed anything.
    """

    def __init__(self):
        self.elapsed = 0.0
        self.between_steps = lambda: False
        super().__init__(_Selector(self))

    def time(self):
        return self.elapsed

    def run_in_executor(self, execution, func, *args):
        """Finish the job in one step, so that a crash comes either before it or after it."""
        future = self.create_future()

        def work():
            if future.cancelled():
                return
            try:
                future.set_result(
                    execution.submit(func, *args).result() if execution else func(*args)
                )
            except Exception as error:  # noqa: BLE001 - handed to whoever waits
                future.set_exception(error)

        self.call_soon(work)
        return future


class _Selector(DefaultSelector):
    def __init__(self, loop):
        super().__init__()
        self._loop = loop
        self._steps = 0

    def select(self, timeout=None):
        self._steps += 1
        self._loop.elapsed += STEP
        if self._steps == MAX_STEPS:
            raise RuntimeError("A task is spinning.")
        changed = self._loop.between_steps()
        events = super().select(0)
        if not (events or changed):
            if timeout is None:
                raise RuntimeError("Every task waits for another.")
            self._loop.elapsed += timeout
        return events


class LoopClock:
    """The clock that the engine and the stand-in share."""

    def now(self):
        return START + asyncio.get_running_loop().time()

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)
