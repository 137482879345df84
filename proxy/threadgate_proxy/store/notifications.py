"""Notifications that have yet to be delivered. Taking one puts it off, which is also its lease."""

import time
from typing import NamedTuple

from threadgate_proxy.store.database import Sql
from threadgate_proxy.store.index import Index

_DUE = "SELECT run_id FROM notifications WHERE due_at <= $1 ORDER BY tries, due_at LIMIT $2"


class Notification(NamedTuple):
    run_id: str
    thread_id: str
    event: str
    ended_at: str
    tries: int = 0


async def add(sql: Sql, new: Notification) -> None:
    query = "INSERT INTO notifications VALUES ($1, $2, $3, $4, 0, $5) ON CONFLICT DO NOTHING"
    await sql.fetch(query, *new)


async def take(index: Index, most: int, seconds: float) -> list[Notification]:
    if not await index.database.fetch(_DUE, time.time(), most):
        return []
    query = f"""
        UPDATE notifications SET due_at = $3, tries = tries + 1 WHERE run_id IN ({_DUE})
        RETURNING run_id, thread_id, event, ended_at, tries
    """
    async with index.database.transaction(["notifications"]) as sql:
        now = time.time()
        return list(map(Notification._make, await sql.fetch(query, now, most, now + seconds)))


async def put_off(index: Index, run_id: str, seconds: float) -> None:
    query = "UPDATE notifications SET due_at = $2 WHERE run_id = $1"
    await index.write(query, run_id, time.time() + seconds)


async def remove(index: Index, run_id: str) -> None:
    await index.write("DELETE FROM notifications WHERE run_id = $1", run_id)


async def count(index: Index) -> int:
    return int((await index.database.scan("SELECT COUNT(*) FROM notifications"))[0][0])
