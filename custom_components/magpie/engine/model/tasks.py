"""Running coroutines side by side without paying for a task when there is only one."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any


async def side_by_side[T](jobs: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """Start the jobs in order, let all of them finish, then raise the first error if any.

    One job's error never cancels another, which may have an order in flight.
    """
    if len(jobs) == 1:
        return [await jobs[0]]
    tasks = [asyncio.create_task(job, eager_start=True) for job in jobs]
    if not all(task.done() for task in tasks):
        await asyncio.gather(*tasks, return_exceptions=True)
    for error in [task.exception() for task in tasks]:
        if error:
            raise error
    return [task.result() for task in tasks]
