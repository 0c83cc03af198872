"""Loads strategy files and the prompts that they name. Call it off the event loop."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
import re
from typing import Any

import probatio
import yaml

from ..model.errors import RefusalError
from ..model.strategy import Strategy
from .catalog import FILE_KEYS
from .schema import validate

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "magpie"
MAX_FAULTS = 5
_SUFFIXES = (".yaml", ".yml")
# The sections whose own keys are inherited one by one. Any other key is replaced whole.
_SECTIONS = ("decider", "risk", *(key for keys in FILE_KEYS.values() for key in keys.sections))
MAX_PROMPT_BYTES = 20_000
# A single word, or one line that ends like a file's name. Anything else is the prompt itself.
_FILE_NAME = re.compile(r"\S+|.*\.(txt|md)", re.IGNORECASE)
MAX_BYTES = 100_000
# Counted with every alias written out.
MAX_VALUES = 3_000
MAX_DEPTH = 8
MAX_FAULT = 300
_NO_BREAK = re.compile(r"(^ *|[\w\]]:|^ *-)\xa0")

type KeyPath = tuple[Hashable, ...]


class StrategyError(RefusalError):
    """A strategy file cannot be used."""

    def __init__(self, file: str, fault: str) -> None:
        super().__init__("bad_strategy", file=file, fault=fault)

    def __str__(self) -> str:
        return "{file}: {fault}".format_map(self.placeholders)


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, or YAML would read 12:30 as 750 and 0.1 as a float."""

    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if self.depth > MAX_DEPTH:
            mark = self.get_mark()
            raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        mark = self.get_mark()
        try:
            token: yaml.ScalarToken = super().scan_flow_scalar(style)
            # JSON writes an emoji as two escapes, which YAML leaves as halves.
            text = token.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except ValueError, OverflowError:
            problem = "an escape in this text stands for no character"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark) from None
        return yaml.ScalarToken(text, token.plain, token.start_mark, token.end_mark, style)


class _Document:
    """One file. Raises StrategyError if it is not a mapping in plain YAML."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[KeyPath, int] = {}
        root = self._compose()
        if not isinstance(root, yaml.MappingNode):
            raise self.error((), "expected keys such as name, decider and sleeves")
        self.values: dict[str, Any] = self._build(root, (), root)

    def fault(self, keys: Sequence[Hashable], problem: str) -> str:
        """Word a problem with its key, and the line of that key or of the nearest around it."""
        around = (tuple(keys[:length]) for length in range(len(keys), 0, -1))
        line = next((self._lines[path] for path in around if path in self._lines), 1)
        return _placed(line, ".".join(map(str, keys)), problem)

    def error(self, keys: Sequence[Hashable], problem: str) -> StrategyError:
        """Return the error for one problem."""
        return StrategyError(self.path.name, self.fault(keys, problem))

    def _compose(self) -> yaml.Node | None:
        data = b""
        try:
            if not self.path.is_file():
                raise StrategyError(self.path.name, "there is no such file")
            if self.path.stat().st_size > MAX_BYTES:
                raise StrategyError(self.path.name, f"it is larger than {MAX_BYTES // 1000} kB")
            data = self.path.read_bytes()
            root: yaml.Node | None = yaml.compose(data, _Loader)
        except OSError as error:
            fault = f"it cannot be read: {error.strerror}"
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            fault = _placed(line, "", "this is not plain text: save the file as UTF-8")
        except yaml.MarkedYAMLError as error:
            fault = _syntax_fault(error)
        else:
            return root
        raise StrategyError(self.path.name, fault)

    def _build(self, node: yaml.Node, path: KeyPath, place: yaml.Node) -> Any:
        if path in self._lines:
            problem = f"this key is already on line {self._lines[path]}"
            self._lines[path] = place.start_mark.line + 1
            raise self.error(path, problem)
        self._lines[path] = place.start_mark.line + 1
        if len(self._lines) > MAX_VALUES or len(path) > MAX_DEPTH:
            raise self.error(path[:1], f"the file has over {MAX_VALUES} values, counting aliases")
        if node.tag.startswith("!"):
            raise self.error(path, f"{node.tag} does not work here: write the value itself")
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, (*path, n), item) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
                raise self.error(path, "a key must be a word")
            return {k.value: self._build(value, (*path, k.value), k) for k, value in node.value}
        if len(node.value) > MAX_BYTES // 5:
            raise self.error(path, f"it is longer than {MAX_BYTES // 5} characters")
        return node.value


def _syntax_fault(error: yaml.MarkedYAMLError) -> str:
    problem = ", ".join(filter(None, (error.context, error.problem)))
    # What was left open is noticed only at the end of the file, or on the next line.
    unclosed = "<stream end>" in problem or "end of stream" in problem or "simple key" in problem
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    if mark is None or mark.buffer is None:
        return problem
    if r"'\t'" in problem:
        problem = "YAML does not allow a tab here: use spaces"
    lines, number = mark.buffer.splitlines(), mark.line
    # Text copied from a web page has them, and YAML notices only some lines later.
    if pasted := [n for n, line in enumerate(lines[: number + 1]) if _NO_BREAK.search(line)]:
        number, problem = pasted[0], "this line has a no-break space: type a plain one"
    key = re.match(r"[\s\ufeff{-]*(\w+) *:", lines[number])
    return _placed(number + 1, key[1] if key else "", problem)


def _placed(line: int, key: str, problem: str) -> str:
    return (f"line {line}, {key}: {problem}" if key else f"line {line}: {problem}")[:MAX_FAULT]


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
    document = _read_document(path)
    try:
        return validate(_over(_inherited(document), document.values))
    except probatio.Invalid as error:
        errors = error.errors if isinstance(error, probatio.MultipleInvalid) else [error]
        faults = [document.fault(each.path, each.msg) for each in errors[:MAX_FAULTS]]
        raise StrategyError(path.name, "; ".join(faults)) from None


def _presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def _read_document(path: Path) -> _Document:
    document = _Document(path)
    _read_prompts(document)
    return document


def _read_prompts(document: _Document) -> None:
    """Put each prompt file's text in place of its name. Raises StrategyError."""
    parts = (part for keys in FILE_KEYS.values() for part in keys.prompts(document.values))
    for path, part in parts:
        prompt = part.get("prompt") if isinstance(part, dict) else None
        if isinstance(prompt, str) and _FILE_NAME.fullmatch(name := prompt.strip()):
            try:
                part["prompt"] = _read(document.path.parent, name)
            except (OSError, ValueError) as error:
                raise document.error((*path, "prompt"), f"{name} {_why(error)}") from None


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


def _inherited(document: _Document) -> dict[str, Any]:
    values = document.values
    decider = values.get("decider")
    named = decider.get("type") if isinstance(decider, dict) else None
    own = next((k for k, keys in FILE_KEYS.items() if keys.marker in values or k == named), None)
    name = values.pop("extends", own or DEFAULT_PRESET)
    if name not in _presets():
        raise document.error(["extends"], f"expected one of {', '.join(_presets())}")
    if own and name != own:
        raise document.error(["extends"], f"a {own} can only extend the {own} preset")
    base = deepcopy(_DEFAULTS)
    return (
        base
        if name == DEFAULT_PRESET
        else _over(base, _read_document(PRESETS / f"{name}.yaml").values)
    )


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


# Every strategy inherits from it, so it is read once.
_DEFAULTS = _read_document(PRESETS / f"{DEFAULT_PRESET}.yaml").values
