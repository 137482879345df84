"""Model titles for old threads, through the same queue as those of live chats."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

from threadgate_contracts import keys, titler
from threadgate_contracts.messages import current_excerpt, first_excerpt
from threadgate_contracts.small_talk import is_small_talk
from threadgate_proxy.admin.terminal import Tally, progress
from threadgate_proxy.admin.walking import Walk, for_each
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import generation_of, generation_status, takes_model_title
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.title_copies import TitleCopies
from threadgate_proxy.service.title_jobs import QUEUE_SECONDS, TitleJobs
from threadgate_proxy.store import jobs
from threadgate_proxy.store.index import Index

TITLED = "Titled"
POLL_SECONDS = 0.05
RUNTIME_CHECK_SECONDS = 3
MAX_FAILURES_IN_A_ROW = 10


class Result(NamedTuple):
    before: Thread
    is_titled: bool = False
    error: str | None = None


@dataclass
class Retitling:
    index: Index
    walk: Walk
    assistants: Assistants
    sync: Sync
    jobs: TitleJobs
    copies: TitleCopies
    owner: Owner | None
    tally: Tally = field(default_factory=Tally)
    failures: int = 0
    _failures_in_a_row: int = 0

    async def survey(self) -> int:
        """Counts the threads that would be titled."""
        if not await self.assistants.has_titler():
            raise SetupError(
                f"The Runtime has no `{keys.TITLER_GRAPH}` graph to make titles with: "
                "add it to langgraph.json, as docs/plugin.md shows."
            )
        count = 0
        with progress("Looking", await self.walk.count(self.owner)) as bar:
            async for backlog, seen in self._backlog():
                count += len(backlog)
                bar.update(seen)
        return count

    async def run(self, total: int) -> None:
        def done(result: Result) -> None:
            bar.update()
            self._count(result)

        # This process takes jobs too, so it needs no proxy.
        self.jobs.start()
        with progress("Titling", total) as bar:
            async for backlog, _ in self._backlog():
                # With no more of ours queued than can run, a live chat's title is always the next.
                await for_each(backlog, self._title, done, self.jobs.at_once)

    async def _backlog(self) -> AsyncIterator[tuple[list[Thread], int]]:
        """In pages, each with the number of threads that it was picked from."""
        async for page in self.walk.pages(self.owner):
            await self.sync.compare(page)
            indexed = await self.index.threads([each.thread_id for each in page])
            known = [indexed[each.thread_id] for each in page if each.thread_id in indexed]
            yield [r for r in known if _lacks_title(r) and await self._has_topic(r)], len(page)

    async def _has_topic(self, thread: Thread) -> bool:
        """With an answer, or waiting for approval. A row tells only of the last message."""
        if thread.answered and thread.last_message_id and not is_small_talk(thread.title or ""):
            return True
        if not (state := await threads.state_if_loadable(self.walk.runtime, thread.thread_id)):
            return False
        messages = await threads.conversation(state.values, self.jobs.messages_key)
        return bool(
            (current_excerpt if thread.status == "interrupted" else first_excerpt)(messages)
        )

    async def _title(self, before: Thread) -> Result:
        thread_id = before.thread_id
        if not await self._enqueue(thread_id):
            return Result(before)
        try:
            # Its own turn, after one other job's.
            async with asyncio.timeout(2 * (self.jobs.timeout_seconds + QUEUE_SECONDS)):
                thread = await self._finished(thread_id)
        except TimeoutError:
            async with self.index.editing(thread_id) as edit:
                await jobs.drop(edit, thread_id)
            return Result(before, error="The job did not finish.")
        if thread.title_source == "auto":
            await self.copies.copy(thread_id)  # the job's own copy may outlast us
            return Result(before, is_titled=True)
        record = generation_of(thread)
        code = record.error if record else None
        return Result(before, error=code and titler.FAILURE_REASONS.get(code, code))

    async def _enqueue(self, thread_id: str) -> bool:
        async with self.index.editing(thread_id) as edit:
            if not _lacks_title(edit.threads.get(thread_id, Thread(thread_id))):
                return False
            # One try: a backlog's retries would pile up in front of live chats.
            await jobs.enqueue(edit, thread_id, failures=self.jobs.attempts - 1)
        self.jobs.wake.set()
        return True

    async def _finished(self, thread_id: str) -> Thread:
        checked_at = time.monotonic()
        while (thread := await self.index.thread(thread_id)) and thread.job:
            await asyncio.sleep(POLL_SECONDS)
            if time.monotonic() > checked_at + RUNTIME_CHECK_SECONDS:
                await self.walk.search.newest()  # a job would outwait a Runtime that is down
                checked_at = time.monotonic()
        return thread or Thread(thread_id)

    def _count(self, result: Result) -> None:
        if result.is_titled:
            self.tally.add(TITLED)
            self._failures_in_a_row = 0
        elif result.error is None:
            self.tally.add("Skipped, as renamed, deleted or unreadable", result.before.thread_id)
        else:
            self.tally.add(f"Failed ({result.error.rstrip('.')})", result.before.thread_id)
            self.failures += 1
            # Threads that fail every time must not keep a later run from reaching the others.
            self._failures_in_a_row += generation_status(result.before) != "failed"
            if self._failures_in_a_row == MAX_FAILURES_IN_A_ROW:
                raise SetupError(
                    f"Stopped after {MAX_FAILURES_IN_A_ROW} failures in a row. "
                    "The Runtime's log has the model's own error."
                )


def _lacks_title(thread: Thread) -> bool:
    return takes_model_title(thread) and thread.title_source != "auto" and thread.listed
