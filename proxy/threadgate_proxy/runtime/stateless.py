"""A run of the proxy's own that has no thread, and leaves none."""

import asyncio
import re
from contextlib import suppress

import msgspec

from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Refusal
from threadgate_proxy.runtime.client import NoAnswer, OddAnswer, Refused, Runtime, read

CLEAN_UP_SECONDS = 5
_THREAD = re.compile(r"/threads/[0-9a-f-]{36}")


async def run_stateless(runtime: Runtime, run: Json, seconds: float) -> Json:
    """Waits for the run's output.

    Aegra goes on with a run whose caller has left, and keeps its thread, with the input in it.
    So a wait that is broken off deletes the thread that the answer's headers named.
    """
    headers = {**runtime.own_headers, "Content-Type": "application/json"}
    body = msgspec.json.encode({**run, "on_disconnect": "cancel"})
    unfinished = None
    try:
        async with asyncio.timeout(seconds):
            response = await runtime.send("POST", "/runs/wait", headers, body)
            unfinished = _THREAD.search(response.headers.get("Content-Location", ""))
            content = await read(response)
            unfinished = None
    except TimeoutError:
        raise NoAnswer from None
    finally:
        if unfinished:
            # In one request, which also stops the run: this task may well be cancelled again.
            with suppress(Refusal):
                await runtime.call("DELETE", unfinished[0], answer=None, seconds=CLEAN_UP_SECONDS)
    if response.status >= 300:
        raise Refused(response.status, None)
    try:
        return msgspec.json.decode(content, type=dict)
    except (msgspec.DecodeError, RecursionError):
        raise OddAnswer from None
