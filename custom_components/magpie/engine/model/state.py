"""The small values that a portfolio keeps between starts, each under a typed key."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, cast

from .json import Codec
from .records import PORTFOLIO, State


class StateKey[T](Codec[T]):
    """Names a stored value and its type. Its JSON form is part of the database's format."""

    def __init__(self, name: str, shape: type[T]) -> None:
        super().__init__(shape)
        self.name = name
        self._by_sleeve: dict[str, StateKey[T]] = {}

    def for_sleeve(self, sleeve: str) -> StateKey[T]:
        """Return the key of one sleeve's own value."""
        if sleeve not in self._by_sleeve:
            self._by_sleeve[sleeve] = StateKey(f"{self.name}/{sleeve}", self._shape)
        return self._by_sleeve[sleeve]

    def record(self, value: T | None, owner: str = PORTFOLIO) -> State:
        """Return the record that stores a value, or with None removes it."""
        return State(owner, self.name, None if value is None else self.encode(value))


class Memory:
    """The stored values of one trader, or of the portfolio. Treat what it returns as immutable."""

    def __init__(self, stored: Mapping[str, Any] | None = None) -> None:
        self._stored = dict(stored or {})
        self._decoded: dict[str, Any] = {}

    def __getitem__[T](self, key: StateKey[T]) -> T:
        if key.name not in self._decoded:
            self._decoded[key.name] = key.decode(self._stored[key.name])
        return cast(T, self._decoded[key.name])

    def __contains__(self, key: StateKey[Any]) -> bool:
        return key.name in self._stored

    def get[T](self, key: StateKey[T]) -> T | None:
        """Return a value, or None if there is none."""
        return self[key] if key.name in self._stored else None

    def stored_under(self, keys: Iterable[StateKey[Any]]) -> dict[str, Any]:
        """Return the JSON under some keys by name, the values of single sleeves included."""
        names = {key.name for key in keys}
        return {name: held for name, held in self._stored.items() if name.split("/")[0] in names}

    def apply(self, record: State) -> None:
        """Take in a record that the journal has accepted."""
        self._decoded.pop(record.key, None)
        if record.value is None:
            self._stored.pop(record.key, None)
        else:
            self._stored[record.key] = record.value


class StateStore:
    """Every stored value, at hand in memory. It changes only through the journal's writer."""

    def __init__(self, stored: Mapping[str, Mapping[str, Any]]) -> None:
        self._owners = defaultdict(Memory, {owner: Memory(held) for owner, held in stored.items()})

    def of(self, owner: str = PORTFOLIO) -> Memory:
        """Return the values of a trader, by its id, or of the portfolio."""
        return self._owners[owner]

    def every[T](self, key: StateKey[T]) -> dict[str, T]:
        """Return the value of each owner that has one."""
        return {owner: memory[key] for owner, memory in self._owners.items() if key in memory}


# The id of the running experiment, which new rows and orders carry.
EXPERIMENT = StateKey("experiment", str)
# The eight hex digits that begin the portfolio's client order ids.
TAG = StateKey("tag", str)
