"""The folders of past runs. Everything here blocks."""

from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
import re
from secrets import token_hex
from shutil import rmtree

import orjson

from ...adapters.sqlite.files import replacing
from ...model.json import Json
from ...model.outcomes import Cause, Outcome

KEPT_RUNS = 50
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}\Z")
_RESULT = "result.json"
_STRATEGY = "strategy.json"
_LISTED = ("id", "name", "status", "created", "start", "end", "masking")


class RunStatus(StrEnum):
    """How a run ended. It is stopped by its cap, or by a model that cannot be asked."""

    DONE = "done"
    CANCELLED = "cancelled"
    STOPPED = "stopped"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


def new_run_id() -> str:
    """Return a name for a run's folder that sorts by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03x}{token_hex(2)[:3]}"


def save_result(folder: Path, result: Json) -> None:
    """Replace a run's result, all at once."""
    with replacing(folder / _RESULT) as unfinished:
        unfinished.write_bytes(orjson.dumps(result))


def save_strategy(folder: Path, document: Json) -> None:
    """Keep the rule that was run. It is not in the result, since a feed's address may be secret."""
    (folder / _STRATEGY).write_bytes(orjson.dumps(document))


def load_strategy_document(folder: Path) -> Json | None:
    """Return the rule that was run, if it was one."""
    return _load(folder / _STRATEGY)


def load_result(folder: Path) -> Json | None:
    """Return a run's result, if it has one that can be read."""
    return _load(folder / _RESULT)


def _load(path: Path) -> Json | None:
    with suppress(OSError, ValueError):
        value: Json = orjson.loads(path.read_bytes())
        return value
    return None


def past_runs(parent: Path) -> list[Json]:
    """Return a line on each run, newest first."""
    results = filter(None, map(load_result, _folders(parent)[:KEPT_RUNS]))
    return [
        {key: result[key] for key in _LISTED}
        | {"return_pct": _return_of(result, 0), "hodler_return_pct": _return_of(result, -1)}
        | {"failed": sum(brain["outcomes"][Outcome.FAILED] for brain in result["traders"][:1])}
        | {"mostly_failed": any(map(_mostly_failed, result["traders"][:1]))}
        | _sweep_of(result)
        for result in results
    ]


def could_decide(figures: Json) -> bool:
    """Say whether a trader ever got to choose. If not, its flat equity is no result."""
    outcomes, causes = figures["outcomes"], figures["causes"]
    unable = outcomes[Outcome.FAILED] + outcomes[Outcome.MISSED]
    unable += causes.get(Cause.WARMING_UP, 0) + causes.get(Cause.EMPTY_SLEEVE, 0)
    return bool(sum(outcomes.values()) > unable)


def make_room(parent: Path) -> None:
    """Delete the oldest runs, so that one more fits."""
    for folder in _folders(parent)[KEPT_RUNS - 1 :]:
        rmtree(folder, ignore_errors=True)


def _folders(parent: Path) -> list[Path]:
    return sorted((path for path in parent.glob("*") if RUN_ID.match(path.name)), reverse=True)


def _mostly_failed(figures: Json) -> bool:
    outcomes = figures["outcomes"]
    return bool(2 * outcomes[Outcome.FAILED] > sum(outcomes.values()))


def _sweep_of(result: Json) -> Json:
    """List a sweep by its holdout, since the whole period flatters its winner."""
    if not (sweep := result.get("sweep")):
        return {}
    line = {"verdict": sweep["verdict"], "variants": len(result["variants"])}
    if tested := sweep["holdout"]:
        line |= {key: tested[key] for key in ("start", "end", "return_pct")}
        line |= {"hodler_return_pct": tested["hodler_same_exposure_pct"], "held_out": True}
    return line


def _return_of(result: Json, place: int) -> float | None:
    traders = result["traders"]
    return traders[place]["return_pct"] if traders and could_decide(traders[place]) else None
