"""Named leases, which replicas use to take turns. One that is not renewed runs out."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from threadgate_proxy.common.background import logged, wait_for_event
from threadgate_proxy.model.errors import Unavailable
from threadgate_proxy.store.database import Sql
from threadgate_proxy.store.index import Index

# Short and renewed, so that a replica that dies holds nothing up for long.
HELD_SECONDS = 2
RETRY_SECONDS = 0.01

# The names that are held at the time `$2`.
HELD = "SELECT name FROM leases WHERE expires_at >= $2"
_TAKE = """
    INSERT INTO leases VALUES ($1, $2, $3)
    ON CONFLICT (name) DO UPDATE SET holder = $2, expires_at = $3
    WHERE leases.holder = $2 OR leases.expires_at < $4
    RETURNING name
"""


async def take(index: Index, name: str, holder: str, seconds: float) -> bool:
    """Takes a free lease, or renews the holder's own."""
    async with index.database.transaction([name]) as sql:
        now = time.time()
        return bool(await sql.fetch(_TAKE, name, holder, now + seconds, now))


async def is_held(sql: Sql, name: str) -> bool:
    query = "SELECT 1 FROM leases WHERE name = $1 AND expires_at >= $2"
    return bool(await sql.fetch(query, name, time.time()))


async def named(index: Index, prefix: str) -> list[str]:
    """What follows the prefix in the names of those that are held, the latest to end first."""
    query = f"{HELD} AND name LIKE $1 ORDER BY expires_at DESC"
    records = await index.database.fetch(query, f"{prefix}%", time.time())
    return [name.removeprefix(prefix) for (name,) in records]


async def release(index: Index, holder: str) -> None:
    """Gives up all of the holder's leases, and clears away those that ran out."""
    await index.write(
        "DELETE FROM leases WHERE holder = $1 OR expires_at < $2", holder, time.time()
    )


@asynccontextmanager
async def holding(index: Index, name: str, seconds: float) -> AsyncIterator[None]:
    """Waits for the lease. One named by a thread's id keeps runs off that thread."""
    holder, renewing, is_done = secrets.token_hex(8), None, asyncio.Event()

    async def renew() -> None:
        """It is not cancelled, which in the middle of a query would cost a connection."""
        while not await wait_for_event(is_done, HELD_SECONDS / 5):
            with logged("Renewing a lease"):
                await take(index, name, holder, HELD_SECONDS)

    try:
        async with asyncio.timeout(seconds):
            while not await take(index, name, holder, HELD_SECONDS):
                await asyncio.sleep(RETRY_SECONDS)
            renewing = asyncio.create_task(renew())
            yield
    except TimeoutError:
        cause = "The Runtime did not answer" if renewing else "Another write did not end"
        raise Unavailable(f"{cause} in time.") from None
    finally:
        is_done.set()
        if renewing:
            await renewing
        with logged("Releasing a lease"):
            await release(index, holder)
