"""Starting, following and cancelling runs."""

from collections.abc import Sequence
from functools import partial
from typing import Literal
from urllib.parse import urlencode
from uuid import uuid4

import msgspec
from aiohttp import web

from threadgate_contracts import keys
from threadgate_proxy import canonical
from threadgate_proxy.background import logged
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid, NotFound
from threadgate_proxy.gate.admission import Admission, never_resent, send_run
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import relay, reply_as, send
from threadgate_proxy.gate.guards import checked_run
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.client import NotSent, read

MAX_BATCH = 100


class Cancel(msgspec.Struct):
    status: Literal["pending", "running", "all"] | None = None
    thread_id: str | None = None
    run_ids: list[str] | None = None


async def start(call: Call) -> web.StreamResponse:
    run = await checked_run(call, await call.object())
    may_create = run.get("if_not_exists") == "create"
    return await _start_on(call, call.params["thread_id"], call.path, run, may_create=may_create)


async def start_stateless(call: Call) -> web.StreamResponse:
    run = await checked_run(call, await call.object())
    if run.get("on_completion") == "keep":
        # It is a run on a new thread, and as such it is owned, listed and titled on any Runtime.
        call.params = {"thread_id": (thread_id := str(uuid4()))}
        path = f"/threads/{thread_id}{call.path}"
        return await _start_on(call, thread_id, path, run, may_create=True)
    run["metadata"][keys.TEMPORARY] = True
    with never_resent():
        return await relay(call, await send_run(call, run))


async def start_batch(call: Call) -> web.StreamResponse:
    bodies = await call.body(list[Json])
    if len(bodies) > MAX_BATCH:
        raise Invalid(f"The batch is over the limit of {MAX_BATCH} runs.")
    batch = [await checked_run(call, body) for body in bodies]
    for run in batch:
        if run.get("on_completion") != "keep":
            run["metadata"][keys.TEMPORARY] = True
    with never_resent():
        upstream = await send_run(call, batch)
        content = await read(upstream)
    if upstream.ok and any(run.get("on_completion") == "keep" for run in batch):
        with logged("Listing a batch's threads"):
            started = msgspec.json.decode(content, type=list[runs.Run])
            await call.services.mirror.refresh_many([run.thread_id for run in started])
    return reply_as(call, upstream, content)


async def follow(call: Call) -> web.StreamResponse:
    """Joins a run. Its end may be news to whichever replica is watching it."""
    hold_lists = partial(call.services.turns.hold_lists, call.row.thread_id)
    return await relay(
        call, await send(call), before_end=hold_lists if call.row.lifted_at else None
    )


async def cancel(call: Call) -> web.StreamResponse:
    waits = call.request.query.get("wait", "").lower() in ("1", "true", "yes")
    async with await send(call) as upstream:
        content = await read(upstream)
    if waits and upstream.ok:
        await call.services.turns.hold_lists(call.row.thread_id)
    return reply_as(call, upstream, content)


async def cancel_many(call: Call) -> web.StreamResponse:
    body, services = await call.body(Cancel), call.services
    if body.status and not (body.thread_id or body.run_ids):
        await _cancel_by_status(call, runs.ACTIVE if body.status == "all" else [body.status])
        return call.reply(None, {}, 204)
    if body.status or not body.run_ids or len(body.run_ids) > MAX_BATCH:
        raise Invalid(f"Give either `status`, or `thread_id` with 1 to {MAX_BATCH} `run_ids`.")
    thread_id = canonical.uuid(body.thread_id, "thread_id")
    run_ids = [canonical.uuid(run_id, "run_ids") for run_id in body.run_ids]
    await services.mirror.owned(thread_id, call.user)
    own = [id_ for id_ in run_ids if await runs.has_run(services.runtime, thread_id, id_)]
    if not own:
        raise NotFound("Run")
    return await relay(call, await send(call, {"thread_id": thread_id, "run_ids": own}))


async def _cancel_by_status(call: Call, statuses: Sequence[str]) -> None:
    """The Runtime's own would cancel everyone's."""
    services = call.services
    owner_key = services.settings.owner_key
    query = urlencode({"action": call.request.query.get("action", "interrupt")})
    busy = {"status": "busy", "metadata": {owner_key: call.user}}
    threads = [thread async for page, _ in services.search.walk(busy) for thread in page]
    for thread in threads:
        if (thread.metadata or {}).get(owner_key) == call.user:
            for run in await runs.active_runs(services.runtime, thread.thread_id, statuses):
                await runs.cancel(services.runtime, thread.thread_id, run.run_id, query)


async def _start_on(
    call: Call, thread_id: str, path: str, run: Json, *, may_create: bool
) -> web.StreamResponse:
    admission = await Admission.open(call, thread_id, run, may_create=may_create)
    try:
        with never_resent():
            async with await send_run(call, run, to=path) as upstream:
                run.clear()  # an upload need not stay in memory for as long as the stream lasts
                if upstream.ok:
                    await admission.accept()
                else:
                    await admission.reject()
                ends_with_run = path.endswith(("/stream", "/wait"))
                ended = partial(call.services.turns.ended, admission.turn)
                return await relay(call, upstream, before_end=ended if ends_with_run else None)
    except NotSent:
        await admission.reject()
        raise
    finally:
        admission.close()
