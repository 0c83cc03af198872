"""Readings as they are stored, and served again to a replay."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence

from ...model.market import Pair, Reading
from ...model.records import Note
from ...model.time import HOUR, Clock, within
from .catalog import feed_named
from .feed import Feed
from .headlines import Headline, current

NOTE_KIND = "feed"


class Recorder:
    """Picks what is worth storing: each headline once, and figures at most once an hour."""

    def __init__(self) -> None:
        self._last: dict[str, Reading] = {}

    def note(self, name: str, feed: Feed, reading: Reading) -> Note | None:
        """Return the note for a new reading, if it needs one."""
        last = self._last.get(name)
        if feed.headlines:
            self._last[name] = reading
            known = {headline["title"] for headline in last.data["headlines"]} if last else ()
            new = [
                [headline["time"], headline["title"], *headline["coins"]]
                for headline in reading.data["headlines"]
                if headline["title"] not in known
            ]
            return Note(NOTE_KIND, name, reading.time, new) if new else None
        if last:
            gap = feed.life // 2 if last.data == reading.data else HOUR
            if within(gap, last.time, reading.time):
                return None
        self._last[name] = reading
        return Note(NOTE_KIND, name, reading.time, reading.data)


class RecordedFeeds:
    """Serves only what had been seen by the clock's time. Give it the notes of NOTE_KIND."""

    def __init__(self, notes: Iterable[Note], clock: Clock) -> None:
        self._clock = clock
        self._notes: dict[str, list[Note]] = {}
        for note in sorted(notes, key=lambda note: note.time):
            self._notes.setdefault(note.subject, []).append(note)

    async def read(
        self, names: Collection[str], pairs: Sequence[Pair], ahead: float = 0
    ) -> Mapping[str, Reading]:
        """Return what each of the named feeds had last said, unless that was too long ago."""
        found = ((name, self._reading(name)) for name in names if name in self._notes)
        return {name: reading for name, reading in found if reading}

    def why_unused(self, name: str) -> str | None:
        """Say nothing: a feed without a recording simply has no reading."""
        return None

    def _reading(self, name: str) -> Reading | None:
        feed, notes, now = feed_named(name), self._notes[name], self._clock.now()
        first, stop = (bisect_right(notes, at, key=_time) for at in (now - feed.life, now))
        if first == stop:
            return None
        values = notes[stop - 1].data
        if feed.headlines:
            rows = (row for note in notes[first:stop] for row in note.data)
            values = current((Headline(time=r[0], title=r[1], coins=r[2:]) for r in rows), now)
        return feed.describe(notes[stop - 1].time, values) if values else None


def _time(note: Note) -> int:
    return note.time
