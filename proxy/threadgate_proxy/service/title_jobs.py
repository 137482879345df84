"""Model titles, made in the background by the Runtime's titler graph."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from threadgate_contracts import keys, titler
from threadgate_contracts.messages import Excerpt, current_excerpt, first_excerpt
from threadgate_contracts.rules import clean_title
from threadgate_proxy.common import metrics
from threadgate_proxy.common.background import Background, logged
from threadgate_proxy.common.logs import log
from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import ApiError, NotFound
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import Generation, is_owed_model_title, takes_model_title
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import Declined
from threadgate_proxy.runtime.runs import run_stateless
from threadgate_proxy.service.title_copies import TitleCopies
from threadgate_proxy.store import jobs
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.jobs import Job

TICK_SECONDS = 0.5
# The titler keeps the deadline itself; this is for the wait for one of the Runtime's workers.
QUEUE_SECONDS = 30
BACKOFF_FACTOR = 4
MAX_RECORDED_LENGTH = 64


@dataclass
class TitleJobs:
    index: Index
    runtime: Runtime
    assistants: Assistants
    copies: TitleCopies
    background: Background
    messages_key: str
    max_length: int
    at_once: int
    attempts: int
    timeout_seconds: float
    retry_seconds: float

    def __post_init__(self) -> None:
        self.wake = asyncio.Event()
        self._running: dict[Job, asyncio.Task[None]] = {}

    async def is_wanted(self, thread: Thread) -> bool:
        return is_owed_model_title(thread) and await self.assistants.has_titler()

    def start(self) -> None:
        self.background.every(TICK_SECONDS, "Taking title jobs", self._take_jobs, self.wake)
        self.background.every(jobs.LEASE_SECONDS / 6, "Renewing title jobs", self._renew_jobs)

    async def _take_jobs(self) -> None:
        while len(self._running) < self.at_once:
            job = await jobs.claim(self.index, self.at_once)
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
            tries_again = error and job.failures + 1 < self.attempts
            wait = self.retry_seconds * BACKOFF_FACTOR**job.failures
            await jobs.finish(self.index, job, retry_in=wait if tries_again else None)
        except asyncio.CancelledError:
            with logged("Handing back a title job"):
                await jobs.release(self.index, job)
            raise
        finally:
            del self._running[job]
            self.wake.set()
        await self.background.to_the_end(self.copies.copy(job.thread_id))

    async def _generate(self, job: Job) -> str | None:
        """Returns the error's code, if there is one."""
        if not (before := await self._thread_to_title(job)):
            return None
        head = None
        try:
            excerpt, head = await self._excerpt(job)
        except Declined:
            title, record = "", Generation(error=titler.RUNTIME_ERROR)
        else:
            if excerpt is None:
                return None
            title, record = await self._ask(excerpt)
        if not (thread := await self._thread_to_title(job)):
            return None
        metadata = record.to_store_on(thread)
        if title:
            metadata[keys.MODEL_TITLE] = title
        await self.background.to_the_end(
            self.copies.store_and_copy(before, head if title else None, metadata)
        )
        metrics.TITLE_RESULTS.labels("failed" if record.error else "succeeded").inc()
        if record.error:
            log.warning("No model title for thread %s: %s", job.thread_id, record.error)
        return record.error

    async def _excerpt(self, job: Job) -> tuple[Excerpt | None, str | None]:
        """Also gives the thread's head, if a title could be copied onto it."""
        state = await threads.state(self.runtime, job.thread_id)
        messages = await threads.conversation(state.values, self.messages_key)
        first = None if job.regenerates else first_excerpt(messages)
        return first or current_excerpt(messages), state.finished_head

    async def _thread_to_title(self, job: Job) -> Thread | None:
        thread = await self.index.thread(job.thread_id)
        return (
            thread
            if thread and takes_model_title(thread) and await jobs.renew(self.index, job)
            else None
        )

    async def _ask(self, excerpt: Excerpt) -> tuple[str, Generation]:
        max_length, seconds = self.max_length, self.timeout_seconds
        question = titler.TitlerInput(
            question=excerpt.question, answer=excerpt.answer, max_length=max_length, timeout=seconds
        )
        run = {"assistant_id": keys.TITLER_GRAPH, "input": question}
        try:
            output = await run_stateless(self.runtime, run, seconds + QUEUE_SECONDS)
        except ApiError:
            output = {}
        text, error = output.get("title"), output.get("error")
        title = clean_title(text, max_length) if isinstance(text, str) else ""
        if not title and str(error) not in titler.FAILURE_REASONS:
            error = titler.RUNTIME_ERROR
        return title, Generation(
            at=canonical.now() if title else None,
            error=None if title else error,
            prompt=_short(output.get("prompt_version")),
            question=_short(excerpt.question_id),
            answer=_short(excerpt.answer_id),
        )


def _short(value: object) -> str | None:
    return value[:MAX_RECORDED_LENGTH] if isinstance(value, str) else None
