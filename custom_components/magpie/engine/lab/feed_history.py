"""The folder of feeds' dated files, and the download of the one feed whose past is public."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..adapters.sqlite.exports import write_csv
from ..data.feeds.metrics import fear_greed_days
from ..data.web import SourceError, Web, explain
from ..model.errors import RefusalError
from ..model.json import Json
from ..model.time import iso

DOWNLOADABLE = "fear_greed"
SOURCE = "alternative.me"
SECONDS = 60


@dataclass(frozen=True, slots=True)
class FeedFolder:
    """Files named after their feed, such as `macro.csv` or `onchain-btc.csv`."""

    path: Path

    def files(self) -> list[Path]:
        """Return them all. It blocks."""
        return sorted(self.path.glob("[!.]*.csv", case_sensitive=False))

    def files_of(self, feeds: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """Yield each file of some feeds, with its feed. It blocks."""
        files = self.files()
        for feed in feeds:
            name = short_name(feed)
            yield from ((feed, f) for f in files if f"{f.stem.lower()}-".startswith(f"{name}-"))

    async def download(self, web: Web) -> Json:
        """Write every day of Fear & Greed. Raises RefusalError, and then leaves the old file."""
        try:
            async with asyncio.timeout(SECONDS):
                days = dict(await fear_greed_days(web, 0))
            rows = sorted((iso(time)[:10], value) for time, value in days.items())
        except (SourceError, OSError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise RefusalError("feed_not_downloaded", error=explain(error)) from error
        if not rows:
            raise RefusalError("feed_not_downloaded", error="It sent no readings.")
        path = self.path / f"{DOWNLOADABLE}.csv"
        try:
            await asyncio.to_thread(write_csv, path, [("date", "value"), *rows])
        except OSError as error:
            raise RefusalError("cannot_write", error=str(error)) from error
        return {
            "feed": DOWNLOADABLE,
            "source": SOURCE,
            "path": str(path),
            "days": len(rows),
            "first": rows[0][0],
            "last": rows[-1][0],
        }


def short_name(feed: str) -> str:
    """Return what a user calls a feed. An RSS address goes by its host."""
    return feed.removeprefix("rss:").partition("#")[0]
