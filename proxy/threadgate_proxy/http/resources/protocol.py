"""The event protocol over HTTP: `…/commands` and `…/stream/events`.

Clients make up a thread id and may subscribe before they start its first run. So a subscription
to a free id is let through, and its events only once the thread turns out to be the caller's.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec
from aiohttp import web

from threadgate_proxy.http.call import Call
from threadgate_proxy.http.relay import Relay, reply_as
from threadgate_proxy.http.routes import OWNER_OR_FREE, THREAD, route
from threadgate_proxy.model import canonical, rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError, Forbidden, Invalid, Malformed
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.recording import Turn
from threadgate_proxy.service.runs import Runs
from threadgate_proxy.store.followers import Follower

RUN_COMMANDS = ("run.start", "input.respond")
FREE_ID_COMMANDS = ("subscription.subscribe", "subscription.unsubscribe")
OWNER_COMMANDS = ("subscription.reconnect", "agent.getTree")
FILTER_KEYS = ("channels", "namespaces", "depth", "since", "subscription_id")
_RUN_END = re.compile(r'"event": ?"(completed|failed|interrupted)"')
_LIFECYCLE = re.compile(r'"method": ?"lifecycle"')
_IN_SUBGRAPH = re.compile(r'"namespace": ?\["')


class Command(msgspec.Struct):
    id: int
    method: str
    params: Json | None = None


class Reply(msgspec.Struct):
    type: str = ""
    id: int | None = None


class UnknownCommand(Forbidden):
    def __init__(self) -> None:
        super().__init__("Unknown protocol command.")


_ERROR_CODES = {
    UnknownCommand: "unknown_command",
    Forbidden: "permission_denied",
    Malformed: "invalid_argument",
    Invalid: "invalid_argument",
}


@dataclass
class ProtocolRoutes:
    access: Access
    checks: BodyChecks
    runs: Runs
    relay: Relay

    @route("POST", THREAD + "/commands", OWNER_OR_FREE, "`run.start` takes a free id")
    async def command(self, call: Call) -> web.StreamResponse:
        command = await read_command(call)
        try:
            async with self.checked(call, command) as turn:
                if turn is None:
                    return await self.relay.forward(call, command)
                upstream = await self.runs.send(call, "POST", call.path, command, turn)
                content = await upstream.whole()
                await self.runs.answered(turn, parse_reply(content).type == "success")
                return reply_as(call, upstream, content)
        except UnknownCommand as error:
            return call.json(error_reply(command.id, error))

    @route(
        "POST",
        THREAD + "/stream/events",
        OWNER_OR_FREE,
        "Ends with the token, after the run under way",
    )
    async def events(self, call: Call) -> web.StreamResponse:
        thread = await self.access.thread_or_free(call, call.thread_id)

        async def watched(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
            nonlocal thread
            async for chunk in chunks:
                # Heartbeats are comment lines.
                if not thread and any(line[:1] not in b":" for line in chunk.splitlines()):
                    thread = await self.access.thread(call, call.thread_id)
                await self.note_run_end(call, follower, chunk.decode("latin-1"))
                yield chunk

        body = await call.body.fields(FILTER_KEYS)
        async with self.runs.endings.following(call, call.thread_id) as follower:
            return await self.relay.forward(call, body, through=watched, outlasts_runs=True)

    @asynccontextmanager
    async def checked(self, call: Call, command: Command) -> AsyncIterator[Turn | None]:
        """Rebuilds the command's `params`. One that starts a run is admitted."""
        params = command.params or {}
        if command.method in RUN_COMMANDS:
            is_start = command.method == "run.start"
            params = await call.body.only(params, rewrite.RUN_KEYS, THREAD + "/runs")
            command.params = await self.checks.run(
                call, params, call.thread_id, needs_assistant=is_start
            )
            async with self.runs.admit(
                call, call.thread_id, command.params, may_create=is_start
            ) as turn:
                yield turn
            return
        command.params = rewrite.only(params, (*FILTER_KEYS, "last_event_id", "subscriptions"))
        if command.method in FREE_ID_COMMANDS and "run_id" not in params:
            await self.access.thread_or_free(call, call.thread_id)
        else:
            thread = await self.access.thread(call, call.thread_id)
            if command.method not in FREE_ID_COMMANDS + OWNER_COMMANDS:
                raise UnknownCommand
            if "run_id" in params:
                command.params["run_id"] = canonical.uuid(params["run_id"], "run_id")
                await self.access.run(thread, command.params["run_id"])
        yield None

    async def note_run_end(self, call: Call, follower: Follower, events: str) -> None:
        """These streams outlast their runs, so only an event shows that a list should wait."""
        if '"lifecycle"' not in events:
            return
        for event in events.split("\n"):
            if _LIFECYCLE.search(event) and not _IN_SUBGRAPH.search(event):
                follower.saw_end = bool(_RUN_END.search(event))
        if _RUN_END.search(events):
            await self.runs.may_have_ended(call.thread_id)


async def read_command(call: Call, content: bytes | None = None) -> Command:
    try:
        return msgspec.convert(await call.body.object(content), Command)
    except msgspec.ValidationError as error:
        raise Invalid(f"Bad body: {str(error)[:300]}.") from None


def parse_reply(content: bytearray | str) -> Reply:
    try:
        return msgspec.json.decode(content, type=Reply)
    except msgspec.DecodeError:
        return Reply()


def error_reply(command_id: int | None, error: ApiError) -> Json:
    code = _ERROR_CODES.get(type(error), "unknown_error")
    return {"type": "error", "id": command_id, "error": code, "message": error.detail}
