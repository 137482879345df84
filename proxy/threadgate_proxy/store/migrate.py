"""Bringing the index to this release's format, in one transaction, with Alembic."""

import asyncio
import sqlite3
import threading
from pathlib import Path
from typing import Any

from alembic import op
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.store import sqlite

FOLDER = Path(__file__).with_name("migrations")
# A migration may rewrite every row, and those that start with it wait.
WAIT_SECONDS = 3600
_LOCK = "SELECT pg_advisory_xact_lock(hashtext('threadgate migrations'))"
# Alembic keeps the migration under way in a global.
_turn = threading.Lock()


def migrate(url: str, path: Path | None, *, keep: bool) -> bool:
    """Returns whether there was anything to do. Without `keep`, it is only tried."""
    with _turn:
        return _on_sqlite(path, keep) if path else asyncio.run(_on_postgres(url, keep))


def run(statements: str) -> None:
    """For a migration. Text sorts as bytes, as in SQLite, whatever PostgreSQL's locale."""
    if op.get_bind().dialect.name == "postgresql":
        statements = statements.replace(" TEXT", ' TEXT COLLATE "C"')
    for statement in statements.split(";"):
        op.get_bind().exec_driver_sql(statement)


def _on_sqlite(path: Path, keep: bool) -> bool:
    def connect() -> sqlite3.Connection:
        return sqlite3.connect(path, isolation_level=None, timeout=WAIT_SECONDS)

    try:
        with create_engine("sqlite://", creator=connect, poolclass=NullPool).connect() as sql:
            return _upgrade(sql, "BEGIN IMMEDIATE", keep)
    except DBAPIError as error:
        raise sqlite.failure(error.orig) from None


async def _on_postgres(url: str, keep: bool) -> bool:
    from threadgate_proxy.store import postgres

    async def connect() -> Any:
        return await postgres.connect(url, command_timeout=WAIT_SECONDS)

    engine = create_async_engine("postgresql+asyncpg://", async_creator=connect, poolclass=NullPool)
    try:
        async with engine.connect() as sql:
            return await sql.run_sync(_upgrade, _LOCK, keep)
    except DBAPIError as error:
        raise postgres.failure(error.orig and error.orig.__cause__) from None
    except postgres.ERRORS as error:
        raise postgres.failure(error) from None


def _upgrade(sql: Connection, lock: str, keep: bool) -> bool:
    scripts = ScriptDirectory(FOLDER, version_locations=[FOLDER])
    sql.exec_driver_sql(lock)
    context = MigrationContext.configure(sql, opts={"version_table": "threadgate_version"})
    present = context.get_current_revision()
    known = {script.revision: script for script in scripts.walk_revisions()}
    if present and present not in known:
        raise SetupError(
            f"The index has format {present}, from a newer release of threadgate. "
            "Upgrade, or give DATABASE_URL an empty database."
        )
    due = list(scripts.iterate_revisions("head", present))
    with Operations.context(context):
        for script in reversed(due):
            script.module.upgrade()
    context.stamp(scripts, "head")
    if keep:
        sql.commit()
    return bool(due)
