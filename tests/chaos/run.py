"""One seeded run: a storm, a calm in which to recover, and the audit."""

import asyncio
from contextlib import contextmanager, nullcontext
import logging
import os
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
import traceback
from unittest.mock import patch

from tests.standins.server import serve

from .audit import Audit
from .crashes import Crashes, powered
from .host import Host
from .loop import LoopClock, VirtualLoop
from .owner import MINUTE, Owner
from .safeguards import WITHOUT
from .tally import Finding, Tally
from .world import World

STORM = 30 * MINUTE
# Long enough for the orders in flight to end, and for two watches after that.
CALM = 14 * MINUTE
REPAIR_MINUTES = 20
CRASH_ODDS = (0, 0.01, 0.02, 0.04)


def play(seed, without=None, *, mishap=None, trace=False):
    """Return the tally of one run."""
    with TemporaryDirectory() as folder, WITHOUT[without]() if without else nullcontext():
        run = Run(seed, Path(folder), mishap)
        with errors_into(run.errors):
            return asyncio.run(run.play(trace), loop_factory=VirtualLoop)


@contextmanager
def errors_into(texts):
    """Collect logged errors, since the engine carries on after a bug of its own."""
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: texts.append(handler.format(record))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


class Run:
    def __init__(self, seed, folder, mishap):
        self.mishap = mishap
        self.seed, self.folder, self.clock = seed, folder, LoopClock()
        dice = Random(f"crashes {seed}")
        self.crashes = Crashes(dice, dice.choice(CRASH_ODDS))
        self.errors = []

    async def play(self, trace):
        asyncio.get_running_loop().between_steps = self.crashes.between_steps
        world = World(self.clock, Random(f"world {self.seed}"))
        host = Host(self.folder, self.clock, world.kraken, self.seed)
        owner = Owner(host, world.kraken, self.seed, self.mishap)
        async with serve(world.kraken) as url:
            with patch.dict(os.environ, MAGPIE_URL=url, MAGPIE_URL_KRAKEN=url):
                weather = asyncio.create_task(self._weather(world, host, owner))
                while not weather.done():
                    if owner.while_off:
                        job, owner.while_off = owner.while_off, None
                        await job()
                    world.before_start()
                    await self._one_life(host, owner, weather)
                await weather
                async with await host.start():
                    audit = Audit(await host.records(), world, owner)
        if trace:
            print(*audit.timeline(), sep="\n")
        world.seen += owner.seen
        world.seen["crash"] = self.crashes.count
        found = [*audit.findings(), *(("errors", text) for text in self.errors)]
        findings = [Finding(self.seed, *finding) for finding in found]
        return Tally(1, audit.activity, world.faults, self.crashes.met, self.crashes.hit, findings)

    async def _weather(self, world, host, owner):
        await asyncio.gather(world.storm(STORM), owner.have_mishap(self.crashes.cut_power))
        host.deciding = self.crashes.armed = False
        for _ in range(REPAIR_MINUTES):
            if owner.busy:
                await self.clock.sleep(MINUTE)
        await self.clock.sleep(CALM)

    async def _one_life(self, host, owner, weather):
        async with await host.start():
            self.crashes.armed = host.deciding
            life = asyncio.create_task(powered(host.live, owner.attend, owner.meddle))
            await asyncio.wait((life, weather), return_when=asyncio.FIRST_COMPLETED)
            self.crashes.cut_power()
            await asyncio.wait((life,))
            if not life.cancelled():
                self.errors.append("".join(traceback.format_exception(life.exception())))
        if not weather.done():
            await self.clock.sleep(self.crashes.dice.choice((1, 1, 30, 200)))
