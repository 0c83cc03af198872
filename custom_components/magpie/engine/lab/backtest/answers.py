"""Keeps the usable answers of models, so that none is paid for twice."""

from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
import sqlite3

from ...core.model import Answer, Attempt, Model, Question, answering
from ...core.money import ZERO
from ...llm.client import ProviderModel
from ...store.codec import to_json

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, text TEXT NOT NULL, cause TEXT, message TEXT NOT NULL
) STRICT, WITHOUT ROWID;
"""


class AnswerCache:
    """Answers by model and prompt, in a file that runs share. Each is stored as it comes."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._ready = False

    def find(self, model: Model, question: Question) -> Answer | None:
        """Return what the model said to this question before. May raise sqlite3.Error."""
        if not self._ready:
            self._connection.executescript(_SET_UP)
            self._ready = True
        sql = "SELECT model, text FROM answers WHERE key = ? AND cause IS NULL"
        if (found := self._connection.execute(sql, (_key(model, question),)).fetchone()) is None:
            return None
        answered, text = found
        attempt = Attempt(0, 0, "", answered, question.system, question.user, text, cost_usd=ZERO)
        return Answer((attempt,), text)

    def keep(self, model: Model, question: Question, answer: Answer) -> None:
        """Store a usable answer."""
        answered = answering(model, answer)
        columns = _key(model, question), answered, answer.text, answer.cause, answer.message
        self._connection.execute("REPLACE INTO answers VALUES (?,?,?,?,?)", columns)

    def close(self) -> None:
        """Close the file."""
        self._connection.close()


def _key(model: Model, question: Question) -> bytes:
    access = model.connection.access if isinstance(model, ProviderModel) else None
    where = (access.provider, access.base_url) if access else ()
    return sha256(to_json([*where, model.label, asdict(question)]).encode()).digest()
