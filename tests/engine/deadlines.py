"""Lets a deadline pass without waiting for it, and none pass because the machine is slow."""

import asyncio
from math import ceil
from unittest.mock import patch


async def after_waiting(seconds, job, *, once):
    """Return what a job gives if `seconds` pass as soon as `once()` holds, and no other time."""
    loop = asyncio.get_running_loop()
    now = ceil(loop.time())
    with patch.object(loop, "time", lambda: now):
        task = asyncio.create_task(job)
        while not (once() or task.done()):  # noqa: ASYNC110 - it takes any condition
            await asyncio.sleep(0)
        assert not task.done(), f"It did not wait, and gave {task.result()!r}."
        now += seconds
        return await task
