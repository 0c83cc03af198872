"""The rules of wiring that import-linter cannot check."""

import ast
from pathlib import Path

from custom_components.magpie.engine.adapters.catalog import VENUES
from custom_components.magpie.engine.strategies.catalog import DECIDERS

SOURCE = Path(__file__).parents[1] / "custom_components" / "magpie"
TREES = {
    path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text())
    for path in SOURCE.rglob("*.py")
    if "node_modules" not in path.parts
}
CLASSES = {
    node.name: (path, {ast.unparse(base) for base in node.bases})
    for path, tree in TREES.items()
    for node in ast.walk(tree)
    if isinstance(node, ast.ClassDef)
}


def found(wrong, paths=TREES):
    return [
        f"{path}:{node.lineno}: {ast.unparse(node)}"
        for path in paths
        for node in ast.walk(TREES[path])
        if wrong(node)
    ]


def calls(node, name):
    return isinstance(node, ast.Call) and ast.unparse(node.func) == name


def test_nothing_is_assigned_onto_another_object():
    def assigns(node):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            # Home Assistant's own convention is the one exception.
            return ast.unparse(node.value) != "self" and node.attr != "runtime_data"
        return isinstance(node, ast.Name) and node.id == "setattr"

    assert found(assigns) == []


def test_no_code_asks_which_decider_or_venue_it_has():
    adapters = ("engine/adapters/kraken", "engine/adapters/bitfinex", "engine/adapters/simulated")
    kinds = {
        name
        for name, (path, bases) in CLASSES.items()
        if "Decider" in bases or (path.startswith(adapters) and name.endswith(("Venue", "Prices")))
    }
    names = {*DECIDERS, *VENUES}

    def asks(node):
        if calls(node, "isinstance"):
            return any(getattr(part, "id", None) in kinds for part in ast.walk(node.args[1]))
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        subject = any(ast.unparse(side).endswith((".decider", "[CONF_VENUE]")) for side in sides)
        return subject and any(getattr(side, "value", None) in names for side in sides)

    assert {"Watcher", "KrakenVenue"} <= kinds
    assert found(asks) == []


def test_no_two_classes_share_a_name():
    names = [
        node.name
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    ]

    assert {name for name in names if names.count(name) > 1} == set()
