"""The index's tables. A released migration never changes: a new one is added after it."""

from threadgate_proxy.errors import SetupError
from threadgate_proxy.index.sql import Database
from threadgate_proxy.index.sqlite import Sqlite

_BYTE_TEXT = ' TEXT COLLATE "C"'

MIGRATIONS = [
    """
    CREATE TABLE threads (
        thread_id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        stamp TEXT NOT NULL,
        created_at TEXT NOT NULL,
        order_at TEXT NOT NULL,
        status TEXT NOT NULL,
        temporary INTEGER NOT NULL,
        listed INTEGER NOT NULL,
        pinned INTEGER NOT NULL,
        archived INTEGER NOT NULL,
        folded_title TEXT NOT NULL,
        facets TEXT NOT NULL,
        preview BYTEA NOT NULL,
        projection BYTEA NOT NULL,
        facts BYTEA NOT NULL
    );
    CREATE INDEX threads_for_previews
        ON threads (owner, archived, pinned, order_at, thread_id, folded_title) WHERE listed = 1;
    CREATE INDEX threads_for_search ON threads (owner, temporary, order_at, thread_id);
    CREATE INDEX threads_for_sweep ON threads (created_at, thread_id);

    CREATE TABLE owners (
        owner TEXT PRIMARY KEY,
        epoch TEXT NOT NULL,
        revision BIGINT NOT NULL,
        horizon BIGINT NOT NULL,
        complete INTEGER NOT NULL
    );

    CREATE TABLE changes (
        owner TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        revision BIGINT NOT NULL,
        changed_at TEXT NOT NULL,
        PRIMARY KEY (owner, thread_id, kind)
    );
    CREATE INDEX changes_in_order ON changes (owner, revision);
    CREATE INDEX changes_that_delete ON changes (changed_at) WHERE kind = 'deleted';

    CREATE TABLE marks (
        mark_id TEXT PRIMARY KEY,
        thread_id TEXT NOT NULL,
        owner TEXT NOT NULL,
        holder TEXT NOT NULL,
        lifted_at TEXT NOT NULL,
        settle_by DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX marks_of_thread ON marks (thread_id);
    CREATE INDEX marks_of_owner ON marks (owner, settle_by);

    CREATE TABLE jobs (
        thread_id TEXT PRIMARY KEY,
        due_at DOUBLE PRECISION NOT NULL,
        token TEXT NOT NULL,
        failures INTEGER NOT NULL,
        regenerates INTEGER NOT NULL
    );
    CREATE INDEX jobs_by_due_time ON jobs (due_at);

    CREATE TABLE leases (
        name TEXT PRIMARY KEY,
        holder TEXT NOT NULL,
        expires_at DOUBLE PRECISION NOT NULL
    );

    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)
    """,
]


async def migrate(database: Database) -> None:
    async with database.transaction(["migrations"]) as sql:
        await sql.fetch("CREATE TABLE IF NOT EXISTS threadgate_format (version INTEGER NOT NULL)")
        [(version,)] = await sql.fetch("SELECT COALESCE(MAX(version), 0) FROM threadgate_format")
        if version > len(MIGRATIONS):
            raise SetupError(
                f"The index has format {version}, from a newer release of threadgate; this one "
                f"reads up to {len(MIGRATIONS)}. Upgrade, or give DATABASE_URL an empty database."
            )
        for number, migration in enumerate(MIGRATIONS[version:], version + 1):
            for statement in _in_dialect(migration, database).split(";"):
                await sql.fetch(statement)
            await sql.fetch("INSERT INTO threadgate_format VALUES ($1)", number)


def _in_dialect(migration: str, database: Database) -> str:
    """Ids and times must sort as bytes, as in SQLite, whatever PostgreSQL's locale."""
    return migration if isinstance(database, Sqlite) else migration.replace(" TEXT", _BYTE_TEXT)
