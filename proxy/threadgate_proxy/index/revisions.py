"""Each owner's revision and change log.

A revision is `epoch.number`. The epoch is drawn anew with the owner's row, so a revision from a
rebuilt or erased index never passes for a present one.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from threadgate_proxy import canonical
from threadgate_proxy.errors import Invalid, Refusal
from threadgate_proxy.index.edit import Kind, new_epoch
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.sql import Record, Sql

DELETIONS_KEPT_SECONDS = 30 * 24 * 3600

_STANDING = """
    SELECT epoch, revision, horizon, (SELECT MAX(settle_by) FROM marks WHERE owner = $1)
    FROM owners WHERE owner = $1 AND complete = 1
"""
_CHANGES = """
    SELECT c.revision, c.thread_id, c.kind, t.preview FROM changes c
    LEFT JOIN threads t ON t.thread_id = c.thread_id AND t.owner = c.owner AND t.listed = 1
    WHERE c.owner = $1 AND c.revision > $2 AND c.revision <= $3 ORDER BY c.revision LIMIT $4
"""


class Standing(NamedTuple):
    epoch: str
    number: int
    # Deletions up to this number are forgotten.
    horizon: int
    # Until when lists wait for a run that has ended to reach the index.
    settle_by: float | None

    def revision(self, number: int | None = None) -> str:
        return f"{self.epoch}.{self.number if number is None else number}"

    def number_of(self, revision: str) -> int:
        match = re.fullmatch(r"([0-9a-z]+)\.([0-9]{1,18})", revision)
        if not match:
            raise Invalid("That is not a revision: send one as a list or an event gave it.")
        if match[1] != self.epoch or not self.horizon <= int(match[2]) <= self.number:
            raise Refusal(410, "That revision is too old: fetch the list again.")
        return int(match[2])


class Change(NamedTuple):
    number: int
    thread_id: str
    kind: Kind
    # The thread as it is now, encoded; None if it is not in the owner's list.
    preview: bytes | None


async def standing(sql: Sql, owner: str) -> Standing | None:
    """None until the index is known to hold all of the owner's threads."""
    records = await sql.fetch(_STANDING, owner)
    return Standing(*records[0]) if records else None


async def mark_complete(index: Index, owner: str) -> None:
    await index.write(
        "INSERT INTO owners VALUES ($1, $2, 0, 0, 1) "
        "ON CONFLICT (owner) DO UPDATE SET complete = 1",
        owner,
        new_epoch(),
    )


async def changes(sql: Sql, owner: str, after: int, up_to: int, limit: int) -> list[Change]:
    return [Change(*record) for record in await sql.fetch(_CHANGES, owner, after, up_to, limit)]


async def losses_since(sql: Sql, moment: str) -> Sequence[Record]:
    """The id and time of each thread that was deleted or changed owner since then."""
    query = "SELECT thread_id, changed_at FROM changes WHERE kind = 'deleted' AND changed_at > $1"
    return await sql.fetch(query, moment)


async def forget_old_deletions(index: Index) -> None:
    cutoff = canonical.earlier(canonical.now(), DELETIONS_KEPT_SECONDS)
    old = "FROM changes WHERE kind = 'deleted' AND changed_at < $1"
    latest = await index.database.fetch(f"SELECT owner, MAX(revision) {old} GROUP BY owner", cutoff)
    for owner, number in latest:
        async with index.database.transaction() as sql:
            await sql.fetch("UPDATE owners SET horizon = $2 WHERE owner = $1", owner, number)
            await sql.fetch(f"DELETE {old} AND owner = $2", cutoff, owner)
