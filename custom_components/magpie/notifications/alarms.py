"""Tells of each problem once when it starts and once when it clears."""

from collections.abc import Sequence

from ..common.problems import problem_view
from ..engine.core.events import Problem
from .memory import Told
from .message import Kind, Message
from .news import News
from .postbox import TARGET_FAILED, Postbox
from .text import inert, one_line


def tell_began(postbox: Postbox, problem: Problem, *, at_setup: bool = False) -> None:
    """Announce a problem, unless that was done before a restart."""
    if problem.key in postbox.memory.told:
        return
    entry = postbox.entry
    placeholders = {key: one_line(value, 300) for key, value in problem.placeholders.items()}
    view = problem_view(postbox.hass, entry, Problem(problem.kind, placeholders))
    title = view["title"].removeprefix(f"{entry.title}: ")
    told = Told(kind=problem.kind, subject=problem.subject, title=title, at_setup=at_setup)
    postbox.memory.told[problem.key] = told
    brief = f"Problem: {title}."
    message = Message("Problem", brief, [f"{brief}\n\n{view['description']}"])
    _announce(postbox, "problem", problem.key, told, message)


def tell_cleared(postbox: Postbox, key: str, standing: Sequence[Problem], note: str = "") -> None:
    """Announce that a problem is over, without suggesting that the others are."""
    keys = {problem.key for problem in standing}
    if key in keys or (told := postbox.memory.told.pop(key, None)) is None:
        return
    others = f"Problems still open: {len(keys)}." if keys else ""
    brief = " ".join(filter(None, (f"Cleared: {told['title']}.", note, others)))
    _announce(postbox, "problem_cleared", key, told, Message("Problem cleared", brief))


def _announce(postbox: Postbox, event_type: str, key: str, told: Told, message: Message) -> None:
    postbox.save()
    data = {"key": key, "kind": told["kind"], "title": inert(told["title"])}
    # A target learns of its own outage from the summary of what it missed.
    except_to = told["subject"] if told["kind"] == TARGET_FAILED else ""
    postbox.announce(News(event_type, Kind.PROBLEMS, message, data), except_to=except_to)
