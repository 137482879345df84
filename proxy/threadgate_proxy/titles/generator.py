"""Model titles, made in the background by the Runtime's titler graph."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from threadgate_contracts import keys, titler
from threadgate_contracts.messages import Excerpt, current_excerpt, first_excerpt
from threadgate_contracts.precedence import has_own_title
from threadgate_contracts.rules import clean_title
from threadgate_proxy import canonical, metrics
from threadgate_proxy.background import Background, logged
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import NotFound, Refusal
from threadgate_proxy.index import jobs
from threadgate_proxy.index.edit import Edit
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.jobs import Job
from threadgate_proxy.index.row import Row
from threadgate_proxy.logs import log
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Refused, Runtime
from threadgate_proxy.runtime.stateless import run_stateless
from threadgate_proxy.settings import Settings
from threadgate_proxy.sync.mirror import Mirror
from threadgate_proxy.titles.record import Record
from threadgate_proxy.titles.state import StateCopier

TICK_SECONDS = 0.5
# The titler keeps the deadline itself; this is for the wait for one of the Runtime's workers.
QUEUE_SECONDS = 30
BACKOFF_FACTOR = 4
MAX_RECORDED_LENGTH = 64


def takes_model_title(row: Row) -> bool:
    """Not over a manual title, nor over one that the graph wrote by its own means."""
    return bool(row.owner) and row.title_source != "manual" and not has_own_title(row.values or {})


@dataclass
class Generator:
    index: Index
    runtime: Runtime
    assistants: Assistants
    mirror: Mirror
    copier: StateCopier
    background: Background
    settings: Settings

    def __post_init__(self) -> None:
        self.wake = asyncio.Event()
        self._running: dict[Job, asyncio.Task[None]] = {}

    async def wants_first_title(self, row: Row) -> bool:
        return _lacks_first_title(row) and await self.assistants.has_titler()

    async def enqueue_first(self, edit: Edit, thread_id: str) -> None:
        if (row := edit.rows.get(thread_id)) and _lacks_first_title(row):
            await jobs.enqueue(edit, thread_id)

    def start(self) -> None:
        self.background.every(TICK_SECONDS, "Taking title jobs", self._take_jobs, self.wake)
        self.background.every(jobs.LEASE_SECONDS / 6, "Renewing title jobs", self._renew_jobs)

    async def _take_jobs(self) -> None:
        while len(self._running) < self.settings.title_jobs:
            job = await jobs.claim(self.index, self.settings.title_jobs)
            if job is None:
                return
            self._running[job] = self.background.spawn("A title job", partial(self._run, job))

    async def _renew_jobs(self) -> None:
        for job in list(self._running):
            if not await jobs.renew(self.index, job) and job in self._running:
                self._running[job].cancel()

    async def _run(self, job: Job) -> None:
        """If even the index fails, the job's lease runs out and it is taken again."""
        try:
            error: str | None = titler.RUNTIME_ERROR
            with logged("A title job"), suppress(NotFound):
                error = await self._generate(job)
            tries_again = error and job.failures + 1 < self.settings.title_attempts
            wait = self.settings.title_retry_seconds * BACKOFF_FACTOR**job.failures
            await jobs.finish(self.index, job, retry_in=wait if tries_again else None)
        except asyncio.CancelledError:
            with logged("Handing back a title job"):
                await jobs.release(self.index, job)
            raise
        finally:
            del self._running[job]
            self.wake.set()
        await self.background.to_the_end(self.copier.copy(job.thread_id))

    async def _generate(self, job: Job) -> str | None:
        """Returns the error's code, if there is one."""
        if not await self._row_to_title(job):
            return None
        try:
            excerpt = await self._excerpt(job)
        except Refused:
            title, record = "", Record(error=titler.RUNTIME_ERROR)
        else:
            if excerpt is None:
                return None
            title, record = await self._ask(excerpt)
        row = await self._row_to_title(job)
        if row is None:
            return None
        metadata: Json = {keys.GENERATION: msgspec.to_builtins(record)}
        if title:
            metadata[keys.MODEL_TITLE] = title
        await self.background.to_the_end(self.mirror.patch(row, metadata))
        metrics.TITLE_RESULTS.labels("failed" if record.error else "succeeded").inc()
        if record.error:
            log.warning("No model title for thread %s: %s", job.thread_id, record.error)
        return record.error

    async def _excerpt(self, job: Job) -> Excerpt | None:
        state = await self.runtime.find(f"/threads/{job.thread_id}/state", answer=dict) or {}
        values = state.get("values")
        messages = values.get(self.settings.messages_key) if isinstance(values, dict) else None
        return current_excerpt(messages) if job.regenerates else first_excerpt(messages)

    async def _row_to_title(self, job: Job) -> Row | None:
        row = await self.index.row(job.thread_id)
        return row if row and takes_model_title(row) and await jobs.renew(self.index, job) else None

    async def _ask(self, excerpt: Excerpt) -> tuple[str, Record]:
        max_length, seconds = self.settings.title_max_length, self.settings.title_timeout_seconds
        question = titler.TitlerInput(
            question=excerpt.question, answer=excerpt.answer, max_length=max_length, timeout=seconds
        )
        run = {"assistant_id": keys.TITLER_GRAPH, "input": question}
        try:
            output = await run_stateless(self.runtime, run, seconds + QUEUE_SECONDS)
        except Refusal:
            output = {}
        text, error = output.get("title"), output.get("error")
        title = clean_title(text, max_length) if isinstance(text, str) else ""
        if not title and str(error) not in titler.FAILURE_REASONS:
            error = titler.RUNTIME_ERROR
        return title, Record(
            at=canonical.now() if title else None,
            error=None if title else error,
            prompt=_short(output.get("prompt_version")),
            question=_short(excerpt.question_id),
            answer=_short(excerpt.answer_id),
        )


def _lacks_first_title(row: Row) -> bool:
    is_answered = row.answered and row.runtime_status in ("idle", "busy")
    was_tried = row.job or row.metadata.get(keys.GENERATION) or row.title_source == "auto"
    return is_answered and not was_tried and takes_model_title(row)


def _short(value: object) -> str | None:
    return value[:MAX_RECORDED_LENGTH] if isinstance(value, str) else None
