"""PostgreSQL, for replicas that share one index."""

import asyncio
import ssl
import time
import zlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self

import asyncpg

from threadgate_proxy.model.errors import ApiError, SetupError, Unavailable
from threadgate_proxy.store.database import Record, Transaction
from threadgate_proxy.store.postgres_batches import Batches
from threadgate_proxy.store.postgres_url import connect_options

CHANNEL = "threadgate"
POOL_SIZE = 10
TIMEOUT_SECONDS = 5
PING_SECONDS = 2
# A replica that hangs inside a transaction must not keep its locks. This is set for each
# transaction, since PgBouncer refuses it as a setting of the connection.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s';"
)
_OPTIONS: dict[str, Any] = {
    "timeout": TIMEOUT_SECONDS,
    "command_timeout": TIMEOUT_SECONDS,
    "server_settings": {"application_name": "threadgate"},
}
ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_OF_THE_URL = (
    asyncpg.ClientConfigurationError,
    asyncpg.UndefinedObjectError,
    asyncpg.InvalidParameterValueError,
)
_POOLED = "is behind a pooler that shares sessions: use session pooling, or connect directly"
# The server's own words may quote a row, so they are never passed on.
_REMEDIES = {
    asyncpg.DiskFullError: "has a full disk: free some space",
    asyncpg.InvalidCatalogNameError: "does not exist: create it, or mend DATABASE_URL",
    asyncpg.InvalidAuthorizationSpecificationError: "refuses the user or password in DATABASE_URL",
    asyncpg.InsufficientPrivilegeError: "lacks a grant: make the user in DATABASE_URL its owner",
    asyncpg.DuplicateTableError: "holds another program's tables: give threadgate an empty one",
    asyncpg.UndefinedTableError: "has lost its tables: restart threadgate to rebuild them",
    asyncpg.ReadOnlySQLTransactionError: "is read-only: DATABASE_URL must name the primary",
    asyncpg.TooManyConnectionsError: "has no connection to spare: raise its max_connections",
    asyncpg.InvalidSQLStatementNameError: _POOLED,
    asyncpg.DuplicatePreparedStatementError: _POOLED,
    asyncpg.CannotConnectNowError: "is starting or stopping",
    ssl.SSLCertVerificationError: "has a certificate that is not trusted: `sslrootcert` in "
    "DATABASE_URL names its authority, which `channel_binding=require` needs too",
    TimeoutError: "did not answer in time",
    OSError: "cannot be reached",
}


def failure(error: BaseException | None) -> Unavailable:
    # These come as a connection is made, and name the parameter at fault.
    if isinstance(error, _OF_THE_URL) or type(error) is ConnectionError:
        remedy = "mend DATABASE_URL's parameters, such as sslmode or channel_binding"
        return Unavailable(f"The index's database cannot be used: {error}; {remedy}.")
    known = (words for kind, words in _REMEDIES.items() if isinstance(error, kind))
    return Unavailable(f"The index's database {next(known, f'failed ({type(error).__name__})')}.")


async def connect(url: str, **options: Any) -> Any:
    return await asyncpg.connect(**_OPTIONS | connect_options(url) | options)


class _Transaction:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def fetch(self, query: str, *values: object) -> Sequence[Record]:
        records: Sequence[Record] = await self._connection.fetch(query, *values)
        return records

    async def many(self, query: str, rows: Sequence[Record]) -> None:
        await self._connection.executemany(query, rows)

    async def announce(self, owners: Sequence[str]) -> None:
        await self.fetch("SELECT pg_notify($1, o) FROM unnest($2::text[]) o", CHANNEL, owners)


class Postgres:
    """Keeps its own connections: asyncpg's pool costs a sixth of the list rate."""

    is_postgres = True

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: deque[Any] = deque()
        self._room = asyncio.Semaphore(POOL_SIZE)
        self._batches = Batches(self)
        self._scans = asyncio.Semaphore(POOL_SIZE // 2)

    @classmethod
    async def open(cls, url: str) -> Self:
        database = cls(url)
        try:
            await database.fetch("SELECT 1")
        except ValueError:
            raise SetupError("THREADGATE_DATABASE_URL is not a valid PostgreSQL URL.") from None
        return database

    async def fetch(self, query: str, *values: object) -> Sequence[Record]:
        """As with `_connection`, whose context manager would cost a tenth of the list rate."""
        connection = await self._take()
        try:
            records: Sequence[Record] = await connection.fetch(query, *values)
        except BaseException as error:
            connection.terminate()
            raise failure(error) if isinstance(error, ERRORS) else error from None
        else:
            self._idle.append(connection)
        finally:
            self._room.release()
        return records

    async def fetch_often(self, query: str, *values: object) -> Sequence[Record]:
        return await self._batches.fetch(query, values)

    async def _take(self) -> Any:
        asked_at = time.monotonic()
        await self._room.acquire()
        try:
            # Those ahead have time limits, so behind a stalled server the queue clears here.
            if time.monotonic() - asked_at > TIMEOUT_SECONDS:
                raise TimeoutError
            while self._idle and self._idle[0].is_closed():
                self._idle.popleft()
            return self._idle.popleft() if self._idle else await connect(self._url)
        except BaseException as error:
            self._room.release()
            raise failure(error) if isinstance(error, ERRORS) else error from None

    async def scan(self, query: str, *values: object) -> Sequence[Record]:
        async with self._scans:
            return await self.fetch(query, *values)

    @asynccontextmanager
    async def transaction(self, locks: Iterable[str] = ()) -> AsyncIterator[Transaction]:
        # Taken in one order everywhere, so that they cannot deadlock.
        numbers = sorted({zlib.crc32(name.encode()) for name in locks})
        locking = f"SELECT pg_advisory_xact_lock(n) FROM unnest(ARRAY{numbers}::bigint[]) n"
        refusal = None
        async with self._connection() as connection:
            await connection.execute(_BEGIN + locking)
            try:
                yield _Transaction(connection)
            except ApiError as error:
                refusal = error
            await connection.execute("ROLLBACK" if refusal else "COMMIT")
        if refusal:
            raise refusal

    async def listen(self, changed: Callable[[str | None], None]) -> None:
        try:
            connection = await connect(self._url)
            try:
                await connection.add_listener(CHANNEL, lambda *notice: changed(str(notice[-1])))
                changed(None)  # for all that was announced while nothing listened
                while True:
                    await asyncio.sleep(PING_SECONDS)
                    await connection.execute("SELECT 1")
            finally:
                connection.terminate()
        except ERRORS as error:
            raise failure(error) from None

    async def check_integrity(self) -> None:
        """The server sees to that."""

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        connection = await self._take()
        try:
            yield connection
        except BaseException as error:
            # The one way to roll back, or give up on a query, that a stall cannot delay.
            connection.terminate()
            raise failure(error) if isinstance(error, ERRORS) else error from None
        else:
            self._idle.append(connection)
        finally:
            self._room.release()
