"""Queries over many threads at once, for sweeps, upgrades and the operator's commands."""

import asyncio
import time
from collections.abc import AsyncIterator
from itertools import batched

from threadgate_proxy.model import canonical
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.revision import new_epoch
from threadgate_proxy.model.thread import MISSING
from threadgate_proxy.store import leases
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.rows import ENCODING

PAGE = 1000
ENCODED_AT_ONCE = 25
DELETIONS_KEPT_SECONDS = 30 * 24 * 3600
# Longer than any read can be under way.
OWNERLESS_KEPT_SECONDS = 600
_OWNERLESS = "FROM threads WHERE owner = '' AND temporary = 0"


async def ids_of(index: Index, owner: Owner) -> list[str]:
    query = "SELECT thread_id FROM threads WHERE owner = $1"
    return [thread_id for (thread_id,) in await index.database.scan(query, owner)]


async def created_between(index: Index, after: str, up_to: str | None) -> AsyncIterator[list[str]]:
    """The ids of owned threads, in pages."""
    query = f"""
        SELECT created_at, thread_id FROM threads
        WHERE (created_at, thread_id) > ($1, $2) AND created_at > $3 AND owner != ''
        {"" if up_to is None else "AND created_at <= $4"}
        ORDER BY created_at, thread_id LIMIT {PAGE}
    """
    last, bounds = (after, ""), [after] if up_to is None else [after, up_to]
    while records := await index.database.scan(query, *last, *bounds):
        yield [thread_id for _, thread_id in records]
        last = (records[-1][0], records[-1][1])


async def went_missing(index: Index, after: str, up_to: str) -> list[str]:
    when = "last_message_at > $1 AND last_message_at <= $2"
    query = f"SELECT thread_id {_OWNERLESS} AND {when} AND status = '{MISSING}'"
    return [thread_id for (thread_id,) in await index.database.fetch(query, after, up_to)]


async def has_open_work(index: Index) -> bool:
    query = "SELECT 1 FROM admissions UNION ALL SELECT 1 FROM jobs LIMIT 1"
    return bool(await index.database.fetch(query))


async def encode_again(index: Index, owner: Owner) -> list[str]:
    """If other code made the owner's rows. Returns those whose status it may have misread."""
    query = "SELECT 1 FROM owners WHERE owner = $1 AND encoding != $2"
    if not await index.database.fetch(query, owner, ENCODING):
        return []
    ids, doubtful = await ids_of(index, owner), []
    for some in batched(ids, ENCODED_AT_ONCE):
        async with index.editing(*some) as edit:
            await edit.write_rows(threads := edit.threads.values())
        doubtful += [t.thread_id for t in threads if t.interrupts or t.runtime_status != "idle"]
        await asyncio.sleep(0)
    async with index.editing() as edit:
        await edit.sql.fetch("UPDATE owners SET encoding = $2 WHERE owner = $1", owner, ENCODING)
        await edit.raise_revision(owner, 1)  # so that no client keeps a page of the old form
    return doubtful


async def forget_what_is_old(index: Index) -> None:
    cutoff = canonical.ago(OWNERLESS_KEPT_SECONDS)
    await index.write(f"DELETE {_OWNERLESS} AND last_message_at < $1", cutoff)
    is_over = (
        f"(left_at != '' AND left_at < $1) OR (left_at = '' AND replica NOT IN ({leases.HELD}))"
    )
    await index.write(f"DELETE FROM followers WHERE {is_over}", cutoff, time.time())
    cutoff = canonical.ago(DELETIONS_KEPT_SECONDS)
    await index.write("DELETE FROM freed_ids WHERE freed_at < $1", cutoff)
    old = "FROM changes WHERE kind = 'deleted' AND changed_at < $1"
    latest = await index.database.scan(f"SELECT owner, MAX(revision) {old} GROUP BY owner", cutoff)
    for owner, number in latest:
        async with index.database.transaction() as sql:
            await sql.fetch(
                "UPDATE owners SET oldest_revision = $2 WHERE owner = $1", owner, number
            )
            await sql.fetch(f"DELETE {old} AND owner = $2", cutoff, owner)


async def forget_owner(index: Index, owner: Owner) -> None:
    """Once their threads are gone, what is left is the record that these were deleted."""
    async with index.database.transaction() as sql:
        deleted = "SELECT thread_id FROM changes WHERE owner = $1"
        query = f"DELETE FROM threads WHERE thread_id IN ({deleted}) AND length(owner) = 0"
        await sql.fetch(query, owner)
        for table in ("text_queue", "notifications"):
            is_gone = (
                f"thread_id NOT IN (SELECT thread_id FROM threads WHERE thread_id IN ({deleted}))"
            )
            await sql.fetch(
                f"DELETE FROM {table} WHERE thread_id IN ({deleted}) AND {is_gone}", owner
            )
        for table in ("admissions", "owners", "changes", "followers"):
            await sql.fetch(f"DELETE FROM {table} WHERE owner = $1", owner)
        await sql.fetch("DELETE FROM leases WHERE holder = $1", owner)
        await sql.announce([owner])


async def start_new_epochs(index: Index) -> None:
    """Voids cached pages and clients' revisions."""
    query, after = f"SELECT owner FROM owners WHERE owner > $1 ORDER BY owner LIMIT {PAGE}", ""
    while records := await index.database.fetch(query, after):
        after = records[-1][0]
        owners = sorted(owner for (owner,) in records)  # the order in which edits lock them
        async with index.database.transaction() as sql:
            epochs = [(new_epoch(), owner) for owner in owners]
            await sql.many("UPDATE owners SET epoch = $1 WHERE owner = $2", epochs)
            await sql.announce(owners)
