"""What a measure reports."""

from typing import NamedTuple

MB = 1_000_000


class Figure(NamedTuple):
    """One line of the table. `note` has the figures behind it."""

    name: str
    value: float
    unit: str
    target: float
    met: bool
    note: str


def at_most(name: str, value: float, unit: str, target: float, note: str = "") -> Figure:
    """Return a figure that may reach its target."""
    return Figure(name, float(f"{value:.4g}"), unit, target, value <= target, note)


def under(name: str, value: float, unit: str, target: float, note: str = "") -> Figure:
    """Return a figure that must stay below its target."""
    return at_most(name, value, unit, target, note)._replace(met=value < target)


def listed(values: dict[str, float], unit: str, count: int | None = None) -> str:
    """Write named values for a note, largest first."""
    largest = sorted(values, key=values.__getitem__, reverse=True)[:count]
    return ", ".join(f"{name} {values[name]:.3g} {unit}" for name in largest)
