"""Reads the prompt files that a strategy names."""

from collections.abc import Iterator
from pathlib import Path
import re
from typing import Any

from .document import Document, KeyPath

MAX_PROMPT_BYTES = 20_000
# A single word, or one line that ends like a file's name. Anything else is the prompt itself.
_FILE_NAME = re.compile(r"\S+|.*\.(txt|md)", re.IGNORECASE)


def read_prompts(document: Document) -> None:
    """Put each prompt file's text in place of its name. Raises StrategyError."""
    for path, seat in _seats(document.values):
        prompt = seat.get("prompt") if isinstance(seat, dict) else None
        if isinstance(prompt, str) and _FILE_NAME.fullmatch(name := prompt.strip()):
            try:
                seat["prompt"] = _read(document.path.parent, name)
            except (OSError, ValueError) as error:
                raise document.error((*path, "prompt"), f"{name} {_why(error)}") from None


def _seats(values: dict[str, Any]) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(agents := values.get("agents"), list):
        yield from ((("agents", place), agent) for place, agent in enumerate(agents))
    yield ("deliberation",), values.get("deliberation")


def _read(folder: Path, name: str) -> str:
    file = (folder / name.replace("\\", "/")).resolve()
    # Its text goes to a provider, so it must not be something like secrets.yaml.
    if not file.is_relative_to(folder.resolve()):
        raise ValueError("is outside the strategy's folder")
    if not file.is_file():
        raise ValueError("is not a file in the strategy's folder")
    if file.stat().st_size > MAX_PROMPT_BYTES:
        raise ValueError(f"is larger than {MAX_PROMPT_BYTES // 1000} kB")
    if not (text := file.read_text(encoding="utf-8-sig").strip()):
        raise ValueError("is empty")
    return text


def _why(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "is not plain text: save it as UTF-8"
    return f"cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error)
