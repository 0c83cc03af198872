"""Tells of each problem once when it starts and once when it clears."""

from collections.abc import Sequence

from ..engine.model.events import Problem
from ..problems import problem_view
from .memory import Told
from .message import Message, MessageKind
from .news import News
from .queue import TARGET_FAILED, NotificationQueue
from .targets import NotifyTarget
from .text import inert, one_line


def tell_began(queue: NotificationQueue, problem: Problem, *, at_setup: bool = False) -> None:
    """Announce a problem to the targets that have not had it, before a restart either."""
    entry, before = queue.entry, queue.memory.told.get(problem.key)
    placeholders = {key: one_line(value, 300) for key, value in problem.placeholders.items()}
    view = problem_view(queue.hass, entry, Problem(problem.kind, placeholders))
    title = view.title.removeprefix(f"{entry.title}: ")
    told = before or Told(
        kind=problem.kind, subject=problem.subject, title=title, at_setup=at_setup, to=[]
    )
    queue.memory.told[problem.key] = told
    brief = f"Problem: {title}."
    message = Message("Problem", brief, [f"{brief}\n\n{view.description}"])
    if not before:
        _fire(queue, "problem", problem.key, told, message)
    audience = _audience(queue, told)
    # Version 0.1.0 did not note whom it had told.
    had = told.setdefault("to", [target.key for target in audience])
    new = [target for target in audience if target.key not in had]
    had += [target.key for target in new]
    queue.post(message, new, problem.key)
    queue.save()


def tell_cleared(
    queue: NotificationQueue, key: str, standing: Sequence[Problem], note: str = ""
) -> None:
    """Announce that a problem is over, without suggesting that the others are."""
    keys = {problem.key for problem in standing}
    if key in keys or (told := queue.memory.told.pop(key, None)) is None:
        return
    others = f"Problems still open: {len(keys)}." if keys else ""
    brief = " ".join(filter(None, (f"Cleared: {told['title']}.", note, others)))
    message = Message("Problem cleared", brief)
    _fire(queue, "problem_cleared", key, told, message)
    queue.post(message, _audience(queue, told))
    queue.save()


def _fire(
    queue: NotificationQueue, event_type: str, key: str, told: Told, message: Message
) -> None:
    data = {"key": key, "kind": told["kind"], "title": inert(told["title"])}
    queue.fire(News(event_type, MessageKind.PROBLEMS, message, data))


def _audience(queue: NotificationQueue, told: Told) -> list[NotifyTarget]:
    # A target learns of its own outage from the summary of what it missed.
    failing = told["subject"] if told["kind"] == TARGET_FAILED else ""
    return [target for target in queue.audience(MessageKind.PROBLEMS) if target.key != failing]
