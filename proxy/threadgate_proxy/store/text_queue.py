"""Which threads have messages that search has yet to read, and how far each has been read."""

import time
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct, json

from threadgate_proxy.model import canonical
from threadgate_proxy.model.owner import NOBODY, Owner
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.store.database import Database, Notes, Sql, Transaction, Values

# No thread id comes after it.
ALL = "~"
PAGE = 200
RECENT_SECONDS = 60
_NOTE = f"SELECT value FROM notes WHERE name = '{Notes.TEXTS_QUEUED}'"
_ADD = """
    INSERT INTO text_queue (thread_id, owner, urgency, last_message_at) VALUES ($1, $2, $3, $4)
    ON CONFLICT (thread_id) DO UPDATE
    SET owner = $2, last_message_at = $4, ticket = text_queue.ticket + 1, retry_at = 0,
        urgency = CASE WHEN text_queue.urgency > $3 THEN text_queue.urgency ELSE $3 END
"""


class Urgency(IntEnum):
    READ = 0
    OLD = 1
    CHANGED_OUTSIDE = 2
    CHANGED_HERE = 3


class Progress(Struct, omit_defaults=True):
    """What a thread was when it was last read."""

    created_at: str = ""
    owner: Owner = NOBODY
    # The number of messages in state, and the last one's id.
    length: int = 0
    last_id: str | None = None
    # The digest of its newest summary.
    summary: str = ""
    failures: int = 0


class Due(NamedTuple):
    thread_id: str
    owner: Owner
    # Goes up with each change, so that one made during the read is not taken for read.
    ticket: int
    # An earlier message may have been changed in place.
    is_doubted: bool
    progress: Progress


async def queued_up_to(sql: Sql) -> str | None:
    """None while messages are not searched."""
    return next((value for (value,) in await sql.fetch(_NOTE)), None)


async def note_changes(sql: Transaction, pairs: Sequence[tuple[Thread | None, Thread]]) -> None:
    urgent = [(after, urgency) for before, after in pairs if (urgency := _urgency(before, after))]
    if urgent and await queued_up_to(sql) is not None:
        await sql.many(_ADD, [(t.thread_id, t.owner, int(u), t.last_message_at) for t, u in urgent])


async def hurry(database: Database, thread: Thread) -> None:
    """For messages that came through the proxy, but with no run or state write."""
    if thread.owner and await queued_up_to(database) is not None:
        async with database.transaction() as sql:
            urgency = int(Urgency.CHANGED_HERE)
            await sql.fetch(_ADD, thread.thread_id, thread.owner, urgency, thread.last_message_at)
            await doubt(sql, thread.thread_id)


async def doubt(sql: Sql, thread_id: str) -> None:
    query = "UPDATE text_queue SET is_doubted = 1, ticket = ticket + 1 WHERE thread_id = $1"
    await sql.fetch(query, thread_id)


async def add_old(database: Database) -> bool:
    """Queues one more page of the index's threads. False once there are none left."""
    if await queued_up_to(database) in (None, ALL):
        return False
    async with database.transaction([Notes.TEXTS_QUEUED]) as sql:
        query = f"""
            SELECT thread_id, owner, {Urgency.OLD}, last_message_at FROM threads
            WHERE thread_id > ({_NOTE}) ORDER BY thread_id LIMIT {PAGE}
        """
        page = [tuple(record) for record in await sql.fetch(query)]
        await sql.many(_ADD, page)
        query = f"UPDATE notes SET value = $1 WHERE name = '{Notes.TEXTS_QUEUED}'"
        await sql.fetch(query, page[-1][0] if len(page) == PAGE else ALL)
    return True


async def read_all_again(database: Database) -> None:
    async with database.transaction([Notes.TEXTS_QUEUED]) as sql:
        await sql.fetch(f"UPDATE notes SET value = '' WHERE name = '{Notes.TEXTS_QUEUED}'")
        await sql.fetch("UPDATE text_queue SET is_doubted = 1")


async def next_due(
    sql: Sql, urgency: Urgency, *, among: Sequence[str] = (), not_of: Sequence[str] = ()
) -> Due | None:
    """The newest, of those owners or of all others."""
    values = Values()
    where = [f"urgency > 0 AND urgency = {urgency} AND retry_at <= {values(time.time())}"]
    where += [f"owner IN ({values(*among)})"] if among else []
    where += [f"owner NOT IN ({values(*not_of)})"] if not_of else []
    query = f"""
        SELECT thread_id, owner, ticket, is_doubted, progress FROM text_queue
        WHERE {" AND ".join(where)} ORDER BY last_message_at DESC LIMIT 1
    """
    for thread_id, owner, ticket, is_doubted, progress in await sql.fetch(query, *values):
        return Due(thread_id, owner, ticket, is_doubted, json.decode(progress, type=Progress))
    return None


async def is_current(sql: Sql, due: Due) -> bool:
    """Locks the row, so that it stays current until the transaction ends."""
    query = """
        UPDATE text_queue SET ticket = ticket WHERE thread_id = $1 AND ticket = $2 AND urgency > 0
        RETURNING 1
    """
    return bool(await sql.fetch(query, due.thread_id, due.ticket))


async def has_unread(sql: Sql, owner: Owner) -> bool:
    query = "SELECT 1 FROM text_queue WHERE urgency > 0 AND owner = $1 LIMIT 1"
    return await queued_up_to(sql) != ALL or bool(await sql.fetch(query, owner))


async def save(sql: Sql, thread_id: str, progress: Progress) -> None:
    query = "UPDATE text_queue SET progress = $2 WHERE thread_id = $1"
    await sql.fetch(query, thread_id, json.encode(progress).decode())


async def put_off(sql: Sql, due: Due, seconds: float) -> None:
    query = "UPDATE text_queue SET retry_at = $3 WHERE thread_id = $1 AND ticket = $2"
    await sql.fetch(query, due.thread_id, due.ticket, time.time() + seconds)


async def finish(sql: Sql, due: Due, *, is_gone: bool) -> None:
    done = "UPDATE text_queue SET urgency = 0, is_doubted = 0"
    query = f"{'DELETE FROM text_queue' if is_gone else done} WHERE thread_id = $1 AND ticket = $2"
    await sql.fetch(query, due.thread_id, due.ticket)


def _urgency(before: Thread | None, after: Thread) -> Urgency:
    if after.temporary or not (after.owner or (before and before.owner)):
        return Urgency.READ
    if not before or not before.owner:
        if after.values is None and not after.graph_id:
            return Urgency.READ
        is_recent = after.last_message_at > canonical.ago(RECENT_SECONDS)
        return Urgency.CHANGED_OUTSIDE if is_recent else Urgency.OLD
    has_just_begun = after.open_turn_at and not before.open_turn_at
    if before.owner != after.owner or (
        before.admissions != after.admissions and not has_just_begun
    ):
        return Urgency.CHANGED_HERE
    ends = [
        (t.first_message_id, t.last_message_id, t.runtime_status, t.ended_run_id)
        for t in (before, after)
    ]
    has_changed = ends[0] != ends[1] and after.status != "busy"
    return Urgency.CHANGED_OUTSIDE if has_changed else Urgency.READ
