"""The event protocol over a WebSocket. Each frame from the client is checked like a body."""

import asyncio
import time

import aiohttp
import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from threadgate_proxy.errors import Refusal
from threadgate_proxy.gate.admission import Admission
from threadgate_proxy.gate.call import Call, decode
from threadgate_proxy.gate.commands import (
    Command,
    check_command,
    error_reply,
    note_run_end,
    owned_or_free,
    parse_reply,
)
from threadgate_proxy.gate.forward import caller_headers
from threadgate_proxy.gate.json_limits import JsonMeter
from threadgate_proxy.identity.tokens import Unauthorized
from threadgate_proxy.settings import MEGABYTE

# The Runtime's own server takes no larger frame.
MAX_FRAME_BYTES = 16 * MEGABYTE


async def bridge(call: Call) -> web.StreamResponse:
    services = call.services
    max_bytes = min(services.settings.max_body_bytes, MAX_FRAME_BYTES)
    client = web.WebSocketResponse(max_msg_size=max_bytes, compress=False)
    is_owned = await owned_or_free(call)
    if not client.can_prepare(call.request):
        raise Refusal(400, "GET on this route must be a WebSocket upgrade.")
    services.quotas.websockets.take(call.user, 1)
    try:
        async with await services.runtime.connect(call.path, caller_headers(call)) as upstream:
            await call.start(client)
            with call.streaming():
                await _Bridge(call, client, upstream, is_owned).run()
    finally:
        services.quotas.websockets.give_back(call.user, 1)
    return client


class _Bridge:
    def __init__(
        self,
        call: Call,
        client: web.WebSocketResponse,
        upstream: aiohttp.ClientWebSocketResponse,
        is_owned: bool,
    ) -> None:
        self._call = call
        self._client = client
        self._upstream = upstream
        self._is_owned = is_owned
        # Runs that were sent on and await the Runtime's reply, by command id.
        self._unanswered: dict[int, Admission] = {}

    async def run(self) -> None:
        pumps = [asyncio.create_task(self._send_up()), asyncio.create_task(self._send_down())]
        try:
            ended, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
            for admission in self._unanswered.values():
                admission.close()
        for pump in ended:
            pump.result()
        code = self._upstream.close_code or WSCloseCode.OK
        # "Abnormal" describes a lost connection, and may not be sent.
        is_broken = code == WSCloseCode.ABNORMAL_CLOSURE
        await self._client.close(code=WSCloseCode.INTERNAL_ERROR if is_broken else code)

    async def _send_up(self) -> None:
        async for frame in self._client:
            if frame.type is not WSMsgType.TEXT:
                return
            command = None
            try:
                command = await _parse(frame.data)
                await self._check(command)
            except Refusal as refusal:
                await self._client.send_json(error_reply(command.id if command else None, refusal))
            else:
                await self._upstream.send_frame(msgspec.json.encode(command), WSMsgType.TEXT)

    async def _check(self, command: Command) -> None:
        call = self._call
        if time.time() >= call.identity.expires_at:
            raise Unauthorized("The token has expired.")
        call.services.quotas.requests.spend(call.user)
        if command.id in self._unanswered:
            raise Refusal(400, "A command with this id awaits its reply.")
        if admission := await check_command(call, command):
            self._unanswered[command.id] = admission

    async def _send_down(self) -> None:
        async for frame in self._upstream:
            if frame.type is not WSMsgType.TEXT:
                return
            if self._unanswered or not self._is_owned:
                await self._note(frame.data)
            await note_run_end(self._call, frame.data)
            await self._client.send_str(frame.data)

    async def _note(self, text: str) -> None:
        reply = parse_reply(text)
        if reply.id is None and not self._is_owned:
            await self._call.services.mirror.owned(self._call.params["thread_id"], self._call.user)
            # If the id was someone else's meanwhile, this may be a replay of their events.
            await self._call.services.streams.cut_disowned()
            self._is_owned = True
        if reply.id is not None and (admission := self._unanswered.get(reply.id)):
            await (admission.accept() if reply.type == "success" else admission.reject())
            self._unanswered.pop(reply.id).close()


async def _parse(text: str) -> Command:
    content, meter = text.encode(), JsonMeter()
    for start in range(0, len(content), MEGABYTE):
        meter.feed(content[start : start + MEGABYTE])
        await asyncio.sleep(0)
    return decode(content, Command)
