"""Reads strategy files. It opens files, so call it off the event loop."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import probatio
import yaml

from ..core.errors import RefusalError
from .schema import validate
from .strategy import Strategy

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "magpie"


class StrategyError(RefusalError):
    """A strategy file cannot be used."""

    def __init__(self, file: str, fault: str) -> None:
        super().__init__("bad_strategy", file=file, fault=fault)

    def __str__(self) -> str:
        return "{file}: {fault}".format_map(self.placeholders)


def strategy_names(folder: Path) -> list[str]:
    """Return the presets, then the files in the user's folder."""
    presets = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    return presets + sorted(path.name for path in folder.glob("*.y*ml"))


def find_strategy(name: str, folder: Path) -> Strategy:
    """Load a preset by name, or one of the user's files by file name."""
    if name not in strategy_names(folder):
        raise StrategyError(name, "there is no such preset or file")
    return load_strategy(folder / name if "." in name else PRESETS / f"{name}.yaml")


def load_strategy(path: Path) -> Strategy:
    """Load a file. Keys that it leaves out take the default preset's values."""
    root, document = _read(path)
    try:
        return validate({**_read(PRESETS / f"{DEFAULT_PRESET}.yaml")[1], **document})
    except probatio.Invalid as error:
        key = ".".join(map(str, error.path))
        fault = f"line {_line_of(root, error.path)}, {key}: {error.msg}"
        raise StrategyError(path.name, fault) from None


def _read(path: Path) -> tuple[yaml.Node, dict[str, Any]]:
    try:
        # Every scalar stays text, or YAML would read 12:30 as 750 and 0.1 as a float.
        loader = yaml.BaseLoader(path.read_bytes())
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise StrategyError(path.name, "expected keys such as name, decider and sleeves")
        return root, loader.construct_document(root)
    except (OSError, yaml.YAMLError) as error:
        raise StrategyError(path.name, " ".join(str(error).split())) from None


def _line_of(node: yaml.Node, path: Sequence[Hashable]) -> int:
    line = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            found = next(((key, value) for key, value in node.value if key.value == step), None)
            if found is None:
                break
            line, node = found[0].start_mark.line, found[1]
    return int(line) + 1
