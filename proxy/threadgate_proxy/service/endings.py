"""Whether a run's end is news to its owner: it is, unless a client of theirs followed it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from threadgate_contracts import keys
from threadgate_proxy.common.background import Background, logged
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Unavailable
from threadgate_proxy.model.merge import facts_for_reading, unstored_facts
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import runs, threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.runtime.runs import Run
from threadgate_proxy.store import followers, notifications
from threadgate_proxy.store.edit import Edit
from threadgate_proxy.store.followers import Follower
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.notifications import Notification

# A run's last event, its own end and its thread's are stamped up to so far apart.
END_SECONDS = 2


class Ending(NamedTuple):
    run: Run
    # None if there is nothing to tell.
    event: str | None
    # What the Runtime must hold before the ending is recorded.
    facts: Json


@dataclass
class Endings:
    index: Index
    runtime: Runtime
    reader: Reader
    background: Background
    replica: str
    notifies: bool
    has_notification: asyncio.Event = field(default_factory=asyncio.Event)

    @asynccontextmanager
    async def following(
        self, caller: Caller, thread_id: str, run_id: str = ""
    ) -> AsyncIterator[Follower]:
        """A backend follows runs for itself, and its user sees nothing of that."""
        follower = Follower(secrets.token_hex(12), run_id)
        if caller.identity.has_service_key:
            yield follower
            return
        try:
            await followers.add(self.index, follower, thread_id, caller.owner, self.replica)
            yield follower
        finally:
            with logged("Noting that a follower left"):
                await self.background.to_the_end(followers.leave(self.index, follower))

    async def note_seen(self, caller: Caller, thread_id: str, run_id: str) -> None:
        """Its end may be found by a later turn, or by a second try at recording it."""
        follower = Follower(secrets.token_hex(12), run_id, canonical.now(), saw_end=True)
        with logged("Noting that a run was followed"):
            await followers.add(self.index, follower, thread_id, caller.owner, self.replica)

    async def find(
        self, thread: Thread, still: tuple[str, str | None], run: Run | None = None
    ) -> Ending | None:
        """That of its latest run, if that has ended since the thread last stood `still`."""
        since, last_message_id = still
        if thread.runtime_status == "busy":
            return None
        if not run or run.status == "interrupted":
            run = await self._last_run(thread)
        if not run or run.status in runs.ACTIVE or run.run_id == thread.ended_run_id:
            return None
        # Where no end is known, a slightly later time may be that of an old run.
        leeway = 0 if thread.ended_run_id else END_SECONDS
        if max(run.created_at, canonical.ago(leeway, run.updated_at)) <= since:
            return None
        if any(_saw(follower, run) for follower in await followers.of(self.index, thread)):
            return Ending(run, None, facts_for_reading(thread))
        event = _event(thread, run, last_message_id)
        is_marked = not event or thread.unread_at >= run.updated_at
        return Ending(run, event, {} if is_marked else {keys.UNREAD_AT: run.updated_at})

    async def outside(
        self, before: Thread | None, after: Thread, *, was_busy: bool
    ) -> tuple[Thread, Ending | None]:
        """For a thread that was just read. Gives it as it is to be saved, with its mark stored.

        One that `was_busy` then, and whose run has ended since, still lacks the answer.
        """
        if not after.owner:
            return after, None
        # One that is missing still knows when it last stood still.
        known = before if before and (before.owner or before.before_run) else None
        if after.status == "busy":
            return replace(after, before_run=known.last_still if known else ("", None)), None
        if after.temporary or not (was_busy or self._may_have_run(known, after)):
            return replace(after, before_run=None), None
        still = known.last_still if known else (self.index.begun_at, None)
        run = await self._last_run(after)
        if run and run.status in runs.ACTIVE:  # stopping a queued run makes the Runtime say idle
            return replace(after, before_run=still), None
        ending = await self.find(after, still, run) if run else None
        if ending and await self.index.thread(after.thread_id) != before:
            return after, None  # the run may have been watched meanwhile, and it is read again
        if ending and after.updated_at < ending.run.updated_at and await self._has_changed(after):
            return replace(after, before_run=still), None  # the next read has the answer
        after = replace(after, before_run=None)
        if ending and ending.facts:
            facts = unstored_facts(after) | ending.facts
            if not await threads.patch(self.runtime, after.thread_id, facts):
                raise Unavailable("The Runtime answered that it lacks a thread that it just sent.")
            after = replace(after, metadata=after.metadata | facts)
        if ending:
            # A client names what it has seen by this, and the mark's patch has moved it that far.
            after = replace(after, updated_at=max(after.updated_at, after.unread_at))
        return after, ending

    async def record(self, edit: Edit, thread_id: str, ending: Ending) -> None:
        thread, run = edit.threads.get(thread_id), ending.run
        if thread and thread.owner and thread.ended_run_id != run.run_id:
            edit.change(thread_id, ended_run_id=run.run_id)
            if ending.event and self.notifies:
                await notifications.add(
                    edit.sql, Notification(run.run_id, thread_id, ending.event, run.updated_at)
                )

    async def _last_run(self, thread: Thread) -> Run | None:
        """A run that was stopped does not hide the end of the one before it."""
        # Aegra, whose rows do not show what a thread waits for, calls a paused run interrupted too.
        shows_pause = thread.interrupts or thread.at_breakpoint
        may_be_pause = thread.runtime_status == "interrupted" and not shows_pause
        latest = await runs.latest(self.runtime, thread.thread_id, runs.FEW, surely=True)
        if [run.status for run in latest] == ["interrupted"] * runs.FEW and not may_be_pause:
            latest = await runs.latest(self.runtime, thread.thread_id, surely=True)
        return next((run for run in latest if may_be_pause or run.status != "interrupted"), None)

    async def _has_changed(self, thread: Thread) -> bool:
        """Since it was read. Some Runtimes date a run's end a moment after its thread's."""
        again = (await self.reader.read([thread.thread_id])).get(thread.thread_id)
        return bool(again and again.updated_at != thread.updated_at)

    def _may_have_run(self, before: Thread | None, after: Thread) -> bool:
        if before is None:
            # One that a proxy has dealt with is a copy or adopted, unless that was cut short.
            is_new = keys.LAST_MESSAGE_AT not in after.metadata or after.unread
            return is_new and bool(after.graph_id) and after.updated_at > self.index.begun_at
        if before.before_run:
            return True
        if after.last_message_id is None and after.graph_id:
            return before.updated_at != after.updated_at
        was, now = ((t.last_message_id, t.runtime_status, t.interrupts) for t in (before, after))
        return was != now


def _saw(follower: Follower, run: Run) -> bool:
    if follower.run_id:
        return follower.run_id == run.run_id and (follower.saw_end or not follower.left_at)
    nearly_ended_at = max(run.created_at, canonical.ago(END_SECONDS, run.updated_at))
    return not follower.left_at or follower.left_at >= (
        nearly_ended_at if follower.saw_end else run.updated_at
    )


def _event(thread: Thread, run: Run, earlier_message_id: str | None) -> str | None:
    if thread.runtime_status == "interrupted":
        return "run.needs_input"
    if run.status in ("error", "timeout"):
        return "run.failed"
    is_new = thread.last_message_id is None or thread.last_message_id != earlier_message_id
    is_answer = is_new and (thread.answered or thread.ends_with_tool)
    return "run.finished" if run.status == "success" and is_answer else None
