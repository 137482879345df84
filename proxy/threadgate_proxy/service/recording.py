"""What follows a turn's end.

Its thread is read, the turn's time is stored, it is marked unread if no one followed, its model
title is queued and a title is copied into state.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from threadgate_contracts import keys
from threadgate_proxy.common.background import logged
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import NotFound
from threadgate_proxy.model.merge import (
    facts_for_reading,
    facts_for_turn,
    is_just_recorded,
    unstored_facts,
)
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import record_after_turn
from threadgate_proxy.runtime import runs
from threadgate_proxy.service.endings import Endings
from threadgate_proxy.service.facts import Facts
from threadgate_proxy.service.openings import Openings, Said
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.title_copies import TitleCopies
from threadgate_proxy.service.title_jobs import TitleJobs
from threadgate_proxy.store import admissions, jobs, text_queue, texts
from threadgate_proxy.store.admissions import Admission
from threadgate_proxy.store.edit import Edit
from threadgate_proxy.store.index import Index


@dataclass
class Turn:
    admission: Admission
    # None for a state write, and for what another replica admitted.
    said: Said | None = None
    run_id: str = ""
    # It is a run, and the owner's own client got its answer to the end.
    is_followed: bool = False
    # It came while another run was under way.
    is_queued: bool = False
    # It cancels the runs before it.
    replaces_runs: bool = False
    is_sent: bool = False
    is_taken: bool = False
    # It is being withdrawn, watched or recorded.
    is_closed: bool = False
    take_back: Callable[[], Awaitable[None]] | None = None


@dataclass
class Recorder:
    index: Index
    sync: Sync
    facts: Facts
    openings: Openings
    endings: Endings
    title_jobs: TitleJobs
    title_copies: TitleCopies
    replica: str

    async def record(self, turn: Turn, run: runs.Run | None = None) -> None:
        thread_id, turn_at = turn.admission.thread_id, turn.admission.turn_at
        thread = await self._read_end(turn)
        ending = None
        # With a later turn on the thread, the end is that one's to deal with.
        is_latest = bool(turn_at) and thread.last_message_at <= turn_at
        if is_latest and not turn.is_followed:
            ending = await self.endings.find(thread, thread.last_still, run)
        if ending and turn.is_queued and ending.run.run_id != turn.run_id:
            ending = None  # the run before it may still be on its way to a client
        facts = record_after_turn(thread) | unstored_facts(thread) | _read_by(turn, thread)
        facts |= ending.facts if ending else {}
        # A breakpoint is stored with its message, by which a later run is told from it.
        may_wait = is_just_recorded(thread.metadata, thread.updated_at) and not thread.at_breakpoint
        if facts.keys() - ({keys.LAST_MESSAGE_ID, keys.RECORDED_AT} if may_wait else set()):
            await self.facts.write(thread, facts)
        if turn.said and turn.is_taken:
            with logged("Following an edit"):
                thread = await self.openings.follow_edit(thread, turn.said)
        wants_title = bool(turn_at) and await self.title_jobs.is_wanted(thread)
        is_in_place = not turn.said or await texts.has_any(
            self.index, thread_id, turn.said.message_ids
        )
        async with self.index.editing(thread_id) as edit:
            await admissions.remove(edit, turn.admission)
            if ending:
                await self.endings.record(edit, thread_id, ending)
            elif turn.is_followed and turn.run_id:
                edit.change(thread_id, ended_run_id=turn.run_id)
            # A queued run may have been stopped, which leaves the end of the one before it.
            is_idle = edit.threads.get(thread_id, thread).status != "busy"
            if is_idle and (is_latest or turn.is_followed) and not turn.is_queued:
                edit.change(thread_id, before_run=None)
            await self._hand_on(edit, turn)
            if wants_title:
                await jobs.enqueue_if_owed(edit, thread_id)
            if is_in_place:
                await text_queue.doubt(edit.sql, thread_id)
        self.title_jobs.wake.set()
        self.endings.has_notification.set()
        await self.title_copies.copy(thread_id)

    async def withdraw(self, turn: Turn) -> None:
        async with self.index.editing(turn.admission.thread_id) as edit:
            await admissions.remove(edit, turn.admission)
            await self._hand_on(edit, turn)

    async def _hand_on(self, edit: Edit, turn: Turn) -> None:
        """A run's end that no turn has dealt with gets an admission, for `recover` to find."""
        thread = edit.threads.get(turn.admission.thread_id)
        if turn.admission.turn_at and thread and thread.has_unseen_end:
            await admissions.add_for_reading(edit, thread, self.replica)

    async def _read_end(self, turn: Turn) -> Thread:
        """With the turn's time. It moves the thread up even if the run never stored its message."""
        thread_id, turn_at = turn.admission.thread_id, turn.admission.turn_at
        took_message = bool(turn.said and turn.said.has_message and turn.is_taken)
        known = await self.index.thread(thread_id)
        if known and known.owner and took_message:
            # Writing before reading spares a second read.
            facts = (
                record_after_turn(known) | facts_for_turn(known, turn_at) | _read_by(turn, known)
            )
            await self.facts.send(known, facts)
        thread = await self.sync.refresh(thread_id)
        if thread.temporary or not thread.owner:
            raise NotFound
        # Where messages have no ids to compare, every run counts as one.
        if (took_message or thread.last_message_id is None) and thread.finished_turn_at < turn_at:
            async with self.index.editing(thread_id) as edit:
                thread = edit.owned(thread_id, thread.owner)
                edit.change(thread_id, finished_turn_at=max(thread.finished_turn_at, turn_at))
            return edit.threads[thread_id]
        return thread


def _read_by(turn: Turn, thread: Thread) -> Json:
    """One who has watched a run to its end has seen all before it."""
    return facts_for_reading(thread) if turn.is_followed else {}
