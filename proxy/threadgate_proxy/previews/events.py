"""`/previews/events`: the change log as a stream. Nothing is queued for a reader but its place."""

import asyncio
import time

import msgspec
from aiohttp import web

from threadgate_proxy import metrics
from threadgate_proxy.background import wait_for_event
from threadgate_proxy.gate.call import Call
from threadgate_proxy.index import revisions
from threadgate_proxy.index.revisions import Change, Standing
from threadgate_proxy.previews.shapes import MAX_PREVIEWS, EventsQuery

HEARTBEAT_SECONDS = 15
STALL_SECONDS = 30
HEARTBEAT = b": heartbeat\n\n"
HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "private, no-store",
    "X-Accel-Buffering": "no",
}


async def stream(call: Call) -> web.StreamResponse:
    since = call.request.headers.get("Last-Event-ID") or call.query(EventsQuery).since
    standing = await call.services.pages.standing(call.user)
    after = standing.number_of(since) if since else standing.number
    response = web.StreamResponse(headers=HEADERS)
    await call.start(response)
    with metrics.OPEN_STREAMS.track_inprogress():
        # An id with no event: a reader that drops before the first one still resumes from here.
        await _write(response, f"id: {standing.revision(after)}\n: connected\n\n".encode())
        await _follow(call, response, standing.epoch, after)
    return response


async def _follow(call: Call, response: web.StreamResponse, epoch: str, after: int) -> None:
    services, database = call.services, call.services.index.database
    written_at = time.time()
    with services.index.notices.of(call.user) as changed:
        while time.time() < call.identity.expires_at and not services.is_draining:
            changed.clear()
            standing = await revisions.standing(database, call.user)
            if standing is None or standing.epoch != epoch:
                return  # the reader's next try gets 410
            found = await revisions.changes(
                database, call.user, after, standing.number, MAX_PREVIEWS
            )
            if found or time.time() >= written_at + HEARTBEAT_SECONDS:
                await _write(response, b"".join(_event(standing, c) for c in found) or HEARTBEAT)
                written_at = time.time()
            if len(found) == MAX_PREVIEWS:
                after = found[-1].number
                await asyncio.sleep(0)
                continue
            after = standing.number
            wake_at = min(written_at + HEARTBEAT_SECONDS, call.identity.expires_at)
            await wait_for_event(changed, wake_at - time.time())


def _event(standing: Standing, change: Change) -> bytes:
    if change.preview is None:
        kind, data = "deleted", msgspec.json.encode({"thread_id": change.thread_id})
    else:
        kind = "renamed" if change.kind == "renamed" else "updated"
        data = change.preview
    head = f"id: {standing.revision(change.number)}\nevent: conversation_{kind}\ndata: "
    return head.encode() + data + b"\n\n"


async def _write(response: web.StreamResponse, content: bytes) -> None:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(content)
    except TimeoutError:
        raise ConnectionAbortedError("The reader stalled.") from None
