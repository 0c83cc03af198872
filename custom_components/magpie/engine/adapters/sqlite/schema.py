"""The database's tables, and the steps that bring an older file up to date."""

import sqlite3

from ...model.errors import JournalError

APPLICATION_ID = 0x4D414750  # "MAGP"

# Step n takes a file from version n to n + 1. A step that has been released never changes.
# Amounts are text, so that they stay exact.
MIGRATIONS = (
    """
    CREATE TABLE state (
        owner TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (owner, key)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE ledger (
        id INTEGER PRIMARY KEY, trader TEXT NOT NULL, time INTEGER NOT NULL, kind TEXT NOT NULL,
        postings TEXT NOT NULL, fee TEXT NOT NULL, flow TEXT, growth TEXT, ref TEXT UNIQUE,
        note TEXT NOT NULL
    ) STRICT;
    CREATE INDEX ledger_by_trader ON ledger (trader);
    CREATE TRIGGER ledger_never_changes BEFORE UPDATE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
    CREATE TRIGGER ledger_never_shrinks BEFORE DELETE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

    CREATE TABLE diary (
        id INTEGER PRIMARY KEY, time INTEGER NOT NULL, trader TEXT NOT NULL, sleeve TEXT NOT NULL,
        slot INTEGER, outcome TEXT, cause TEXT, message TEXT NOT NULL, origin TEXT NOT NULL,
        decision INTEGER, model TEXT, side TEXT, pair TEXT, confidence REAL, reason TEXT NOT NULL,
        price TEXT, asked TEXT, allowed TEXT, fill TEXT, tries INTEGER NOT NULL, retry_at INTEGER,
        count INTEGER NOT NULL, since INTEGER, missing TEXT, experiment TEXT, detail TEXT
    ) STRICT;
    CREATE INDEX diary_by_sleeve ON diary (trader, sleeve);
    CREATE INDEX diary_by_outcome ON diary (trader, outcome);
    CREATE INDEX diary_by_time ON diary (trader, time);
    -- An arm that has spent its cash leaves years of rows that say nothing of its health.
    CREATE INDEX diary_when_asked ON diary (trader, time)
        WHERE origin = 'decision' AND outcome IS NOT NULL AND cause IS NOT 'empty_sleeve';
    -- For the diary's filters, so that one which finds little need not read it all.
    CREATE INDEX diary_trader ON diary (trader);
    CREATE INDEX diary_sleeve ON diary (sleeve);
    CREATE INDEX diary_outcome ON diary (outcome);
    CREATE INDEX diary_pair ON diary (pair) WHERE pair IS NOT NULL;
    CREATE INDEX diary_experiment ON diary (experiment) WHERE experiment IS NOT NULL;
    CREATE INDEX diary_time ON diary (time);

    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY, trader TEXT NOT NULL, decision INTEGER, purpose TEXT NOT NULL,
        time INTEGER NOT NULL, seconds REAL NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL,
        cause TEXT, input_tokens INTEGER, output_tokens INTEGER, cost_usd TEXT,
        cost_estimated INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX attempts_by_decision ON attempts (decision);
    CREATE INDEX attempts_by_trader
        ON attempts (trader, time, purpose, cause, cost_usd, cost_estimated);
    -- Apart, so that adding up costs does not read every prompt.
    CREATE TABLE attempt_texts (id INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;
    CREATE TABLE primers (
        trader TEXT NOT NULL, week INTEGER NOT NULL, packed BLOB NOT NULL,
        PRIMARY KEY (trader, week)
    ) STRICT;

    CREATE TABLE orders (
        client_id TEXT PRIMARY KEY, trader TEXT NOT NULL, sleeve TEXT NOT NULL, pair TEXT NOT NULL,
        side TEXT NOT NULL, kind TEXT NOT NULL, volume TEXT NOT NULL, price TEXT NOT NULL,
        placed_at REAL NOT NULL, funds TEXT NOT NULL, style TEXT NOT NULL, origin TEXT NOT NULL,
        expires_at REAL, row_id INTEGER, status TEXT NOT NULL, venue_id TEXT, fill TEXT NOT NULL,
        closed_at REAL, cause TEXT, remark TEXT NOT NULL, moved_at REAL, experiment TEXT
    ) STRICT;
    CREATE INDEX orders_unsettled ON orders (status) WHERE status NOT IN ('closed', 'void');
    CREATE INDEX orders_by_row ON orders (row_id);

    CREATE TABLE prices (time INTEGER PRIMARY KEY, mids TEXT NOT NULL) STRICT;
    CREATE TABLE standings (
        time INTEGER NOT NULL, trader TEXT NOT NULL, equity TEXT NOT NULL, funded TEXT NOT NULL,
        growth REAL NOT NULL, peak REAL NOT NULL, weights TEXT NOT NULL, PRIMARY KEY (time, trader)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE candles (
        pair TEXT NOT NULL, timeframe INTEGER NOT NULL, time INTEGER NOT NULL, open REAL NOT NULL,
        high REAL NOT NULL, low REAL NOT NULL, close REAL NOT NULL, volume REAL NOT NULL,
        PRIMARY KEY (pair, timeframe, time)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE notes (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, subject TEXT NOT NULL, time INTEGER NOT NULL,
        data TEXT NOT NULL
    ) STRICT;
    CREATE INDEX notes_by_kind ON notes (kind, subject, time);
    """,
    # 0.1.0 must refuse the file: it cannot read the new outcomes and causes, and would buy
    # through a pause. Its checkpoints of the books are of no more use.
    """
    DELETE FROM state WHERE key = 'books_1';
    CREATE TABLE text_bundles (last INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;
    -- The few rows that may say that a trader could not act, so that a chart need read no others.
    CREATE INDEX diary_when_unable ON diary (trader, time) WHERE cause IS NOT NULL AND (
        since IS NOT NULL OR outcome IN ('failed', 'missed')
        OR cause IN ('halted', 'standing_aside', 'unreconciled')
    )
    """,
)


def older_format(connection: sqlite3.Connection) -> int | None:
    """Return the version of a Magpie database that `migrate` would upgrade."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    return version if owner == APPLICATION_ID and version < len(MIGRATIONS) else None


def migrate(connection: sqlite3.Connection) -> None:
    """Bring a file up to date, one whole step at a time. Touch nothing that is not ours."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()
    if tables and owner != APPLICATION_ID:
        raise JournalError("database_corrupt", "It is not a Magpie database.")
    if version > len(MIGRATIONS):
        message = f"Its format is version {version}, and this Magpie reads {len(MIGRATIONS)}."
        raise JournalError("database_newer", message)
    for done, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(
            f"BEGIN; {script}; PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {done}; COMMIT;"
        )
