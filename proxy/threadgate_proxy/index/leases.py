"""Named leases, which replicas use to take turns. One that is not renewed runs out."""

import time

from threadgate_proxy.index.sql import Sql, Transaction

_TAKE = """
    INSERT INTO leases VALUES ($1, $2, $3)
    ON CONFLICT (name) DO UPDATE SET holder = $2, expires_at = $3
    WHERE leases.holder = $2 OR leases.expires_at < $4
    RETURNING name
"""


async def take(sql: Transaction, name: str, holder: str, seconds: float) -> bool:
    """Takes a free lease, or renews the holder's own."""
    now = time.time()
    return bool(await sql.fetch(_TAKE, name, holder, now + seconds, now))


async def is_held(sql: Sql, name: str) -> bool:
    query = "SELECT 1 FROM leases WHERE name = $1 AND expires_at >= $2"
    return bool(await sql.fetch(query, name, time.time()))


async def release(sql: Transaction, holder: str) -> None:
    """Gives up all of the holder's leases, and clears away those that ran out."""
    await sql.fetch("DELETE FROM leases WHERE holder = $1 OR expires_at < $2", holder, time.time())
