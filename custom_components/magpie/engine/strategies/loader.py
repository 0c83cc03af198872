"""Loads strategy files. It opens files, so call it off the event loop."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import probatio

from .document import Document, StrategyError
from .prompts import read_prompts
from .schema import COUNCIL, validate
from .strategy import Strategy

__all__ = ["DEFAULT_PRESET", "StrategyError", "find_strategy", "load_strategy", "strategy_names"]

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "magpie"
MAX_FAULTS = 5
_SUFFIXES = (".yaml", ".yml")
# The sections whose own keys are inherited one by one. Any other key is replaced whole.
_SECTIONS = ("decider", "risk", "scoring", "deliberation")


def strategy_names(folder: Path) -> list[str]:
    """Return the presets, then the files in the user's folder."""
    files = folder.glob("[!.]*.y*ml", case_sensitive=False)
    return _presets() + sorted(path.name for path in files if path.suffix.lower() in _SUFFIXES)


def find_strategy(name: str, folder: Path) -> Strategy:
    """Load a preset by name, or one of the user's files by file name."""
    if name not in strategy_names(folder):
        raise StrategyError(name, "there is no such preset or file")
    return load_strategy(folder / name if "." in name else PRESETS / f"{name}.yaml")


def load_strategy(path: Path) -> Strategy:
    """Load a file. Keys that it leaves out take a preset's values. Raises StrategyError."""
    document = _read(path)
    try:
        return validate(_over(_inherited(document), document.values))
    except probatio.Invalid as error:
        errors = error.errors if isinstance(error, probatio.MultipleInvalid) else [error]
        faults = [document.fault(each.path, each.msg) for each in errors[:MAX_FAULTS]]
        raise StrategyError(path.name, "; ".join(faults)) from None


def _presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def _read(path: Path) -> Document:
    document = Document(path)
    read_prompts(document)
    return document


def _inherited(document: Document) -> dict[str, Any]:
    values = document.values
    decider = values.get("decider")
    council = "agents" in values or (isinstance(decider, dict) and decider.get("type") == COUNCIL)
    name = values.pop("extends", COUNCIL if council else DEFAULT_PRESET)
    if name not in _presets():
        raise document.error(["extends"], f"expected one of {', '.join(_presets())}")
    if council and name != COUNCIL:
        raise document.error(["extends"], "a council can only extend the council preset")
    base = _read(PRESETS / f"{DEFAULT_PRESET}.yaml").values
    return base if name == DEFAULT_PRESET else _over(base, _read(PRESETS / f"{name}.yaml").values)


def _over(base: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**base, **values}
    for key in _SECTIONS:
        # A key with only comments under it is read as empty text.
        old, new = base.get(key), values.get(key) or {}
        if isinstance(old, dict) and isinstance(new, dict):
            # Another type of decider has other keys.
            same = new.get("type", old.get("type")) == old.get("type")
            merged[key] = {**old, **new} if same else new
    if isinstance(gates := values.get("validation"), dict) and isinstance(base.get("risk"), dict):
        _drop_inherited(merged, values, gates)
    return merged


def _drop_inherited(
    merged: dict[str, Any], values: Mapping[str, Any], gates: Mapping[str, Any]
) -> None:
    """Let a rule that the file sets under `validation` replace the preset's under `risk`."""
    if isinstance(risk := merged["risk"], dict):
        own = values.get("risk") or {}
        merged["risk"] = {key: risk[key] for key in risk if key in own or key not in gates}
