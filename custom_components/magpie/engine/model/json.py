"""How values are written in JSON. Amounts are strings, and what is unknown is None."""

from decimal import Decimal
from functools import cache
from typing import Annotated, Any

from mashumaro.codecs import BasicDecoder, BasicEncoder
from mashumaro.dialect import Dialect

from .money import plain
from .time import iso

type Json = dict[str, Any]
# Seconds since the epoch, which a codec writes in ISO form. It cannot read them back.
Moment = Annotated[float, "iso"]

_SHAPES: list[tuple[Any, bool]] = []


class _Dialect(Dialect):
    serialize_by_alias = True
    serialization_strategy = {Decimal: {"serialize": plain}, Moment: {"serialize": iso}}  # noqa: RUF012


class Encoder[T]:
    """Writes values of one type as JSON. Create it at module level, for `generate_codecs`."""

    def __init__(self, shape: type[T], *, decoded: bool = False) -> None:
        self._shape: Any = shape
        _SHAPES.append((shape, decoded))

    def encode(self, value: T) -> Any:
        """Return the JSON form of a value."""
        return _encoder(self._shape).encode(value)


class Codec[T](Encoder[T]):
    """Also reads them back."""

    def __init__(self, shape: type[T]) -> None:
        super().__init__(shape, decoded=True)

    def decode(self, stored: object) -> T:
        """Return the value that `encode` wrote."""
        decoder: BasicDecoder[T] = _decoder(self._shape)
        return decoder.decode(stored)


def generate_codecs() -> None:
    """Generate every codec's code now. Otherwise each blocks for milliseconds at its first use."""
    for shape, decoded in _SHAPES:
        _encoder(shape)
        if decoded:
            _decoder(shape)


@cache
def _encoder(shape: Any) -> BasicEncoder[Any]:
    return BasicEncoder(shape, default_dialect=_Dialect)


@cache
def _decoder(shape: Any) -> BasicDecoder[Any]:
    return BasicDecoder(shape, default_dialect=_Dialect)


def amount(value: Decimal | None) -> str | None:
    """Write an amount."""
    return None if value is None else plain(value)


def percent(fraction: float | None) -> float | None:
    """Turn a fraction into a percentage."""
    return None if fraction is None else round(100 * fraction, 4) + 0.0


def moment(time: float | None) -> str | None:
    """Write a time that may be absent or never come."""
    return None if time is None or time == float("inf") else iso(time)


def flattened(written: Json, *keys: str) -> Json:
    """Replace some nested objects by their fields."""
    for key in keys:
        written.update(written.pop(key))
    return written
