"""The one way in which threads get from the Runtime into the index."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from threadgate_proxy.common.background import Locks, logged
from threadgate_proxy.common.logs import log
from threadgate_proxy.common.pacing import in_steps
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError, Unavailable
from threadgate_proxy.model.limits import MAX_TITLE_LENGTH
from threadgate_proxy.model.merge import assistant_of, gone, merge, with_agent, with_opening
from threadgate_proxy.model.owner import Ownership
from threadgate_proxy.model.thread import MISSING, Snapshot, Thread
from threadgate_proxy.model.titles import title_for_state, title_of
from threadgate_proxy.runtime.assistants import Assistant, Assistants
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import Declined, Outcome, may_be_one_threads_fault
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.runtime.status import true_status
from threadgate_proxy.runtime.threads import RuntimeThread
from threadgate_proxy.service.endings import Ending, Endings
from threadgate_proxy.store import admissions, jobs
from threadgate_proxy.store.index import Index

# Of the metadata of threads that are read and saved together.
BATCH_BYTES = 128 * 1024

Snapshots = dict[str, Snapshot | None]


class Finding(NamedTuple):
    """What a comparison showed of one thread. It is small, since a page may have a thousand."""

    thread_id: str
    updated_at: str
    is_new: bool
    # A run behind the proxy's back has left state without the title.
    needs_title_copy: bool


@dataclass
class Sync:
    index: Index
    runtime: Runtime
    reader: Reader
    assistants: Assistants
    ownership: Ownership
    endings: Endings
    _locks: Locks = field(default_factory=Locks)

    async def look_up(self, thread_id: str, *, ask: bool = True) -> Thread:
        """Asks the Runtime only if the index knows no owner: the thread may be seconds old."""
        thread = await self.index.thread(thread_id)
        if thread and thread.owner:
            return thread
        return await self.refresh(thread_id) if ask else Thread(thread_id)

    async def refresh(self, thread_id: str) -> Thread:
        async with self._locks.of(thread_id):
            refreshed = await self.refresh_many([thread_id])
        if thread := refreshed.get(thread_id) or await self.index.thread(thread_id):
            return thread
        raise Unavailable("The Runtime cannot send this thread.")

    async def after_write(self, thread_id: str, metadata: Json) -> Thread:
        """A write that the Runtime took is a success, even if it cannot be read back just now."""
        try:
            return await self.refresh(thread_id)
        except ApiError:
            return await self.assume(thread_id, metadata)

    async def after_answer(self, thread_id: str | None, outcome: Outcome) -> None:
        """What is said to be absent may have been deleted behind the proxy's back."""
        if thread_id and outcome is Outcome.ABSENT:
            with logged("Checking a thread"):
                await self.refresh(thread_id)

    async def assume(self, thread_id: str, metadata: Json) -> Thread:
        """Shows written metadata at once. Its `updated_at` is left for the next read to bring."""
        async with self.index.editing(thread_id) as edit:
            if thread := edit.threads.get(thread_id):
                edit.change(
                    thread_id, metadata=self.reader.title_key.read(thread.metadata | metadata)
                )
        return edit.threads.get(thread_id, Thread(thread_id))

    async def take_new(self, made: RuntimeThread) -> None:
        """The answer to a creation holds all that there is to know."""
        known = await self.index.threads([made.thread_id])
        if not any(thread.owner for thread in known.values()):
            await self._save(
                {made.thread_id: await self.reader.from_whole(made, is_new=True)}, known
            )

    async def compare_times(self, listed: Sequence[RuntimeThread]) -> None:
        """For threads that are listed without their metadata."""
        listed = await self.unexplained(listed)
        await self.refresh_many([thread.thread_id for thread in listed])

    async def unexplained(self, listed: Sequence[RuntimeThread]) -> list[RuntimeThread]:
        """Less those that the index has as late, or will read when their run is recorded."""
        ids = [thread.thread_id for thread in listed if canonical.is_uuid(thread.thread_id)]
        known = await self.index.versions(ids)
        busy = await admissions.threads_with_any(self.index, ids)
        unexplained = []
        async for thread in in_steps(t for t in listed if canonical.is_uuid(t.thread_id)):
            owner, updated_at = known.get(thread.thread_id, (None, ""))
            has_same_owner = not thread.raw_metadata or self.ownership.of(thread.metadata) == owner
            if not has_same_owner or (
                thread.updated_at > updated_at and thread.thread_id not in busy
            ):
                unexplained.append(thread)
        return unexplained

    async def refresh_many(self, thread_ids: Sequence[str]) -> dict[str, Thread]:
        return {after.thread_id: after for _, after in await self._refresh(thread_ids)}

    async def compare(
        self, listed: Sequence[RuntimeThread], *, force: bool = False
    ) -> list[Finding]:
        """Reads those of the threads whose `updated_at` or owner differs from the index's."""
        listed = [thread for thread in listed if canonical.is_uuid(thread.thread_id)]
        known = await self.index.versions([thread.thread_id for thread in listed])
        findings: list[Finding] = []
        batch, size = [], 0
        async for thread in in_steps(listed):
            owner, version = self.ownership.of(thread.metadata), known.get(thread.thread_id)
            if (force or version != (owner, thread.updated_at)) and (version or owner):
                batch.append(thread)
                size += len(thread.raw_metadata)
            if batch and (size > BATCH_BYTES or thread is listed[-1]):
                findings += await self._take_in(batch, known.keys())
                batch, size = [], 0
        return findings

    async def queue_title(self, thread_id: str) -> None:
        """For a thread whose turn ended with no admission to record it."""
        if await self.assistants.has_titler():
            async with self.index.editing(thread_id) as edit:
                await jobs.enqueue_if_owed(edit, thread_id)

    async def _take_in(self, listed: list[RuntimeThread], known: Collection[str]) -> list[Finding]:
        # A Runtime with no `select` has just sent all that there is.
        whole: Snapshots = {
            thread.thread_id: await self.reader.from_whole(thread)
            for thread in listed
            if thread.thread_id not in known and (thread.status or thread.values)
        }
        pairs, overtaken = await self._save(whole, {})
        pairs += await self._refresh(
            [t.thread_id for t in listed if t.thread_id not in whole] + overtaken
        )
        return [_finding(before, after) for before, after in pairs]

    async def _refresh(self, thread_ids: Sequence[str]) -> list[tuple[Thread | None, Thread]]:
        """A thread that changed in the index while the Runtime was being read is read again."""
        done, waiting = [], list(thread_ids)
        while waiting:
            batch, waiting = waiting[: self.reader.batch_size], waiting[self.reader.batch_size :]
            known = await self.index.threads(batch)
            pairs, overtaken = await self._save(await self.reader.read(batch), known)
            done += pairs
            waiting += overtaken
        return done

    async def _save(
        self, snapshots: Snapshots, known: dict[str, Thread]
    ) -> tuple[list[tuple[Thread | None, Thread]], list[str]]:
        """Each thread before and after, and the ids of those no longer as they were `known`."""
        threads: list[Thread] = []
        endings: dict[str, Ending] = {}
        for merged in await self._merged(snapshots, known):
            snapshot = snapshots[merged.thread_id]
            was_busy = snapshot is not None and snapshot.status == "busy"
            thread, ending = await self._with_ending(known.get(merged.thread_id), merged, was_busy)
            threads.append(thread)
            endings |= {thread.thread_id: ending} if ending else {}
        has_titler = bool(endings) and await self.assistants.has_titler()
        kept = {t.thread_id: t for t in threads if t.owner or t.thread_id in known}
        pairs: list[tuple[Thread | None, Thread]] = [
            (None, t) for t in threads if t.thread_id not in kept
        ]
        if not kept:
            return pairs, []
        async with self.index.editing(*kept) as edit:
            overtaken = [id_ for id_ in kept if edit.threads.get(id_) != known.get(id_)]
            pairs += [
                (known.get(id_), edit.put(t)) for id_, t in kept.items() if id_ not in overtaken
            ]
            for id_ in endings.keys() - overtaken:
                await self.endings.record(edit, id_, endings[id_])
                if has_titler:
                    await jobs.enqueue_if_owed(edit, id_)
        if endings:
            self.endings.has_notification.set()
        for before, after in pairs:
            if before and before.status == MISSING and after.owner:
                log.warning("Thread %s is back: the Runtime had denied it.", after.thread_id)
                await self.queue_title(after.thread_id)
        return pairs, overtaken

    async def _merged(self, snapshots: Snapshots, known: dict[str, Thread]) -> list[Thread]:
        threads, untitled = {}, []
        assistants: dict[str, Assistant | None] = {}
        for id_, snapshot in snapshots.items():
            if snapshot is None:
                threads[id_] = gone(id_, known.get(id_))
                continue
            thread = merge(known.get(id_), snapshot, self.ownership.of(snapshot.metadata))
            # A row gets its interrupts with the end of its first run, or on some Runtimes never.
            is_first_run = snapshot.status == "busy" and snapshot.values is None
            can_tell = snapshot.interrupts is not None or thread.at_breakpoint or is_first_run
            if thread.owner and can_tell:
                thread = await self._with_true_status(thread, known.get(id_))
            threads[id_] = with_agent(thread, await self._assistant_name(thread, assistants))
            may_have_state = thread.values is not None or thread.graph_id
            lacks_title = thread.awaits_topic or not title_of(thread, MAX_TITLE_LENGTH)
            if snapshot.opening is None and may_have_state and lacks_title:
                untitled.append(snapshot)
        for id_, opening in (await self.reader.openings(untitled)).items():
            threads[id_] = with_opening(threads[id_], opening)
        return list(threads.values())

    async def _with_ending(
        self, before: Thread | None, after: Thread, was_busy: bool
    ) -> tuple[Thread, Ending | None]:
        for _ in range(2):  # a thread's own fault comes twice, and a gateway's seldom does
            try:
                return await self.endings.outside(before, after, was_busy=was_busy)
            except ApiError as error:
                if not may_be_one_threads_fault(error):
                    raise
        return after, None

    async def _with_true_status(self, thread: Thread, before: Thread | None) -> Thread:
        try:
            status = await true_status(self.runtime, thread, before)
        except ApiError as error:
            if not may_be_one_threads_fault(error):
                raise
            return thread
        is_paused = status == "interrupted" and not thread.interrupts
        at_breakpoint = thread.at_breakpoint if status == "busy" else is_paused
        was_stopped = (thread.runtime_status, status) == ("interrupted", "idle")
        return replace(
            thread, runtime_status=status, at_breakpoint=at_breakpoint, was_stopped=was_stopped
        )

    async def _assistant_name(
        self, thread: Thread, asked: dict[str, Assistant | None]
    ) -> str | None:
        if not (assistant_id := assistant_of(thread)):
            return None
        if assistant_id not in asked:
            asked[assistant_id] = None
            with suppress(Declined):  # a list is worth more than a name in it
                asked[assistant_id] = await self.assistants.get(assistant_id)
        found = asked[assistant_id]
        is_usable = found and self.ownership.is_shared_with(thread.owner, found.metadata)
        return found.name if found and is_usable else None


def _finding(before: Thread | None, after: Thread) -> Finding:
    has_run = before is not None and (
        before.last_message_id != after.last_message_id
        or before.runtime_status != after.runtime_status
    )
    is_new = bool(after.owner) and not (before and before.owner)
    needs_copy = has_run and bool(title_for_state(after))
    return Finding(after.thread_id, after.updated_at, is_new, needs_copy)
