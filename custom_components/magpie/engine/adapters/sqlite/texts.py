"""The texts of model calls: instructions, prompt and reply.

A new one is stored by itself, as its difference from a primer. Old ones are compressed together
in bundles, which takes less than half the room.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
import lzma
from sqlite3 import Connection
import zlib

import orjson

from ...model.llm import Attempt
from ...model.time import DAY, misdated
from .codec import to_json

# Empty once they have expired.
type Texts = Sequence[str]

_PRIMER_LIFE = 7 * DAY
# A bundle is read whole, in a millisecond or two, and an order may be waiting for that.
BUNDLE_CHARACTERS = 400_000
_BUNDLE_CALLS = 500
# The usual dictionary would take 94 MB to compress with, and save 1% more.
_FILTERS = ({"id": lzma.FILTER_LZMA2, "dict_size": 1 << 17},)
_LOOSE = "SELECT id, trader, time, packed FROM attempt_texts CROSS JOIN attempts USING (id)"


def store(
    connection: Connection, number: int | None, trader: str, attempt: Attempt, *, typical: bool
) -> None:
    """Store an attempt's texts. `typical` ones become the primer if the week has none."""
    texts = orjson.dumps([attempt.system, attempt.user, attempt.reply])
    if not (primer := _primer(connection, trader, attempt.time)) and typical:
        columns = trader, attempt.time // _PRIMER_LIFE, zlib.compress(primer := texts)
        connection.execute("INSERT INTO primers VALUES (?,?,?)", columns)
    compressor = zlib.compressobj(9, zdict=primer)
    packed = compressor.compress(texts) + compressor.flush()
    connection.execute("INSERT INTO attempt_texts VALUES (?,?)", (number, packed))


def texts_of(connection: Connection, numbers: Sequence[int]) -> list[Texts]:
    """Return the texts of some attempts, by their ids."""
    loose = connection.execute(
        f"{_LOOSE} WHERE id IN (SELECT value FROM json_each(?))",  # noqa: S608 - fixed parts
        (to_json(numbers),),
    )
    found = {number: _unpack(connection, *rest) for number, *rest in loose}
    bundles = connection.execute(
        "SELECT packed FROM text_bundles WHERE last IN"
        " (SELECT (SELECT min(last) FROM text_bundles WHERE last >= value) FROM json_each(?))",
        (to_json(numbers),),
    )
    for (packed,) in bundles:
        found.update(orjson.loads(lzma.decompress(packed)))
    return [found.get(number, ("", "", "")) for number in numbers]


def next_bundle(connection: Connection, before: float, now: float) -> dict[int, Texts]:
    """Return the oldest loose texts by id, if those from before a moment fill a bundle."""
    bundle, characters = {}, 0
    with closing(connection.execute(f"{_LOOSE} ORDER BY id")) as loose:
        for number, trader, time, packed in loose:
            if time >= before and not misdated(time, now):
                break
            texts = bundle[number] = _unpack(connection, trader, time, packed)
            characters += sum(map(len, texts))
            if characters >= BUNDLE_CHARACTERS or len(bundle) == _BUNDLE_CALLS:
                return bundle
    return {}


def compress(bundle: Mapping[int, Texts]) -> bytes:
    """Return a bundle as it is stored. It blocks, so keep it off the database's thread."""
    return lzma.compress(orjson.dumps(list(bundle.items())), filters=_FILTERS)


def store_bundle(connection: Connection, last: int, packed: bytes) -> None:
    """Put a bundle in the place of the loose texts up to its last id."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        connection.execute("DELETE FROM attempt_texts WHERE id <= ?", (last,))
        connection.execute("INSERT INTO text_bundles VALUES (?,?)", (last, packed))


def drop_unused_primers(connection: Connection) -> None:
    """Delete the primers of the weeks whose texts are all in bundles."""
    connection.execute(
        "DELETE FROM primers WHERE (trader, week) NOT IN"
        " (SELECT trader, time / ? FROM attempts WHERE id >= (SELECT min(id) FROM attempt_texts))",
        (_PRIMER_LIFE,),
    )


def _unpack(connection: Connection, trader: str, time: int, packed: bytes) -> Texts:
    decompressor = zlib.decompressobj(zdict=_primer(connection, trader, time))
    texts: Texts = orjson.loads(decompressor.decompress(packed))
    return texts


def _primer(connection: Connection, trader: str, time: int) -> bytes:
    sql = "SELECT packed FROM primers WHERE trader = ? AND week = ?"
    found = connection.execute(sql, (trader, time // _PRIMER_LIFE)).fetchone()
    return zlib.decompress(found[0]) if found else b""
