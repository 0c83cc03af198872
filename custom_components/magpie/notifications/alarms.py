"""Tells of each problem once when it starts and once when it clears."""

from collections.abc import Sequence

from ..common.problems import problem_view
from ..engine.core.events import Problem
from .memory import Told
from .message import Kind, Message
from .news import News
from .postbox import TARGET_FAILED, Postbox
from .targets import Target
from .text import inert, one_line


def tell_began(postbox: Postbox, problem: Problem, *, at_setup: bool = False) -> None:
    """Announce a problem to the targets that have not had it, before a restart either."""
    entry, before = postbox.entry, postbox.memory.told.get(problem.key)
    placeholders = {key: one_line(value, 300) for key, value in problem.placeholders.items()}
    view = problem_view(postbox.hass, entry, Problem(problem.kind, placeholders))
    title = view["title"].removeprefix(f"{entry.title}: ")
    told = before or Told(
        kind=problem.kind, subject=problem.subject, title=title, at_setup=at_setup, to=[]
    )
    postbox.memory.told[problem.key] = told
    brief = f"Problem: {title}."
    message = Message("Problem", brief, [f"{brief}\n\n{view['description']}"])
    if not before:
        _fire(postbox, "problem", problem.key, told, message)
    audience = _audience(postbox, told)
    # Version 0.1.0 did not note whom it had told.
    had = told.setdefault("to", [target.key for target in audience])
    new = [target for target in audience if target.key not in had]
    had += [target.key for target in new]
    postbox.post(message, new, problem.key)
    postbox.save()


def tell_cleared(postbox: Postbox, key: str, standing: Sequence[Problem], note: str = "") -> None:
    """Announce that a problem is over, without suggesting that the others are."""
    keys = {problem.key for problem in standing}
    if key in keys or (told := postbox.memory.told.pop(key, None)) is None:
        return
    others = f"Problems still open: {len(keys)}." if keys else ""
    brief = " ".join(filter(None, (f"Cleared: {told['title']}.", note, others)))
    message = Message("Problem cleared", brief)
    _fire(postbox, "problem_cleared", key, told, message)
    postbox.post(message, _audience(postbox, told))
    postbox.save()


def _fire(postbox: Postbox, event_type: str, key: str, told: Told, message: Message) -> None:
    data = {"key": key, "kind": told["kind"], "title": inert(told["title"])}
    postbox.fire(News(event_type, Kind.PROBLEMS, message, data))


def _audience(postbox: Postbox, told: Told) -> list[Target]:
    # A target learns of its own outage from the summary of what it missed.
    failing = told["subject"] if told["kind"] == TARGET_FAILED else ""
    return [target for target in postbox.audience(Kind.PROBLEMS) if target.key != failing]
