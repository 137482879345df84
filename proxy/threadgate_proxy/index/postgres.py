"""PostgreSQL, for replicas that share one index."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self

import asyncpg

from threadgate_proxy.errors import SetupError, Unavailable
from threadgate_proxy.index.sql import Record, Transaction

CHANNEL = "threadgate"
POOL_SIZE = 10
TIMEOUT_SECONDS = 5
PING_SECONDS = 2
# A replica that hangs inside a transaction must not keep its locks.
_SERVER_SETTINGS = {"idle_in_transaction_session_timeout": "10s", "application_name": "threadgate"}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except asyncpg.DiskFullError:
        raise Unavailable("The index's disk is full: free some space.") from None
    except (
        asyncpg.PostgresError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
        OSError,
    ) as error:
        raise Unavailable(f"The index's database failed ({type(error).__name__}).") from None


async def _keep_as_is(connection: Any) -> None:
    """No connection state outlasts a transaction, so the pool's reset query can be saved."""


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
    def __init__(self, url: str, pool: Any) -> None:
        self._url = url
        self._pool = pool

    @classmethod
    async def open(cls, url: str) -> Self:
        try:
            with _translated():
                pool = await asyncpg.create_pool(
                    url,
                    min_size=1,
                    max_size=POOL_SIZE,
                    timeout=TIMEOUT_SECONDS,
                    command_timeout=TIMEOUT_SECONDS,
                    server_settings=_SERVER_SETTINGS,
                    reset=_keep_as_is,
                )
        except ValueError:
            raise SetupError("THREADGATE_DATABASE_URL is not a valid PostgreSQL URL.") from None
        return cls(url, pool)

    async def fetch(self, query: str, *values: object) -> Sequence[Record]:
        with _translated():
            async with self._pool.acquire(timeout=TIMEOUT_SECONDS) as connection:
                return await _Transaction(connection).fetch(query, *values)

    @asynccontextmanager
    async def transaction(self, locks: Iterable[str] = ()) -> AsyncIterator[Transaction]:
        # Taken in one order everywhere, so that they cannot deadlock.
        numbers = sorted({zlib.crc32(name.encode()) for name in locks})
        with _translated():
            async with (
                self._pool.acquire(timeout=TIMEOUT_SECONDS) as connection,
                connection.transaction(),
            ):
                if numbers:
                    query = "SELECT pg_advisory_xact_lock(n) FROM unnest($1::bigint[]) n"
                    await connection.fetch(query, numbers)
                yield _Transaction(connection)

    async def listen(self, changed: Callable[[str | None], None]) -> None:
        with _translated():
            connection = await asyncpg.connect(self._url, timeout=TIMEOUT_SECONDS)
            try:
                await connection.add_listener(CHANNEL, lambda *notice: changed(str(notice[-1])))
                changed(None)  # for all that was announced while nothing listened
                while True:
                    await asyncio.sleep(PING_SECONDS)
                    await connection.execute("SELECT 1", timeout=TIMEOUT_SECONDS)
            finally:
                connection.terminate()

    async def close(self) -> None:
        self._pool.terminate()
