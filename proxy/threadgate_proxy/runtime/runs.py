"""Finding, awaiting and stopping a thread's runs, and deleting it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
import msgspec

from threadgate_proxy.runtime.client import Headers, Refused, Runtime

ACTIVE = ("pending", "running")
PAGE = 100
PAUSE_SECONDS = 0.02
REJOIN_SECONDS = 60


class Run(msgspec.Struct):
    run_id: str
    thread_id: str = ""
    status: str = ""


async def active_runs(
    runtime: Runtime, thread_id: str, statuses: Sequence[str] = ACTIVE
) -> list[Run]:
    """Asked for in the order that a run passes through, so that none slips between."""
    runs: list[Run] = []
    for status in statuses:
        target = f"/threads/{thread_id}/runs?status={status}&limit={PAGE}&select=run_id"
        runs += await runtime.find(target, answer=list[Run]) or []
    return runs


async def has_run(runtime: Runtime, thread_id: str, run_id: str) -> bool:
    """Old versions stream a run under any thread's URL."""
    run = await runtime.find(f"/threads/{thread_id}/runs/{run_id}", answer=Run)
    return run is not None and run.thread_id == thread_id


async def wait_until_still(runtime: Runtime, thread_id: str) -> None:
    joined = None
    while runs := await active_runs(runtime, thread_id):
        if runs[-1].run_id == joined:
            await asyncio.sleep(PAUSE_SECONDS * 10)  # the join came back early
        joined = runs[-1].run_id
        target = f"/threads/{thread_id}/runs/{joined}/join"
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                asyncio.timeout(REJOIN_SECONDS),
                await runtime.send("GET", target, runtime.own_headers) as response,
            ):
                # After its heartbeats comes the thread's whole state, which is not needed.
                async for chunk in response.content.iter_any():
                    if chunk.strip():
                        break


async def cancel(runtime: Runtime, thread_id: str, run_id: str, query: str = "wait=1") -> None:
    target = f"/threads/{thread_id}/runs/{run_id}/cancel?{query}"
    try:
        await runtime.call("POST", target, answer=None)
    except Refused as refusal:
        if refusal.answered not in (404, 409):  # it ended meanwhile
            raise


async def stop_runs(runtime: Runtime, thread_id: str) -> None:
    while runs := await active_runs(runtime, thread_id):
        for run in runs:
            await cancel(runtime, thread_id, run.run_id)
        await asyncio.sleep(PAUSE_SECONDS)


async def delete_thread(runtime: Runtime, thread_id: str, caller: Headers | None = None) -> None:
    """Stops its runs first: a run that outlives its thread writes the messages back."""
    await stop_runs(runtime, thread_id)
    try:
        await runtime.call("DELETE", f"/threads/{thread_id}", answer=None, caller=caller)
    except Refused as refusal:
        if refusal.answered != 404:
            raise
