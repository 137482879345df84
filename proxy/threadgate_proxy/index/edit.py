"""Changing rows. Each change raises its owner's revision in the same transaction."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from threadgate_contracts import keys
from threadgate_contracts.precedence import shown_title
from threadgate_proxy import canonical
from threadgate_proxy.index.matching import facet, facets, fold
from threadgate_proxy.index.row import Row
from threadgate_proxy.index.sql import Record, Transaction
from threadgate_proxy.previews.projection import thread_object
from threadgate_proxy.previews.shapes import preview

Kind = Literal["renamed", "updated", "deleted"]

COLUMNS = (
    "owner, stamp, created_at, order_at, status, temporary, listed, pinned, archived, "
    "folded_title, facets, preview, projection, facts"
)
_SAVE_ROW = f"""
    INSERT INTO threads (thread_id, {COLUMNS})
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
    ON CONFLICT (thread_id) DO UPDATE
    SET ({COLUMNS}) = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
"""
_RAISE_REVISION = """
    INSERT INTO owners VALUES ($1, $2, $3, 0, 0)
    ON CONFLICT (owner) DO UPDATE SET revision = owners.revision + $3
    RETURNING revision
"""
# The log keeps only a thread's latest change of each kind, so it grows with threads, not time.
_LOG_CHANGE = """
    INSERT INTO changes VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT (owner, thread_id, kind) DO UPDATE SET revision = $4, changed_at = $5
"""


def new_epoch() -> str:
    return secrets.token_hex(6)


class Edit:
    """Locked rows inside one transaction. `Index.editing` makes one and saves it."""

    def __init__(self, sql: Transaction, rows: dict[str, Row], max_title_length: int) -> None:
        self.sql = sql
        self.rows = dict(rows)
        self._before = rows
        self._max_title_length = max_title_length

    def put(self, row: Row) -> Row:
        metadata = {**row.metadata, keys.DERIVED_TITLE: row.derived_title}
        title = shown_title(metadata, row.values or {}, self._max_title_length)
        before = self._before.get(row.thread_id)
        row = replace(
            row,
            title=title.text if title else None,
            title_source=title.source if title else None,
            version=before.version if before else 0,
        )
        if row != before:
            row = replace(row, version=row.version + 1)
        self.rows[row.thread_id] = row
        return row

    def change(self, thread_id: str, **fields: Any) -> None:
        """Does nothing to a thread that is gone."""
        if (row := self.rows.get(thread_id)) and row.owner:
            self.put(replace(row, **fields))

    async def save(self) -> Sequence[str]:
        """Returns the owners whose rows changed."""
        changed = [row for id_, row in self.rows.items() if row != self._before.get(id_)]
        if not changed:
            return []
        await self.sql.many(_SAVE_ROW, [columns(row) for row in changed])
        changes: dict[str, list[tuple[str, Kind]]] = defaultdict(list)
        for row in changed:
            before = self._before.get(row.thread_id)
            if before and before.owner and before.owner != row.owner:
                await self._let_go(before)
                changes[before.owner].append((row.thread_id, "deleted"))
            if row.owner:
                changes[row.owner].append((row.thread_id, _kind(before, row)))
        owners = sorted(changes)  # in one order, so that transactions cannot deadlock
        await self._log({owner: changes[owner] for owner in owners})
        await self.sql.announce(owners)
        return owners

    async def _let_go(self, row: Row) -> None:
        query = "DELETE FROM changes WHERE owner = $1 AND thread_id = $2"
        await self.sql.fetch(query, row.owner, row.thread_id)
        await self.sql.fetch("DELETE FROM jobs WHERE thread_id = $1", row.thread_id)
        await self.sql.fetch("DELETE FROM marks WHERE thread_id = $1", row.thread_id)

    async def _log(self, changes: dict[str, list[tuple[str, Kind]]]) -> None:
        now = canonical.now()
        entries = []
        for owner, own in changes.items():
            [(last,)] = await self.sql.fetch(_RAISE_REVISION, owner, new_epoch(), len(own))
            for revision, (thread_id, kind) in enumerate(own, last - len(own) + 1):
                row, before = self.rows[thread_id], self._before.get(thread_id)
                if kind == "deleted" or row.listed or (before and before.listed):
                    entries.append((owner, thread_id, kind, revision, now))
        if entries:
            await self.sql.many(_LOG_CHANGE, entries)


def _kind(before: Row | None, row: Row) -> Kind:
    if before is None or before.owner != row.owner or row.title_source in (None, "default"):
        return "updated"
    is_same = (before.title, before.title_source) == (row.title, row.title_source)
    return "updated" if is_same else "renamed"


def columns(row: Row) -> Record:
    """The two forms that lists show are stored ready, so that a page is made by joining bytes."""
    projection = thread_object(row)
    return (
        row.thread_id,
        row.owner,
        row.stamp,
        row.created_at,
        row.order_at,
        row.status,
        int(row.temporary),
        int(row.listed),
        int(row.pinned),
        int(row.archived),
        fold(row.title or ""),
        " ".join([facet(row.agent_id), *facets(projection["metadata"])]),
        msgspec.json.encode(preview(row)),
        msgspec.json.encode(projection),
        msgspec.json.encode(row),
    )
