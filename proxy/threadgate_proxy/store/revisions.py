"""Each owner's revision and change log."""

from typing import NamedTuple

import msgspec

from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.revision import Revision, RevisionTooOld, new_epoch, number_for_now
from threadgate_proxy.store.database import Notes
from threadgate_proxy.store.edit import Kind
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.rows import ENCODING

DOWNTIMES_KEPT = 1000

_CURRENT = f"""
    SELECT epoch, revision, oldest_revision,
        (SELECT MAX(lists_wait_until) FROM admissions WHERE owner = $1)
    FROM owners WHERE owner = $1 AND complete = 1 AND encoding = '{ENCODING}'
"""
_CHANGES = """
    SELECT c.revision, c.thread_id, c.kind, COALESCE(t.updated_at, ''), t.preview FROM changes c
    LEFT JOIN threads t ON t.thread_id = c.thread_id AND t.owner = c.owner AND t.listed = 1
    WHERE c.owner = $1 AND c.revision > $2 AND c.revision <= $3 ORDER BY c.revision LIMIT $4
"""


class Change(NamedTuple):
    number: int
    thread_id: str
    kind: Kind
    updated_at: str
    # The thread as it is now, encoded; None if it is not in the owner's list.
    preview: bytes | None


async def current(index: Index, owner: Owner) -> Revision | None:
    """None until the index holds all of the owner's threads, as this code encodes them."""
    records = await index.database.fetch_often(_CURRENT, owner)
    return Revision(*records[0]) if records else None


async def is_complete(index: Index, owner: Owner) -> bool:
    query = "SELECT 1 FROM owners WHERE owner = $1 AND complete = 1"
    return bool(await index.database.fetch(query, owner))


async def mark_complete(index: Index, owner: Owner) -> None:
    insert = "INSERT INTO owners VALUES ($1, $2, 0, 0, 1, $3)"
    query = f"{insert} ON CONFLICT (owner) DO UPDATE SET complete = 1"
    await index.write(query, owner, new_epoch(), ENCODING)


async def changes(index: Index, owner: Owner, after: int, up_to: int, limit: int) -> list[Change]:
    return list(map(Change._make, await index.database.fetch(_CHANGES, owner, after, up_to, limit)))


async def end_streams(index: Index, owner: Owner) -> None:
    """Event streams that are open now end once they have sent all before this."""
    async with index.editing() as edit:
        await edit.log_sign_out(owner)
    index.listeners.wake(owner)


async def signed_out_at(index: Index, owner: Owner) -> int:
    query = "SELECT revision FROM changes WHERE owner = $1 AND thread_id = ''"
    return max((number for (number,) in await index.database.fetch(query, owner)), default=0)


async def note_start(index: Index) -> None:
    """A revision between the last one stored and this start was in a commit that got lost."""
    started = number_for_now()
    [(last,)] = await index.database.scan("SELECT COALESCE(MAX(revision), 0) FROM owners")
    earlier = [downtime for downtime in await _downtimes(index) if downtime[0] < last]
    downtimes = [*earlier, (last, started)][-DOWNTIMES_KEPT:]
    await index.save_note(Notes.DOWNTIMES, msgspec.json.encode(downtimes).decode())


async def number_of(index: Index, earlier: str, now: Revision) -> int:
    number = now.number_of(earlier)
    if number < now.number and any(a < number < b for a, b in await _downtimes(index)):
        raise RevisionTooOld
    return number


async def _downtimes(index: Index) -> list[tuple[int, int]]:
    noted = await index.note(Notes.DOWNTIMES)
    return msgspec.json.decode(noted or "[]", type=list[tuple[int, int]])
