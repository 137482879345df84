"""A run's life as the index sees it.

Admitting a run marks its thread. Whatever becomes of the request, the mark ends in one of two
ways: withdrawn, if the Runtime did not take the run; or settled, once the run is over. A mark that
no task of a live replica looks after is picked up by `recover`.
"""

import secrets
from dataclasses import dataclass
from functools import partial

from threadgate_proxy import canonical
from threadgate_proxy.background import Background, logged
from threadgate_proxy.errors import NotFound
from threadgate_proxy.index import marks
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.marks import Mark
from threadgate_proxy.index.row import Row
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.sync.mirror import Mirror
from threadgate_proxy.titles.generator import Generator
from threadgate_proxy.titles.state import StateCopier


@dataclass
class Turn:
    mark: Mark
    # The Runtime took a message, so the thread stays lifted even if the run never stores it.
    has_message: bool = False
    # Its mark is in other hands: it is being withdrawn, watched or settled.
    is_closed: bool = False


@dataclass
class Turns:
    index: Index
    runtime: Runtime
    mirror: Mirror
    copier: StateCopier
    generator: Generator
    background: Background
    replica: str

    def __post_init__(self) -> None:
        self._looked_after: set[str] = set()

    async def admit(self, thread_id: str, user: str, *, lift: bool = True) -> tuple[Turn, Row]:
        mark = Mark(secrets.token_hex(12), thread_id, canonical.now() if lift else "")
        self._looked_after.add(mark.mark_id)
        try:
            return Turn(mark), await marks.place(self.index, mark, user, self.replica)
        except BaseException:
            self._looked_after.discard(mark.mark_id)
            raise

    async def accepted(self, turn: Turn, derived_title: str) -> None:
        """Titles a new thread at once. Nothing may fail the request from here on."""
        if derived_title:
            with logged("Titling a new thread"):
                async with self.index.editing(turn.mark.thread_id) as edit:
                    row = edit.rows.get(turn.mark.thread_id)
                    if row and not row.derived_title:
                        edit.change(row.thread_id, derived_title=derived_title)
                        store = partial(self.mirror.store_facts, edit.rows[row.thread_id])
                        self.background.spawn("Storing a derived title", store)

    async def withdraw(self, turn: Turn) -> None:
        turn.is_closed = True
        try:
            with logged("Withdrawing a run"):
                async with self.index.editing(turn.mark.thread_id) as edit:
                    await marks.remove(edit, turn.mark)
        finally:
            self._looked_after.discard(turn.mark.mark_id)

    async def ended(self, turn: Turn) -> None:
        """Call before the client can see the end, so that its next list waits for the turn."""
        await self.hold_lists(turn.mark.thread_id, turn.mark.mark_id)
        self._close(turn, watch=False)

    def watch(self, turn: Turn) -> None:
        """For a run that goes on without its request, unless the turn is closed already."""
        self._close(turn, watch=True)

    async def hold_lists(self, thread_id: str, mark_id: str | None = None) -> None:
        with logged("Noting a run's end"):
            await marks.hold_lists(self.index, thread_id, mark_id)

    async def recover(self) -> None:
        for mark, holder in await marks.own_or_orphaned(self.index, self.replica):
            if mark.mark_id not in self._looked_after and await marks.take_over(
                self.index, mark, old_holder=holder, holder=self.replica
            ):
                self._looked_after.add(mark.mark_id)
                self.watch(Turn(mark))

    def _close(self, turn: Turn, *, watch: bool) -> None:
        async def finish() -> None:
            try:
                if watch:
                    await runs.wait_until_still(self.runtime, turn.mark.thread_id)
                    await self.hold_lists(turn.mark.thread_id, turn.mark.mark_id)
                await self._settle(turn)
            except NotFound:
                pass  # deleted meanwhile, and its marks with it
            finally:
                self._looked_after.discard(turn.mark.mark_id)

        if not turn.is_closed:
            turn.is_closed = True
            self.background.spawn("Recording a run's end", finish)

    async def _settle(self, turn: Turn) -> None:
        thread_id, lifted_at = turn.mark.thread_id, turn.mark.lifted_at
        row = await self.mirror.refresh(thread_id)
        # Where messages have no ids to compare, every run counts as one.
        if (turn.has_message or row.last_message_id is None) and row.settled_at < lifted_at:
            async with self.index.editing(thread_id) as edit:
                row = edit.rows.get(thread_id, row)
                edit.change(thread_id, settled_at=max(row.settled_at, lifted_at))
                row = edit.rows.get(thread_id, row)
        row = await self.mirror.store_facts(row)
        wants_title = False
        with logged("Looking for the titler"):
            wants_title = bool(lifted_at) and await self.generator.wants_first_title(row)
        async with self.index.editing(thread_id) as edit:
            await marks.remove(edit, turn.mark)
            if wants_title:
                await self.generator.enqueue_first(edit, thread_id)
        self.generator.wake.set()
        await self.copier.copy(thread_id)
