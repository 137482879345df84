"""Model titles for old threads, through the same queue as those of live chats."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

from threadgate_contracts import keys, titler
from threadgate_contracts.messages import first_excerpt
from threadgate_proxy.admin.common import count_threads, for_each, pages
from threadgate_proxy.admin.terminal import Tally, progress
from threadgate_proxy.errors import SetupError
from threadgate_proxy.index import jobs
from threadgate_proxy.index.row import Row
from threadgate_proxy.services import Services
from threadgate_proxy.titles.generator import QUEUE_SECONDS, takes_model_title
from threadgate_proxy.titles.record import record_of, status_of

TITLED = "Titled"
POLL_SECONDS = 0.05
RUNTIME_CHECK_SECONDS = 3
MAX_FAILURES_IN_A_ROW = 10


class Result(NamedTuple):
    before: Row
    is_titled: bool = False
    error: str | None = None


@dataclass
class Retitling:
    services: Services
    user: str | None
    tally: Tally = field(default_factory=Tally)
    failures: int = 0
    _failures_in_a_row: int = 0

    async def survey(self) -> int:
        """Counts the threads that would be titled."""
        if not await self.services.assistants.has_titler():
            raise SetupError(
                f"The Runtime has no `{keys.TITLER_GRAPH}` graph to make titles with: "
                "add it to langgraph.json, as docs/plugin.md shows."
            )
        count = 0
        with progress("Looking", await count_threads(self.services, self.user)) as bar:
            async for rows, seen in self._backlog():
                count += len(rows)
                bar.update(seen)
        return count

    async def run(self, total: int) -> None:
        def done(result: Result) -> None:
            bar.update()
            self._count(result)

        # This process takes jobs too, so it needs no proxy.
        self.services.generator.start()
        with progress("Titling", total) as bar:
            async for rows, _ in self._backlog():
                # The queue is first come, first served. With no more of ours in it than can run,
                # a live chat's title is always the next.
                await for_each(rows, self._title, done, self.services.settings.title_jobs)

    async def _backlog(self) -> AsyncIterator[tuple[list[Row], int]]:
        """In pages, each with the number of threads that it was picked from."""
        async for page in pages(self.services, self.user):
            await self.services.mirror.compare(page)
            rows = await self.services.index.rows([thread.thread_id for thread in page])
            known = [rows[thread.thread_id] for thread in page if thread.thread_id in rows]
            yield [r for r in known if _lacks_title(r) and await self._has_answer(r)], len(page)

    async def _has_answer(self, row: Row) -> bool:
        """A row tells only of the last message, and an earlier one may be the answer."""
        if row.answered or not row.title:
            return row.answered
        values = await self.services.reader.state_values(row.thread_id)
        return first_excerpt(values.get(self.services.settings.messages_key)) is not None

    async def _title(self, before: Row) -> Result:
        thread_id = before.thread_id
        if not await self._enqueue(thread_id):
            return Result(before)
        try:
            # Its own turn, after one other job's.
            async with asyncio.timeout(
                2 * (self.services.settings.title_timeout_seconds + QUEUE_SECONDS)
            ):
                row = await self._finished(thread_id)
        except TimeoutError:
            async with self.services.index.editing(thread_id) as edit:
                await jobs.drop(edit, thread_id)
            return Result(before, error="The job did not finish.")
        if row.title_source == "auto":
            await self.services.copier.copy(thread_id)  # the job's own copy may outlast us
            return Result(before, is_titled=True)
        record = record_of(row)
        code = record.error if record else None
        return Result(before, error=code and titler.FAILURE_REASONS.get(code, code))

    async def _enqueue(self, thread_id: str) -> bool:
        async with self.services.index.editing(thread_id) as edit:
            if not _lacks_title(edit.rows.get(thread_id, Row(thread_id))):
                return False
            was_queued = await edit.sql.fetch("SELECT 1 FROM jobs WHERE thread_id = $1", thread_id)
            await jobs.enqueue(edit, thread_id)
            if not was_queued:
                # One try: a backlog's retries would pile up in front of live chats.
                query = "UPDATE jobs SET failures = $1 WHERE thread_id = $2"
                await edit.sql.fetch(query, self.services.settings.title_attempts - 1, thread_id)
        self.services.generator.wake.set()
        return True

    async def _finished(self, thread_id: str) -> Row:
        checked_at = time.monotonic()
        while (row := await self.services.index.row(thread_id)) and row.job:
            await asyncio.sleep(POLL_SECONDS)
            if time.monotonic() > checked_at + RUNTIME_CHECK_SECONDS:
                await self.services.search.newest()  # a job would outwait a Runtime that is down
                checked_at = time.monotonic()
        return row or Row(thread_id)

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
            self._failures_in_a_row += status_of(result.before) != "failed"
            if self._failures_in_a_row == MAX_FAILURES_IN_A_ROW:
                raise SetupError(
                    f"Stopped after {MAX_FAILURES_IN_A_ROW} failures in a row. "
                    "The Runtime's log has the model's own error."
                )


def _lacks_title(row: Row) -> bool:
    return takes_model_title(row) and row.title_source != "auto" and not row.temporary
