"""A run's life, from its admission to its recorded end. A client's state write has the same.

    admit ── refused, or never sent ──────────────────────────────────▶ withdraw
      │
      ├──── taken ──┬── its answer reaches the end ──▶ ended ──┐
      │             └── the client leaves first ──┐            ├──▶ record
      ├──── no answer from the Runtime ───────────┼──▶ watch ──┘
      └──── this replica dies ──▶ recover ────────┘

Admitting shows the thread as busy and moves it up. The owner's lists wait for the recording.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from cachetools import FIFOCache

from threadgate_contracts import keys
from threadgate_proxy.common.background import Background, logged
from threadgate_proxy.common.pacing import in_steps
from threadgate_proxy.model import canonical, rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError, Conflict, NotFound
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.client import Answer, Runtime
from threadgate_proxy.runtime.outcomes import NoAnswer, NotSent, Outcome
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.creation import Creation
from threadgate_proxy.service.endings import Endings
from threadgate_proxy.service.openings import Openings
from threadgate_proxy.service.recording import Recorder, Turn
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store import admissions
from threadgate_proxy.store.admissions import Admission
from threadgate_proxy.store.index import Index

# How long lists wait for a run that has ended, and for one that may have.
RECORDING_SECONDS = 2
WATCHER_SECONDS = 0.5
CLOCK_SKEW_SECONDS = 1
REMEMBERED_RUNS = 20_000


class MayHaveStarted(Conflict):
    """SDKs send a request again after any 5xx or a broken connection, but not after a 409."""

    def __init__(self) -> None:
        super().__init__(
            "The Runtime did not answer, but may have taken the run: check before resending.",
            "may_have_started",
        )


@dataclass
class Runs:
    index: Index
    runtime: Runtime
    sync: Sync
    access: Access
    creation: Creation
    openings: Openings
    endings: Endings
    recorder: Recorder
    background: Background
    replica: str
    _looked_after: set[str] = field(default_factory=set)
    # The waits for runs to end, with their threads.
    _watches: dict[asyncio.Timeout, str] = field(default_factory=dict)
    # By thread, with whether it was queued. After any other's end, the thread may well stay busy.
    _latest_runs: FIFOCache[str, tuple[str, bool]] = field(
        default_factory=lambda: FIFOCache(REMEMBERED_RUNS)
    )

    @asynccontextmanager
    async def admit(
        self, caller: Caller, thread_id: str, run: Json, *, may_create: bool
    ) -> AsyncIterator[Turn]:
        """Completes the checked `run` with what it needs to know of its thread."""
        metadata = run["config"]["metadata"] | run["metadata"]
        is_new = may_create and await self.creation.claim(caller, thread_id, metadata)
        if not may_create:
            await self.access.thread(caller, thread_id)
        async with self.admit_write(caller, thread_id, is_turn=True) as (turn, thread):
            rewrite.continue_from_head(run, thread)
            turn.said = await self.openings.read(run, thread)
            rewrite.pass_titles(run, thread, may_be_edit=turn.said.may_be_edit)
            strategy = run.get("multitask_strategy") or run.get("multitaskStrategy")
            turn.replaces_runs = strategy in ("interrupt", "rollback")
            if is_new:
                turn.take_back = partial(self.creation.take_back, caller, thread_id)
            yield turn

    @asynccontextmanager
    async def admit_write(
        self, caller: Caller, thread_id: str, *, is_turn: bool
    ) -> AsyncIterator[tuple[Turn, Thread]]:
        turn = Turn(Admission(thread_id, canonical.now() if is_turn else ""))
        adding = admissions.add(
            self.index, turn.admission, caller.owner, self.replica, RECORDING_SECONDS
        )
        async with self._looking_after([turn], adding) as thread:
            turn.is_queued = thread.status == "busy"
            yield turn, thread

    async def start_stateless(
        self, caller: Caller, path: str, body: Json | list[Json]
    ) -> tuple[Answer, bytearray | None]:
        """Also gives the answer's content, unless that follows the run.

        A client that hangs up does not stop this, or its runs would go uncounted.
        """
        batch = body if isinstance(body, list) else [body]
        turns = [Turn(Admission()) for _ in batch]
        kept = [run.get("on_completion") == "keep" for run in batch]
        for run, is_kept in zip(batch, kept, strict=True):
            run["metadata"] |= {} if is_kept else {keys.TEMPORARY: True}

        async def start() -> tuple[Answer, bytearray | None]:
            new = [turn.admission for turn in turns]
            adding = admissions.add_stateless(self.index, new, caller.owner, self.replica)
            async with self._looking_after(turns, adding):
                answer = await self.send(caller, "POST", path, body, *turns[:1])
                content, thread_ids = await runs.stateless_threads(answer, path)
                async for turn, thread_id in in_steps(zip(turns, thread_ids, strict=False)):
                    await self.answered(turn, True, thread_id)
            if any(kept):
                with logged("Listing a batch's threads"):
                    await self.sync.refresh_many(thread_ids)
            return answer, content

        return await self.background.to_the_end(start(), lambda started: started[0].close())

    async def send(
        self, caller: Caller, method: str, target: str, body: object, turn: Turn | None = None
    ) -> Answer:
        """Sends what must not be sent twice. Even a 5xx may come after the run was taken."""
        if turn:
            turn.is_sent = True
        try:
            answer = await self.runtime.send(method, target, body, caller=caller.headers)
        except NoAnswer:
            raise MayHaveStarted from None
        if answer.outcome is Outcome.CRASHED or (
            answer.outcome is Outcome.LOST and not await self._has_no_run(turn, answer)
        ):
            answer.close()
            raise MayHaveStarted
        if turn:
            turn.run_id = runs.run_named_by(answer)
        return answer

    async def answered(self, turn: Turn, is_taken: bool, thread_id: str | None = None) -> None:
        """Titles a new thread at once. Nothing may fail the request from here on."""
        turn.is_taken = is_taken
        if not is_taken:
            await self._withdraw(turn)
            return
        if turn.said:
            self._latest_runs[turn.admission.thread_id] = turn.run_id, turn.is_queued
        if turn.replaces_runs:
            self.look_again(turn.admission.thread_id)
        with logged("Noting a run's start"):
            if thread_id:
                turn.admission.thread_id = thread_id
                await admissions.name_thread(self.index, turn.admission)
            if turn.said:
                await self.openings.show(turn.admission.thread_id, turn.said)

    async def ended(self, caller: Caller, turn: Turn) -> None:
        """Call before the client can see the end, so that its next list waits for the turn."""
        turn.is_followed = bool(turn.said) and not caller.identity.has_service_key
        if turn.is_followed and turn.run_id:
            await self.endings.note_seen(caller, turn.admission.thread_id, turn.run_id)
        await self._hold_lists(turn)
        self._close(turn, partial(self.recorder.record, turn))

    def note_cancel(self, thread_id: str, run_id: str) -> None:
        """The run before a queued one goes on."""
        if self._latest_runs.get(thread_id) == (run_id, True):
            del self._latest_runs[thread_id]

    def look_again(self, *thread_ids: str) -> None:
        """For when runs were cancelled: a join may take seconds to end with a queued one."""
        for watch, thread_id in self._watches.items():
            if thread_id in thread_ids and not watch.expired():
                watch.reschedule(0)

    async def may_have_ended(self, thread_id: str, run_id: str = "") -> None:
        """A client has seen a run end. That may be news to whichever replica watches it."""
        latest, _ = self._latest_runs.get(thread_id, ("", False))
        seconds = RECORDING_SECONDS if run_id and run_id == latest else WATCHER_SECONDS
        with logged("Noting a run's end"):
            await admissions.hold_lists(self.index, thread_id, None, seconds)

    async def recover(self) -> None:
        left = await admissions.own_or_orphaned(self.index, self.replica, but=self._looked_after)
        for admission, old in left:
            if admission.admission_id not in self._looked_after and await admissions.take_over(
                self.index, admission, old=old, new=self.replica
            ):
                self._looked_after.add(admission.admission_id)
                turn = Turn(admission)
                self._close(turn, partial(self._watch, turn))

    @asynccontextmanager
    async def _looking_after[T](
        self, turns: Sequence[Turn], adding: Awaitable[T]
    ) -> AsyncIterator[T]:
        ids = [turn.admission.admission_id for turn in turns]
        self._looked_after.update(ids)
        try:
            added = await adding
        except BaseException:
            self._looked_after.difference_update(ids)
            raise
        try:
            yield added
        except NotSent:
            for turn in turns:
                await self._withdraw(turn)
            raise
        except NoAnswer:
            raise MayHaveStarted if any(turn.is_sent for turn in turns) else NoAnswer from None
        finally:
            for turn in turns:
                self._close(turn, partial(self._watch, turn))

    async def _has_no_run(self, turn: Turn | None, answer: Answer) -> bool:
        """Only after a plain "unavailable": a gateway that timed out may yet deliver it."""
        if turn and turn.admission.thread_id and answer.is_unavailable:
            since = canonical.ago(CLOCK_SKEW_SECONDS, turn.admission.turn_at)
            with suppress(ApiError):
                latest = await runs.latest(
                    self.runtime, turn.admission.thread_id, runs.FEW, surely=True
                )
                return all(run.created_at < since for run in latest)
        return False

    async def _withdraw(self, turn: Turn) -> None:
        turn.is_closed = True
        try:
            with logged("Withdrawing a run"):
                await self.recorder.withdraw(turn)
        finally:
            self._looked_after.discard(turn.admission.admission_id)
        if turn.take_back:
            await turn.take_back()

    def _close(self, turn: Turn, finish: Callable[[], Awaitable[None]]) -> None:
        async def close() -> None:
            try:
                await finish()
            except NotFound:  # it has no thread, or no longer
                await self._withdraw(Turn(turn.admission))
            finally:
                self._looked_after.discard(turn.admission.admission_id)

        if not turn.is_closed:
            turn.is_closed = True
            self.background.spawn("Recording a run's end", close)

    async def _watch(self, turn: Turn) -> None:
        if not turn.admission.thread_id:
            raise NotFound
        run = await self._wait_until_still(turn.admission.thread_id)
        await self._hold_lists(turn)
        await self.recorder.record(turn, run)

    async def _wait_until_still(self, thread_id: str) -> runs.Run | None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as watch:
                    self._watches[watch] = thread_id
                    try:
                        return await runs.wait_until_still(self.runtime, thread_id)
                    finally:
                        del self._watches[watch]

    async def _hold_lists(self, turn: Turn) -> None:
        thread_id, admission_id = turn.admission.thread_id, turn.admission.admission_id
        with logged("Noting a run's end"):
            await admissions.hold_lists(self.index, thread_id, admission_id, RECORDING_SECONDS)
