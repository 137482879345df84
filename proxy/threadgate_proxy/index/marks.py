"""Marks: runs and state writes that were let through, and whose end the index has yet to see.

A mark and a thread's lease exclude each other, which keeps a title's state write apart from runs.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from threadgate_proxy.background import logged
from threadgate_proxy.errors import NotFound, Refusal
from threadgate_proxy.index import leases
from threadgate_proxy.index.edit import Edit
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.row import Row

MAX_OPEN_RUNS = 500
SETTLE_SECONDS = 2
WATCHER_SECONDS = 0.5
RETRY_SECONDS = 0.01
LEASE_MARGIN_SECONDS = 2


class Mark(NamedTuple):
    mark_id: str
    thread_id: str
    # Empty for a write that does not lift the thread.
    lifted_at: str


async def place(index: Index, mark: Mark, owner: str, holder: str) -> Row:
    """Waits until no lease is held on the thread. Returns its row as it then stands."""
    while True:
        async with index.editing(mark.thread_id) as edit:
            row = edit.rows.get(mark.thread_id)
            if row is None or row.owner != owner:
                raise NotFound
            if not await leases.is_held(edit.sql, mark.thread_id):
                if mark.lifted_at:
                    await _check_room(edit, owner)
                query = "INSERT INTO marks VALUES ($1, $2, $3, $4, $5, 0)"
                await edit.sql.fetch(
                    query, mark.mark_id, row.thread_id, owner, holder, mark.lifted_at
                )
                edit.change(mark.thread_id, lifted_at=max(row.lifted_at, mark.lifted_at))
                return row
        await asyncio.sleep(RETRY_SECONDS)


async def _check_room(edit: Edit, owner: str) -> None:
    """Each run under way holds a connection to the Runtime."""
    [(count,)] = await edit.sql.fetch("SELECT COUNT(*) FROM marks WHERE owner = $1", owner)
    if count >= MAX_OPEN_RUNS:
        raise Refusal(429, f"Over the limit of {MAX_OPEN_RUNS} runs that are queued or running.")


async def remove(edit: Edit, mark: Mark) -> None:
    await edit.sql.fetch("DELETE FROM marks WHERE mark_id = $1", mark.mark_id)
    query = "SELECT MAX(lifted_at) FROM marks WHERE thread_id = $1"
    [(lifted_at,)] = await edit.sql.fetch(query, mark.thread_id)
    edit.change(mark.thread_id, lifted_at=lifted_at or "")


async def hold_lists(index: Index, thread_id: str, mark_id: str | None = None) -> None:
    """Makes the owner's lists wait for this mark to be removed, as its run has ended.

    With no mark, one of the thread's runs may have: they wait for its watcher to say so.
    """
    query = """
        UPDATE marks SET settle_by = $1
        WHERE thread_id = $2 AND mark_id = COALESCE($3, mark_id) AND settle_by < $1
    """
    seconds = SETTLE_SECONDS if mark_id else WATCHER_SECONDS
    await index.write(query, time.time() + seconds, thread_id, mark_id)


async def own_or_orphaned(index: Index, holder: str) -> list[tuple[Mark, str]]:
    """With their holders. A replica is alive while it holds a lease of its own name."""
    query = """
        SELECT mark_id, thread_id, lifted_at, holder FROM marks
        WHERE holder = $1 OR holder NOT IN (SELECT name FROM leases WHERE expires_at >= $2)
    """
    records = await index.database.fetch(query, holder, time.time())
    return [(Mark(*record[:3]), record[3]) for record in records]


async def take_over(index: Index, mark: Mark, *, old_holder: str, holder: str) -> bool:
    query = "UPDATE marks SET holder = $1 WHERE mark_id = $2 AND holder = $3 RETURNING mark_id"
    return await index.write(query, holder, mark.mark_id, old_holder)


@asynccontextmanager
async def leased(index: Index, thread_id: str, seconds: float) -> AsyncIterator[bool]:
    """Keeps new marks off a thread, and yields whether it has none. Times out after `seconds`."""
    holder = secrets.token_hex(8)
    try:
        async with asyncio.timeout(seconds):
            while True:
                async with index.database.transaction([thread_id]) as sql:
                    if await leases.take(sql, thread_id, holder, seconds + LEASE_MARGIN_SECONDS):
                        query = "SELECT 1 FROM marks WHERE thread_id = $1 LIMIT 1"
                        is_unmarked = not await sql.fetch(query, thread_id)
                        break
                await asyncio.sleep(RETRY_SECONDS)
            yield is_unmarked
    finally:
        with logged("Releasing a thread's lease"):
            async with index.database.transaction() as sql:
                await leases.release(sql, holder)
