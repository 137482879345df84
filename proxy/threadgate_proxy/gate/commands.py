"""The event protocol over HTTP: `…/commands` and `…/stream/events`.

Clients make up a thread id and may subscribe before they start its first run. So a subscription
to a free id is let through, and its events only once the thread turns out to be the caller's.
"""

import re
from collections.abc import AsyncIterator
from functools import partial

import msgspec
from aiohttp import web

from threadgate_proxy import canonical
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import NotFound, Refusal
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.admission import Admission, never_resent, send_run
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import relay, reply_as, send
from threadgate_proxy.gate.guards import checked_run
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.client import NotSent, read

RUN_COMMANDS = ("run.start", "input.respond")
FREE_ID_COMMANDS = ("subscription.subscribe", "subscription.unsubscribe")
OWNER_COMMANDS = ("subscription.reconnect", "agent.getTree")
FILTER_KEYS = ("channels", "namespaces", "depth", "since", "subscription_id")
_RUN_END = re.compile(r'"event": ?"(completed|failed|interrupted)"')


class Command(msgspec.Struct):
    id: int
    method: str
    params: Json | None = None


class Reply(msgspec.Struct):
    type: str = ""
    id: int | None = None


class UnknownCommand(Refusal):
    def __init__(self) -> None:
        super().__init__(403, "Unknown protocol command.")


async def command(call: Call) -> web.StreamResponse:
    given = await call.body(Command)
    try:
        admission = await check_command(call, given)
    except UnknownCommand as refusal:
        return call.json(error_reply(given.id, refusal))
    if admission is None:
        return await relay(call, await send(call, given))
    try:
        with never_resent():
            upstream = await send_run(call, given)
            content = await read(upstream)
        if upstream.ok and parse_reply(content).type == "success":
            await admission.accept()
        else:
            await admission.reject()
        return reply_as(call, upstream, content)
    except NotSent:
        await admission.reject()
        raise
    finally:
        admission.close()


async def events(call: Call) -> web.StreamResponse:
    is_owned = await owned_or_free(call)
    upstream = await send(call, rewrite.only(await call.object(), FILTER_KEYS))
    return await relay(call, upstream, through=partial(_watched, call, is_owned))


async def check_command(call: Call, given: Command) -> Admission | None:
    """Rebuilds the command's `params`. One that starts a run is admitted."""
    thread_id, params = call.params["thread_id"], given.params or {}
    if given.method in RUN_COMMANDS:
        is_start = given.method == "run.start"
        given.params = await checked_run(call, params, needs_assistant=is_start)
        return await Admission.open(call, thread_id, given.params, may_create=is_start)
    if given.method in FREE_ID_COMMANDS:
        await owned_or_free(call)
    else:
        await call.services.mirror.owned(thread_id, call.user)
    if given.method not in FREE_ID_COMMANDS + OWNER_COMMANDS:
        raise UnknownCommand
    given.params = rewrite.only(params, (*FILTER_KEYS, "last_event_id", "subscriptions", "run_id"))
    if "run_id" in given.params:
        await _check_run(call, given.params)
    return None


async def owned_or_free(call: Call) -> bool:
    """True if the thread is the caller's, False if there is none."""
    row = await call.services.mirror.look_up(call.params["thread_id"])
    if row.stamp and row.owner != call.user:
        raise NotFound
    return bool(row.stamp)


def parse_reply(content: bytes | str) -> Reply:
    try:
        return msgspec.json.decode(content, type=Reply)
    except msgspec.DecodeError:
        return Reply()


def error_reply(command_id: int | None, refusal: Refusal) -> Json:
    codes = {400: "invalid_argument", 422: "invalid_argument", 403: "permission_denied"}
    code = codes.get(refusal.status, "unknown_error")
    if isinstance(refusal, UnknownCommand):
        code = "unknown_command"
    return {"type": "error", "id": command_id, "error": code, "message": refusal.detail}


async def _check_run(call: Call, params: Json) -> None:
    params["run_id"] = canonical.uuid(params["run_id"], "run_id")
    if not await runs.has_run(call.services.runtime, call.params["thread_id"], params["run_id"]):
        raise NotFound("Run")


async def note_run_end(call: Call, events: str) -> None:
    """These streams outlast their runs, so only an event shows that a list should wait."""
    if '"lifecycle"' in events and _RUN_END.search(events):
        await call.services.turns.hold_lists(call.params["thread_id"])


async def _watched(
    call: Call, is_owned: bool, chunks: AsyncIterator[bytes]
) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        # Heartbeats are comment lines.
        if not is_owned and any(line[:1] not in b":" for line in chunk.splitlines()):
            await call.services.mirror.owned(call.params["thread_id"], call.user)
            is_owned = True
        await note_run_end(call, chunk.decode("latin-1"))
        yield chunk
