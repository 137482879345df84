"""Copying a manual or model title into thread state, when that can disturb nothing.

A state write on a paused or failed thread erases the approval or the error, and one as the wrong
node revives a finished thread. So metadata holds the title, and state follows when it is safe.
"""

from dataclasses import dataclass
from typing import Any

import msgspec

from threadgate_contracts import keys
from threadgate_contracts.precedence import Title, stored_title
from threadgate_proxy.background import logged
from threadgate_proxy.canonical import Json
from threadgate_proxy.index import marks
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.row import Row
from threadgate_proxy.runtime.assistants import END, Assistants
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.sync.mirror import Mirror

COPY_SECONDS = 6


class Head(msgspec.Struct):
    """A thread's latest state, without the weight of its values."""

    checkpoint: Json | None = None
    next: list[str] | None = None
    tasks: list[Any] | None = None

    @property
    def checkpoint_id(self) -> str | None:
        return (self.checkpoint or {}).get("checkpoint_id")

    @property
    def is_finished(self) -> bool:
        return not self.next and not self.tasks


def title_for_state(row: Row) -> Title | None:
    """The title that state should hold but does not."""
    values = row.values or {}
    in_state = (values.get(keys.TITLE), values.get(keys.TITLE_SOURCE))
    if not row.title or not row.title_source or in_state == (row.title, row.title_source):
        return None
    return Title(row.title, row.title_source) if stored_title(row.metadata, values) else None


def head_for(row: Row, checkpoint_id: str) -> str:
    """Clients continue from the head they cached, which after a title copy would be a fork.

    Checkpoint ids grow with time, so the two ends of a stretch of title copies describe it.
    """
    match row.metadata.get(keys.TITLE_CHECKPOINTS):
        case [str(base), str(head)] if base <= checkpoint_id < head:
            return head
    return checkpoint_id


@dataclass
class StateCopier:
    index: Index
    runtime: Runtime
    assistants: Assistants
    mirror: Mirror

    async def has_title_channels(self, row: Row) -> bool:
        if keys.TITLE_SOURCE in (row.values or {}):
            return True
        graph_id = row.metadata.get("graph_id")
        if not isinstance(graph_id, str):
            return False
        return (await self.assistants.graph(graph_id)).has_title_channels

    async def head(self, thread_id: str) -> Head:
        head: Head = await self.runtime.call("GET", f"/threads/{thread_id}/state", answer=Head)
        return head

    async def copy(self, thread_id: str) -> None:
        """Never fails: until it has worked, the title is laid over what is read."""
        with logged("Copying a title into state"):
            row = await self.index.row(thread_id)
            if row is None or not await self._node_to_write_as(row):
                return
            async with marks.leased(self.index, thread_id, COPY_SECONDS) as is_unmarked:
                row = await self.index.row(thread_id)
                if is_unmarked and row and (node := await self._node_to_write_as(row)):
                    await self._write(row, node)

    async def _node_to_write_as(self, row: Row) -> str | None:
        graph_id = row.metadata.get("graph_id")
        is_due = row.status == "idle" and title_for_state(row) and isinstance(graph_id, str)
        if not is_due or not await self.has_title_channels(row):
            return None
        return (await self.assistants.graph(str(graph_id))).last_node

    async def _write(self, row: Row, node: str) -> None:
        before = await self.head(row.thread_id)
        if not before.checkpoint_id or not before.is_finished:
            return
        target = f"/threads/{row.thread_id}/state"
        values = {keys.TITLE: row.title, keys.TITLE_SOURCE: row.title_source}
        await self.runtime.call("POST", target, {"values": values, "as_node": node}, answer=None)
        after = await self.head(row.thread_id)
        if not after.is_finished:
            self.assistants.distrust(row.metadata["graph_id"], node)
            await self.runtime.call("POST", target, {"values": None, "as_node": END}, answer=None)
            after = await self.head(row.thread_id)
        match row.metadata.get(keys.TITLE_CHECKPOINTS):
            case [base, head] if head == before.checkpoint_id:
                pass
            case _:
                base = before.checkpoint_id
        await self.mirror.patch(row, {keys.TITLE_CHECKPOINTS: [base, after.checkpoint_id]})
