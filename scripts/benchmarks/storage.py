"""Database growth for one LLM trader, with its daily ranking and every prompt kept."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.engine.adapters.sqlite.files import opened
from custom_components.magpie.engine.strategies.files import PRESETS

from .figure import MB, Figure, at_most, listed
from .history import live

_GEMINI = PROVIDERS["gemini"]
_BRAIN = {"provider": "gemini", "model": _GEMINI.fast, "deep_model": _GEMINI.deep}
_TABLES = (
    "SELECT tbl_name, sum(pgsize) / 1e6 FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1"
)


async def measure() -> list[Figure]:
    """Weigh the whole file, candles and hodler included, after its first day and a year later."""
    with TemporaryDirectory(prefix="magpie-bench-") as folder:
        first = await _size_after(1, Path(folder, "day.db"))
        last = await _size_after(366, path := Path(folder, "year.db"))
        with opened(path) as connection:
            (prompts,) = connection.execute("SELECT count(*) FROM attempts").fetchone()
            tables = listed(dict(connection.execute(_TABLES)), "MB", 6)
    note = f"from {first:.2f} to {last:.2f} MB with {prompts} prompts; {tables}"
    return [at_most("storage", last - first, "MB a year", 8, note)]


async def _size_after(days: int, path: Path) -> float:
    brain = ("brain", "Magpie", _BRAIN)
    await live(path, PRESETS / "magpie.yaml", [brain], ["BTC/EUR", "ETH/EUR"], days, ranking=True)
    return (await asyncio.to_thread(path.stat)).st_size / MB
