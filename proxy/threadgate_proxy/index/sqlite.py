"""SQLite, called on the loop: a read by index takes less time than a hop to a thread."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from threadgate_proxy.errors import SetupError, Unavailable
from threadgate_proxy.index.sql import Record, Transaction

BUSY_SECONDS = 5
WATCH_SECONDS = 0.25
# `listen` checkpoints off the loop; this only bounds the log when nothing listens.
CHECKPOINT_PAGES = 10_000
_REBUILD = "stop threadgate, delete the index file and its -wal and -shm files, and start again"
_REMEDIES = {
    sqlite3.SQLITE_FULL: "The index's disk is full: free some space.",
    sqlite3.SQLITE_IOERR: "The index cannot be written: check its disk for faults and free space.",
    sqlite3.SQLITE_CORRUPT: f"The index is corrupt: {_REBUILD}. It is rebuilt from the Runtime.",
    sqlite3.SQLITE_NOTADB: f"The index is corrupt, or DATABASE_URL names another file: {_REBUILD}.",
    sqlite3.SQLITE_READONLY: "The index is read-only: let threadgate write to it and its folder.",
    sqlite3.SQLITE_BUSY: "Another process keeps the index locked.",
}


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _failure(error: sqlite3.Error) -> Unavailable:
    return Unavailable(_REMEDIES.get(_code(error), f"The index failed: {error}."))


def _attempts(driver: sqlite3.Connection, statement: str) -> Iterator[float]:
    """Runs the statement, yielding a pause to take each time that another process is in the way."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            driver.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        yield 0.002


class _Connection:
    def __init__(self, path: Path) -> None:
        try:
            self.driver = sqlite3.connect(path, isolation_level=None, timeout=BUSY_SECONDS)
            self.driver.execute("PRAGMA page_size = 8192")  # a row would fill most of the default
            # SQLite does not wait by itself for another process that is making the same switch.
            for pause in _attempts(self.driver, "PRAGMA journal_mode = WAL"):
                time.sleep(pause)
            self.driver.execute("PRAGMA synchronous = NORMAL")
            self.driver.execute("PRAGMA secure_delete = FAST")
            self.driver.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
        except sqlite3.Error as error:
            raise _failure(error) from None

    async def fetch(self, query: str, *values: object) -> Sequence[Record]:
        try:
            return self.driver.execute(query.replace("$", "?"), values).fetchall()
        except sqlite3.Error as error:
            raise _failure(error) from None

    async def many(self, query: str, rows: Sequence[Record]) -> None:
        self.driver.executemany(query.replace("$", "?"), rows)

    async def announce(self, owners: Sequence[str]) -> None:
        """Other processes see the file's data version move."""


class Sqlite(_Connection):
    def __init__(self, path: Path) -> None:
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise SetupError(f"The index {path} cannot be opened: {error.strerror}.") from None
        super().__init__(path)
        self._path = path
        self._writer = _Connection(path)
        self._writer.driver.execute("PRAGMA busy_timeout = 0")
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def transaction(self, locks: Iterable[str] = ()) -> AsyncIterator[Transaction]:
        async with self._turn:
            try:
                for pause in _attempts(self._writer.driver, "BEGIN IMMEDIATE"):
                    await asyncio.sleep(pause)
                with self._writer.driver:
                    yield self._writer
            except sqlite3.Error as error:
                raise _failure(error) from None

    async def listen(self, changed: Callable[[str | None], None]) -> None:
        seen = None
        while True:
            # On the writing connection, the version moves only with other processes' commits.
            version = await self._writer.fetch("PRAGMA data_version")
            if version != seen:
                seen = version
                changed(None)
            await asyncio.to_thread(self._checkpoint)
            await asyncio.sleep(WATCH_SECONDS)

    async def close(self) -> None:
        self._writer.driver.close()
        self.driver.close()

    def _checkpoint(self) -> None:
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=rw", uri=True)) as connection:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        except sqlite3.Error as error:
            raise _failure(error) from None
