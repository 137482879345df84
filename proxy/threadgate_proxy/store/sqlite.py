"""SQLite, mostly called on the loop: a read by index takes less time than a hop to a thread."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, closing
from pathlib import Path
from queue import SimpleQueue

from threadgate_proxy.model.errors import SetupError, Unavailable
from threadgate_proxy.store.database import Record, Transaction

BUSY_SECONDS = 5
SCANNERS = 3
CACHE_KILOBYTES = 64 * 1024
MAX_ANSWERS = 10_000
WATCH_SECONDS = 0.25
# The loop waits so long for a commit. On a busy loop, coming back to it would hold up all writes.
QUICK_COMMIT_SECONDS = 0.001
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


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def failure(error: BaseException | None) -> Unavailable:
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
            self.driver = sqlite3.connect(
                path, isolation_level=None, timeout=BUSY_SECONDS, check_same_thread=False
            )
            self.driver.execute("PRAGMA page_size = 8192")  # a row would fill most of the default
            # SQLite does not wait by itself for another process that is making the same switch.
            for pause in _attempts(self.driver, "PRAGMA journal_mode = WAL"):
                time.sleep(pause)
            self.driver.execute("PRAGMA synchronous = NORMAL")
            self.driver.execute("PRAGMA secure_delete = ON")
            self.driver.execute("PRAGMA journal_size_limit = 0")  # or the log keeps deleted rows
            self.driver.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
        except sqlite3.Error as error:
            raise failure(error) from None

    async def fetch(self, query: str, *values: object) -> Sequence[Record]:
        return self.read(query, values)

    def read(self, query: str, values: Record) -> Sequence[Record]:
        try:
            return self.driver.execute(query.replace("$", "?"), values).fetchall()
        except sqlite3.Error as error:
            raise failure(error) from None

    async def many(self, query: str, rows: Sequence[Record]) -> None:
        self.driver.executemany(query.replace("$", "?"), rows)

    async def announce(self, owners: Sequence[str]) -> None:
        """Other processes see the file's data version move."""


class Sqlite(_Connection):
    is_postgres = False

    def __init__(self, path: Path) -> None:
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise SetupError(f"The index {path} cannot be opened: {error.strerror}.") from None
        super().__init__(path)
        self._path = path
        self._writer = _Connection(path)
        self._writer.driver.execute("PRAGMA busy_timeout = 0")
        self._writer.driver.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        self._turn = asyncio.Lock()
        self._scanners = SimpleQueue[_Connection]()
        for _ in range(SCANNERS):
            self._scanners.put(_Connection(path))
        self._threads = ThreadPoolExecutor(SCANNERS)
        self._committer = ThreadPoolExecutor(1)
        self._is_committing = False
        self._answers: dict[tuple[str, Record], Sequence[Record]] = {}
        self._version: Sequence[Record] = ()
        self._is_version_checked = False

    def read(self, query: str, values: Record) -> Sequence[Record]:
        """On the writing connection while that is free: each commit empties the others' caches."""
        if self._is_committing or self._writer.driver.in_transaction:
            return super().read(query, values)
        return self._writer.read(query, values)

    async def fetch_often(self, query: str, *values: object) -> Sequence[Record]:
        """Answers of one row are kept until anyone commits.

        The requests of one pass of the loop had all arrived before it, so one look serves them all.
        """
        if self._is_committing:
            return self.read(query, values)
        if not self._is_version_checked:
            version = self._writer.read("PRAGMA data_version", ())
            if version != self._version or len(self._answers) > MAX_ANSWERS:
                self._version, self._answers = version, {}
            self._is_version_checked = True
            asyncio.get_running_loop().call_soon(self._doubt_version)
        if (answer := self._answers.get((query, values))) is None:
            answer = self.read(query, values)
            if len(answer) == 1:
                self._answers[query, values] = answer
        return answer

    def _doubt_version(self) -> None:
        self._is_version_checked = False

    async def scan(self, query: str, *values: object) -> Sequence[Record]:
        def read() -> Sequence[Record]:
            scanner = self._scanners.get()
            try:
                return scanner.read(query, values)
            finally:
                self._scanners.put(scanner)

        return await asyncio.wrap_future(self._threads.submit(read))

    @asynccontextmanager
    async def transaction(self, locks: Iterable[str] = ()) -> AsyncIterator[Transaction]:
        async with self._turn:
            try:
                for pause in _attempts(self._writer.driver, "BEGIN IMMEDIATE"):
                    await asyncio.sleep(pause)
                with self._writer.driver:
                    yield self._writer
                    await self._commit()
            except sqlite3.Error as error:
                raise failure(error) from None
            finally:
                self._answers = {}

    async def _commit(self) -> None:
        """In a thread, since the first after each checkpoint waits for the disk."""
        self._is_committing = True
        committing = self._committer.submit(self._writer.driver.commit)
        try:
            if wait([committing], QUICK_COMMIT_SECONDS).not_done:
                await asyncio.wrap_future(committing)
            committing.result()
        finally:
            wait([committing])  # even if cancelled, or the next transaction would meet it
            self._is_committing = False

    async def listen(self, changed: Callable[[str | None], None]) -> None:
        seen = None
        while True:
            # On the writing connection, the version moves only with other processes' commits.
            async with self._turn:
                version = await self._writer.fetch("PRAGMA data_version")
            if version != seen:
                seen = version
                changed(None)
            await asyncio.to_thread(self._checkpoint)
            await asyncio.sleep(WATCH_SECONDS)

    async def check_integrity(self) -> None:
        if (await self.scan("PRAGMA quick_check(1)"))[0][0] != "ok":
            raise Unavailable(_REMEDIES[sqlite3.SQLITE_CORRUPT])

    async def aclose(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._committer.shutdown()
        for _ in range(SCANNERS):
            self._scanners.get().driver.close()
        self._writer.driver.close()
        self.driver.close()

    def _checkpoint(self) -> None:
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=rw", uri=True)) as connection:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        except sqlite3.Error as error:
            raise failure(error) from None
