"""The cache of models' answers, which backtests and auditions share."""

from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
import sqlite3
import time

from ...adapters.sqlite.codec import to_json
from ...model.llm import Answer, Attempt, Model, Question, answering
from ...model.money import ZERO
from ...model.outcomes import Cause
from ...model.time import DAY

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, text TEXT NOT NULL, cause TEXT, message TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS aliases (
    name TEXT PRIMARY KEY, model TEXT NOT NULL, seen REAL NOT NULL
) STRICT, WITHOUT ROWID;
"""


class AnswerCache:
    """Answers by model and prompt, in a file that runs share. Each is stored as it comes.

    An unusable answer is kept only for the run that got it, if that has a `run_id` to carry on
    under. Any other run asks again, since the owner may have put the cause right.

    An alias such as `gemini-flash-latest` moves on to newer models. It gets only the answers of
    the model that a reply of the past day has named, so without such a reply it is asked.
    """

    def __init__(self, path: Path, run_id: str = "") -> None:
        self._run_id = run_id
        path.parent.mkdir(parents=True, exist_ok=True)
        # It is used by one thread, which need not be the one that made it.
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._ready = False

    def find(self, model: Model, question: Question) -> Answer | None:
        """Return what the model said to this question before. May raise sqlite3.Error."""
        if (found := self._stored(model, question)) is None:
            return None
        answered, text, cause, message = found
        if (alias := _alias(model)) and not cause and answered != self._behind(alias):
            return None
        attempt = Attempt(0, 0, "", answered, question.system, question.user, text, cost_usd=ZERO)
        return Answer((attempt,), text, Cause(cause) if cause else None, message)

    def is_in_doubt(self, model: Model, question: Question) -> bool:
        """Say whether an answer is stored for an alias that may have moved on since."""
        alias = _alias(model)
        return bool(alias and self._stored(model, question) and not self._behind(alias))

    def keep(self, model: Model, question: Question, answer: Answer) -> None:
        """Store what a model said."""
        shared = _key(model, question)
        if key := self._own(shared) if answer.cause else shared:
            columns = key, answering(model, answer), answer.text, answer.cause, answer.message
            self._connection.execute("REPLACE INTO answers VALUES (?,?,?,?,?)", columns)

    def follow(self, model: Model, answer: Answer) -> None:
        """Note which model an alias stands for now."""
        # A refusal may come from a filter, which names no model.
        if (alias := _alias(model)) and not answer.cause:
            columns = alias, answering(model, answer), time.time()
            self._connection.execute("REPLACE INTO aliases VALUES (?,?,?)", columns)

    def close(self) -> None:
        """Close the file."""
        self._connection.close()

    def _stored(self, model: Model, question: Question) -> tuple[str, str, str | None, str] | None:
        if not self._ready:
            self._connection.executescript(_SET_UP)
            self._ready = True
        sql = """
            SELECT model, text, cause, message FROM answers
            WHERE key = ?1 AND cause IS NULL OR key = ?2 ORDER BY cause IS NULL
        """
        key = _key(model, question)
        return next(self._connection.execute(sql, (key, self._own(key))), None)

    def _behind(self, alias: str) -> str | None:
        sql = "SELECT model FROM aliases WHERE name = ? AND abs(seen - ?) < ?"
        found = self._connection.execute(sql, (alias, time.time(), DAY)).fetchone()
        return found[0] if found else None

    def _own(self, key: bytes) -> bytes | None:
        return key + self._run_id.encode() if self._run_id else None


def _alias(model: Model) -> str | None:
    spec = model.spec
    return to_json([spec.provider, spec.base_url, model.label]) if "latest" in model.label else None


def _key(model: Model, question: Question) -> bytes:
    where = model.spec.provider, model.spec.base_url
    # Without an effort, the key is the one under which 0.1.0 kept the answer.
    asked = {name: part for name, part in asdict(question).items() if part is not None}
    return sha256(to_json([*where, model.label, asked]).encode()).digest()
