"""Opening the index that a URL names, or finding out whether that would work."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from threadgate_proxy.common.logs import log
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import SetupError, Unavailable
from threadgate_proxy.store.database import Database, Notes
from threadgate_proxy.store.index import SAVE_NOTE, Index
from threadgate_proxy.store.sqlite import Sqlite

# That of the newest migration.
FORMAT = "3"
_NOTE_ONCE = """
    INSERT INTO notes VALUES ($1, $2)
    ON CONFLICT (name) DO UPDATE SET value = notes.value RETURNING value
"""


class OtherSettings(SetupError):
    """Rows read under other settings would show wrong fields, or to the wrong owner."""

    def __init__(self, noted: str) -> None:
        super().__init__(f"The index is served with other settings: use {noted}.")


@asynccontextmanager
async def open_index(url: str, shape: Json, *, may_rebuild: bool = False) -> AsyncIterator[Index]:
    """`shape` holds the settings that rows depend on."""
    async with aclosing(await open_database(url)) as database:
        if not await _finds(
            database, "SELECT 1 FROM threadgate_version WHERE version_num = $1", FORMAT
        ):
            await _migrate(url, keep=True)
        encoded = msgspec.json.encode(shape).decode()
        async with database.transaction([Notes.SETTINGS]) as sql:
            noted = await sql.fetch("SELECT value FROM notes WHERE name = $1", Notes.SETTINGS)
            if noted and noted[0][0] != encoded:
                if not may_rebuild:
                    raise OtherSettings(noted[0][0])
                log.warning("Settings that shape the index changed, so it is being rebuilt.")
                for table in ("threads", "owners", "changes", "admissions", "text_queue", "notes"):
                    await sql.fetch(f"DELETE FROM {table}")
            await sql.fetch(SAVE_NOTE, Notes.SETTINGS, encoded)
            [(begun_at,)] = await sql.fetch(_NOTE_ONCE, Notes.BEGUN_AT, canonical.now())
        yield Index(database, shape["title_max_length"], begun_at)


async def try_index(url: str, shape: Json) -> int | None:
    """Fails as a start would, but makes and changes nothing. Counts what an import has found."""
    path = sqlite_path(url)
    if path and not (os.path.exists(path) and os.path.getsize(path)):
        if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK | os.X_OK)):
            raise SetupError(
                f"The index {path} cannot be made: create its folder and let threadgate write "
                "there, or change THREADGATE_DATABASE_URL."
            )
        return None
    async with aclosing(await open_database(url)) as database:
        await database.check_integrity()
        # An older format is left alone, since its release may be serving from it.
        if not await _finds(
            database, "SELECT 1 WHERE (SELECT MAX(version) FROM threadgate_format) = 1"
        ) and await _migrate(url, keep=False):
            return None
        index = Index(database, shape["title_max_length"])
        noted = await index.note(Notes.SETTINGS)
        if noted and noted != msgspec.json.encode(shape).decode():
            raise OtherSettings(noted)
        await index.write("UPDATE notes SET value = value WHERE name = ''")  # may it be written?
        return await index.count() if await index.note(Notes.SWEPT_AT) else None


async def open_database(url: str) -> Database:
    if path := sqlite_path(url):
        return Sqlite(path)
    if not find_spec("asyncpg"):
        raise SetupError("PostgreSQL needs threadgate's `postgres` extra: install it.")
    from threadgate_proxy.store.postgres import Postgres

    return await Postgres.open(url)


def sqlite_path(url: str) -> Path | None:
    """None for PostgreSQL."""
    if url.startswith(("postgresql://", "postgres://")):
        return None
    path = url.removeprefix("sqlite:///")
    if "://" in path or path in ("", ":memory:"):
        raise SetupError("THREADGATE_DATABASE_URL must be a file, sqlite:///FILE or postgresql://…")
    return Path(path).expanduser().absolute()


async def _finds(database: Database, query: str, *values: object) -> bool:
    with suppress(Unavailable):  # it may have no tables yet
        return bool(await database.fetch(query, *values))
    return False


async def _migrate(url: str, *, keep: bool) -> bool:
    from threadgate_proxy.store.migrate import migrate  # slow to import, and seldom needed

    return await asyncio.to_thread(migrate, url, sqlite_path(url), keep=keep)
