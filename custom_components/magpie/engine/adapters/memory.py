"""A journal in memory, for replays."""

from collections.abc import Collection, Mapping, Sequence
from math import inf

from ..model.candles import Candle
from ..model.market import Pair
from ..model.orders import Order
from ..model.outcomes import Origin
from ..model.ports import Saved
from ..model.records import DiaryRow, Note, Record

_READ_BACK = Note, Order, DiaryRow


class MemoryJournal:
    """Starts empty and collects records, for its owner to read or store in one go."""

    def __init__(self, kinds: Collection[type] | None = None) -> None:
        """Keep every record, or only those of some kinds."""
        self.records: list[Record] = []
        self._kinds = kinds
        self._taken = 0

    def take(self) -> list[Record]:
        """Return the records since the last call, and keep only the kinds that can be read back."""
        new = self.records[self._taken :]
        self.records[self._taken :] = (each for each in new if type(each) in _READ_BACK)
        self._taken = len(self.records)
        return new

    async def write(self, records: Sequence[Record]) -> None:
        """Keep the records."""
        for record in records:
            if self._kinds is None or type(record) in self._kinds:
                self.records.append(record)

    async def free_bytes(self) -> float:
        """Set no limit."""
        return inf

    async def load(self) -> Saved:
        """Start from nothing."""
        return Saved()

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return none: a replay's own prices have them all."""
        return ()

    async def notes(self, kind: str, subject: str | None = None, since: int = 0) -> Sequence[Note]:
        """Return notes of one kind, oldest first."""
        notes = (record for record in self.records if type(record) is Note)
        return [
            note
            for note in notes
            if note.kind == kind and subject in (None, note.subject) and note.time >= since
        ]

    async def orders(self, client_ids: Collection[str]) -> Mapping[str, Order]:
        """Return the latest version of each named order that was kept."""
        orders = (record for record in self.records if type(record) is Order)
        return {order.client_id: order for order in orders if order.client_id in client_ids}

    async def decisions_after(self, trader: str, sleeve: str, row_id: int) -> Sequence[DiaryRow]:
        """Return a sleeve's decisions that follow a row."""
        return [row for row in self._decisions(trader, sleeve) if row.id > row_id]

    async def decisions_until(
        self, trader: str, sleeve: str, row_id: int, limit: int
    ) -> Sequence[DiaryRow]:
        """Return a sleeve's last decisions up to a row."""
        return [row for row in self._decisions(trader, sleeve) if row.id <= row_id][-limit:]

    def _decisions(self, trader: str, sleeve: str) -> list[DiaryRow]:
        rows = {record.id: record for record in self.records if type(record) is DiaryRow}
        wanted = trader, sleeve, Origin.DECISION
        return [row for row in rows.values() if (row.trader, row.sleeve, row.origin) == wanted]
