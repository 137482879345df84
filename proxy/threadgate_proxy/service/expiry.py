"""Ending a stream that outlasts runs: with its token, once the run under way has ended."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.client import Runtime

# Past the expiry, what comes is held until the Runtime says that no later run has started.
STEP_SECONDS = 0.25
MAX_HELD = 500
RETRIES = 20
# The event that ends a run, in a thread's stream and in the protocol's, to its own end.
_END = re.compile(
    r'(?:\{"run_id":"([\w-]+)","status":"run_done"'
    r'|"event_id":"synth:([\w-]+):lc\|\|(?:completed|failed|interrupted)")'
    r".*(?:\nid: .*)?\s*"
)


async def until_expiry[T: (str, bytes)](
    read: Callable[[], Awaitable[T | None]], expires_at: float, runtime: Runtime, thread_id: str
) -> AsyncIterator[T]:
    """`read` gives the next item, or nothing at the stream's end."""
    while (seconds := expires_at - time.time()) > 0:
        try:
            async with asyncio.timeout(min(seconds, 3600)):
                item = await read()
        except TimeoutError:
            continue
        if not item:
            return
        yield item
    async for item in _while_run_lasts(
        read, canonical.from_seconds(expires_at), runtime, thread_id
    ):
        yield item


async def _while_run_lasts[T: (str, bytes)](
    read: Callable[[], Awaitable[T | None]], expired_at: str, runtime: Runtime, thread_id: str
) -> AsyncIterator[T]:
    earlier = [run for run in await _latest(runtime, thread_id) if run.created_at <= expired_at]
    active = [run for run in earlier if run.status in runs.ACTIVE]
    under_way = sorted(active, key=lambda run: (run.status != "running", run.created_at))[:1]
    may_pass = [run.run_id for run in earlier if run not in active or run in under_way]
    is_open, has_ended = True, False
    while is_open:
        held, is_open = await _gather(read)
        latest = await _latest(runtime, thread_id)
        # One that was stopped behind a run that still goes on never began.
        goes_on = any(run.status == "running" and run.run_id in may_pass for run in latest)
        unbegun = ("pending", "interrupted") if goes_on else ("pending",)
        if any(run.status not in unbegun and run.run_id not in may_pass for run in latest):
            if is_open:  # the run may have ended while the Runtime was asked
                held += (await _gather(read))[0]
            for item in _up_to_end(may_pass, held):
                yield item
            return
        for item in held:
            yield item
        if has_ended and not held:
            return
        has_ended = not any(r.status in runs.ACTIVE and r.run_id in may_pass for r in latest)


def _up_to_end[T: (str, bytes)](run_ids: list[str], held: list[T]) -> list[T]:
    """A queued run may start within the same step: only what precedes these runs' ends is safe."""
    safe: list[T] = []
    for place, item in enumerate(held):
        for end in _END.finditer(item if isinstance(item, str) else item.decode("latin-1")):
            if (end[1] or end[2]) in run_ids:
                safe = held[:place]
                safe.append(item[: end.end()])
    return safe


async def _latest(runtime: Runtime, thread_id: str) -> list[runs.Run]:
    """A passing failure must not cut the run's stream."""
    for _ in range(RETRIES):
        with suppress(ApiError):
            return await runs.latest(runtime, thread_id, surely=True)
        await asyncio.sleep(STEP_SECONDS)
    return await runs.latest(runtime, thread_id, surely=True)


async def _gather[T](read: Callable[[], Awaitable[T | None]]) -> tuple[list[T], bool]:
    """What comes in one step, and whether more can."""
    items: list[T] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(STEP_SECONDS):
            while len(items) < MAX_HELD:
                if not (item := await read()):
                    return items, False
                items.append(item)
    return items, True
