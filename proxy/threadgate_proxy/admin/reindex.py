"""Rebuilding the index row by row, so that lists are whole at every moment."""

import msgspec
from msgspec.structs import replace

from threadgate_proxy.admin.common import count_threads
from threadgate_proxy.admin.terminal import counted, progress
from threadgate_proxy.index.edit import COLUMNS, columns, new_epoch
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.row import Row, decode_row
from threadgate_proxy.index.sql import Record
from threadgate_proxy.services import Services
from threadgate_proxy.sync.poll import SEEN_UP_TO

PAGE = 500

_ROWS = f"""
    SELECT thread_id, {COLUMNS},
        EXISTS (SELECT 1 FROM jobs j WHERE j.thread_id = t.thread_id),
        EXISTS (SELECT 1 FROM marks m WHERE m.thread_id = t.thread_id)
    FROM threads t WHERE thread_id > $1 ORDER BY thread_id LIMIT {PAGE}
"""


async def rebuild(services: Services) -> str:
    total = await count_threads(services)
    await services.search.newest()  # shows which queries are on offer
    mended = await _mend_rows(services)
    if not await services.index.note(SEEN_UP_TO):
        # Else a proxy that starts later would miss what changes between now and then.
        await services.poller.poll()
    with progress("Reading", total) as bar:
        await services.sweeper.sweep(force=True, advance=bar.update)
    await _start_new_epochs(services.index)
    [(owned,)] = await services.index.database.fetch(
        "SELECT COUNT(*) FROM threads WHERE owner != ''"
    )
    return f"The index holds {counted(owned)}. Mended {counted(mended, 'damaged row')}."


async def _mend_rows(services: Services) -> int:
    """A sweep builds on the row that it finds, and saves nothing if its facts are unchanged."""
    mended, after = 0, ""
    while records := await services.index.database.fetch(_ROWS, after):
        after = records[-1][0]
        damaged = [record for record in records if not _is_sound(record)]
        for record in damaged:
            await _distrust(services.index, record)
        await services.mirror.refresh_many([record[0] for record in damaged])
        mended += len(damaged)
    return mended


def _is_sound(record: Record) -> bool:
    *stored, facts, has_job, has_mark = record
    row = _decoded(facts)
    if row is None or (row.job and not has_job) or (row.lifted_at and not has_mark):
        return False
    return stored == list(columns(row)[:-1])


async def _distrust(index: Index, record: Record) -> None:
    """Keeps the row listed, but with no `created_at`, so that a refresh takes nothing from it."""
    thread_id, owner, _, _, order_at, *_, facts, _, _ = record
    row = _decoded(facts) or Row(thread_id, owner, settled_at=order_at)
    readable = msgspec.json.encode(replace(row, thread_id=thread_id, created_at="", version=-1))
    async with index.database.transaction([thread_id]) as sql:
        query = "UPDATE threads SET facts = $1 WHERE thread_id = $2 AND facts = $3"
        await sql.fetch(query, readable, thread_id, facts)


def _decoded(facts: bytes) -> Row | None:
    try:
        return decode_row(facts)
    except (msgspec.DecodeError, TypeError, UnicodeDecodeError):
        return None


async def _start_new_epochs(index: Index) -> None:
    """Voids cached pages and clients' revisions, which may rest on rows that were wrong."""
    query, after = f"SELECT owner FROM owners WHERE owner > $1 ORDER BY owner LIMIT {PAGE}", ""
    while records := await index.database.fetch(query, after):
        after = records[-1][0]
        owners = sorted(owner for (owner,) in records)  # the order in which edits lock them
        async with index.database.transaction() as sql:
            epochs = [(new_epoch(), owner) for owner in owners]
            await sql.many("UPDATE owners SET epoch = $1 WHERE owner = $2", epochs)
            await sql.announce(owners)
