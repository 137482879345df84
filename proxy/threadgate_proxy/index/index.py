"""Opening the index, and reading and editing rows by id."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

import msgspec

from threadgate_proxy.errors import SetupError
from threadgate_proxy.index.edit import Edit
from threadgate_proxy.index.migrations import migrate
from threadgate_proxy.index.notices import Notices
from threadgate_proxy.index.row import Row, decode_row
from threadgate_proxy.index.sql import Database, Sql, Values
from threadgate_proxy.index.sqlite import Sqlite
from threadgate_proxy.logs import log
from threadgate_proxy.settings import Settings

_SAVE_NOTE = "INSERT INTO notes VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2"


class Index:
    def __init__(self, database: Database, max_title_length: int) -> None:
        self.database = database
        self.notices = Notices()
        self._max_title_length = max_title_length

    async def row(self, thread_id: str) -> Row | None:
        query = "SELECT facts FROM threads WHERE thread_id = $1"
        records = await self.database.fetch(query, thread_id)
        return decode_row(records[0][0]) if records else None

    async def rows(self, thread_ids: Collection[str]) -> dict[str, Row]:
        return await _rows(self.database, thread_ids)

    @asynccontextmanager
    async def editing(self, *thread_ids: str, lock: str | None = None) -> AsyncIterator[Edit]:
        async with self.database.transaction([*thread_ids, lock] if lock else thread_ids) as sql:
            edit = Edit(sql, await _rows(sql, thread_ids), self._max_title_length)
            yield edit
            owners = await edit.save()
        for owner in owners:
            self.notices.wake(owner)

    async def write(self, query: str, *values: object) -> bool:
        """Runs one statement, and tells whether it returned anything."""
        async with self.database.transaction() as sql:
            return bool(await sql.fetch(query, *values))

    async def note(self, name: str) -> str | None:
        """Notes are what sync remembers between restarts and across replicas."""
        records = await self.database.fetch("SELECT value FROM notes WHERE name = $1", name)
        return records[0][0] if records else None

    async def save_note(self, name: str, value: str) -> None:
        await self.write(_SAVE_NOTE, name, value)


@asynccontextmanager
async def open_index(settings: Settings, *, may_rebuild: bool = False) -> AsyncIterator[Index]:
    database = await open_database(settings.database_url)
    try:
        await migrate(database)
        await check_shape(database, settings, may_rebuild)
        yield Index(database, settings.title_max_length)
    finally:
        await database.close()


async def open_database(url: str) -> Database:
    if path := sqlite_path(url):
        return Sqlite(path)
    if not find_spec("asyncpg"):
        raise SetupError("PostgreSQL needs threadgate's `postgres` extra: install it.")
    from threadgate_proxy.index.postgres import Postgres

    return await Postgres.open(url)


def sqlite_path(url: str) -> Path | None:
    """None for PostgreSQL."""
    if url.startswith(("postgresql://", "postgres://")):
        return None
    path = url.removeprefix("sqlite:///")
    if "://" in path or path in ("", ":memory:"):
        raise SetupError("THREADGATE_DATABASE_URL must be a file, sqlite:///FILE or postgresql://…")
    return Path(path).expanduser().absolute()


async def check_shape(database: Database, settings: Settings, may_rebuild: bool) -> None:
    """Rows read under other settings would show wrong fields, or to the wrong owner."""
    names = ("owner_key", "messages_key", "list_values", "title_max_length")
    shape = msgspec.json.encode({name: getattr(settings, name) for name in names}).decode()
    async with database.transaction(["migrations"]) as sql:
        noted = await sql.fetch("SELECT value FROM notes WHERE name = 'shape'")
        if noted and noted[0][0] != shape:
            if not may_rebuild:
                raise SetupError(f"The index is served with other settings: use {noted[0][0]}.")
            log.warning("Settings that shape the index changed, so it is being rebuilt.")
            for table in ("threads", "owners", "changes", "marks", "notes"):
                await sql.fetch(f"DELETE FROM {table}")
        await sql.fetch(_SAVE_NOTE, "shape", shape)


async def _rows(sql: Sql, thread_ids: Collection[str]) -> dict[str, Row]:
    if not thread_ids:
        return {}
    values = Values()
    query = f"SELECT thread_id, facts FROM threads WHERE thread_id IN ({values(*thread_ids)})"
    return {thread_id: decode_row(facts) for thread_id, facts in await sql.fetch(query, *values)}
