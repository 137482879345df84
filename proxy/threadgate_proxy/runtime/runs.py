"""Finding, awaiting and stopping runs, and making one of the proxy's own."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from threadgate_proxy.common.pacing import give_way, paced
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.runtime.client import Answer, Headers, Runtime
from threadgate_proxy.runtime.outcomes import Declined, NoAnswer, Outcome

ACTIVE = ("pending", "running")
PAGE = 100
FEW = 3
PAUSE_SECONDS = 0.02
REJOIN_SECONDS = 60
CLEAN_UP_SECONDS = 5
_THREAD_IN_URL = re.compile(r"/threads/([0-9a-f-]{36})")
_RUN_IN_URL = re.compile(r"/runs/([0-9a-f-]{36})")
_SELECT = "select=run_id&select=status&select=created_at&select=updated_at"


class Run(msgspec.Struct):
    run_id: str
    thread_id: str = ""
    status: str = ""
    created_at: str = ""
    updated_at: str = ""

    def __post_init__(self) -> None:
        self.created_at = canonical.time(self.created_at) or ""
        self.updated_at = canonical.time(self.updated_at) or self.created_at


def thread_named_by(answer: Answer) -> str | None:
    found = _THREAD_IN_URL.search(answer.headers.get("Content-Location", ""))
    return found[1] if found else None


def run_named_by(answer: Answer) -> str:
    found = _RUN_IN_URL.search(answer.headers.get("Content-Location", ""))
    return found[1] if found else ""


async def stateless_threads(answer: Answer, path: str) -> tuple[bytearray | None, list[str]]:
    """The threads that stateless runs were given, and the answer's content if it named them."""
    if answer.outcome is not Outcome.DONE or path.startswith(("/runs/stream", "/runs/wait")):
        return None, list(filter(None, [thread_named_by(answer)]))
    content = await answer.whole()
    with suppress(msgspec.DecodeError):
        made = await paced(len(content), msgspec.json.decode, content, type=list[Run] | Run)
        return content, [run.thread_id for run in (made if isinstance(made, list) else [made])]
    return content, []


async def active(
    runtime: Runtime,
    thread_id: str,
    statuses: Sequence[str] = ACTIVE,
    caller: Headers | None = None,
) -> list[Run]:
    """Asked for in the order that a run passes through, so that none slips between."""
    runs: list[Run] = []
    for status in statuses:
        target = f"/threads/{thread_id}/runs?status={status}&limit={PAGE}&{_SELECT}"
        found = await runtime.call(
            "GET", target, answer=list[Run], caller=caller, unless=[Outcome.ABSENT], surely=True
        )
        if found is None:
            break
        runs += found
    return runs


async def latest(
    runtime: Runtime, thread_id: str, limit: int = PAGE, *, surely: bool = False
) -> list[Run]:
    """Newest first. Ask for few: on some Runtimes a run is as large as its thread's state."""

    async def page(size: int, offset: int) -> list[Run]:
        target = f"/threads/{thread_id}/runs?limit={size}&offset={offset}&{_SELECT}"
        absent = [] if surely else [Outcome.ABSENT]
        return await runtime.call("GET", target, answer=list[Run], unless=absent) or []

    runs = await page(limit, 0)
    # The JavaScript server lists the oldest first.
    has_newer = len(runs) == limit and runs[0].created_at < runs[-1].created_at
    while has_newer:
        more = await page(PAGE, len(runs))
        has_newer = len(more) == PAGE and more[0].created_at > runs[-1].created_at
        runs += more
    return sorted(runs, key=lambda run: run.created_at, reverse=True)[:limit]


async def find(runtime: Runtime, thread_id: str, run_id: str) -> Run | None:
    """Old versions give a run under any thread's URL."""
    run = await runtime.find(f"/threads/{thread_id}/runs/{run_id}", Run)
    return run if run and run.thread_id == thread_id else None


async def wait_until_still(runtime: Runtime, thread_id: str) -> Run | None:
    """Returns the last run that it waited for, as that ended."""
    await give_way()  # a batch has a hundred watchers
    last = None
    while runs := await active(runtime, thread_id):
        await give_way()
        last = await wait_for(runtime, thread_id, runs[-1].run_id)
    return last


async def wait_for(runtime: Runtime, thread_id: str, run_id: str) -> Run | None:
    while True:
        with suppress(NoAnswer, TimeoutError):
            async with (
                asyncio.timeout(REJOIN_SECONDS),
                await runtime.send("GET", f"/threads/{thread_id}/runs/{run_id}/join") as answer,
            ):
                # After its heartbeats comes the thread's whole state, which is not needed.
                while (await answer.chunk()).isspace():
                    pass
        run = await find(runtime, thread_id, run_id)
        if run is None or run.status not in ACTIVE:
            return run
        await asyncio.sleep(PAUSE_SECONDS * 10)  # the join came back early


async def cancel(
    runtime: Runtime, thread_id: str, run_id: str, caller: Headers | None, query: str = "wait=1"
) -> None:
    target = f"/threads/{thread_id}/runs/{run_id}/cancel?{query}"
    has_ended = [Outcome.ABSENT, Outcome.TAKEN]
    await runtime.call("POST", target, caller=caller, unless=has_ended, surely=True)


async def stop_all(runtime: Runtime, thread_id: str, caller: Headers | None) -> bool:
    """Returns whether there were any."""
    had_any = False
    while runs := await active(runtime, thread_id, caller=caller):
        had_any = True
        for run in runs:
            await cancel(runtime, thread_id, run.run_id, caller)
        await asyncio.sleep(PAUSE_SECONDS)
    return had_any


async def run_stateless(runtime: Runtime, run: Json, seconds: float) -> Json:
    """Waits for the run's output.

    Aegra goes on with a run whose caller has left, and keeps its thread, with the input in it.
    So a wait that is broken off deletes the thread that the answer's headers named.
    """
    unfinished, body = None, {**run, "on_disconnect": "cancel"}
    try:
        async with (
            asyncio.timeout(seconds),
            await runtime.send("POST", "/runs/wait", body) as answer,
        ):
            if answer.outcome is not Outcome.DONE:
                raise Declined(answer.status)
            unfinished = thread_named_by(answer)
            content = await answer.whole()
            unfinished = None
        return msgspec.json.decode(content, type=dict)
    except TimeoutError, msgspec.DecodeError:
        raise NoAnswer from None
    finally:
        if unfinished:
            # In one request, which also stops the run: this task may well be cancelled again.
            with suppress(ApiError):
                await runtime.call("DELETE", f"/threads/{unfinished}", seconds=CLEAN_UP_SECONDS)
