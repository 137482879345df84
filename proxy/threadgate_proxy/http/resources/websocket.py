"""The event protocol over a WebSocket. Each frame from the client is checked like a body."""

import asyncio
import time
from dataclasses import dataclass, field

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, web

from threadgate_proxy.common import large_json
from threadgate_proxy.common.pacing import LIGHT_BYTES, paced
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.json_limits import JsonMeter
from threadgate_proxy.http.resources.protocol import (
    Command,
    ProtocolRoutes,
    error_reply,
    parse_reply,
    read_command,
)
from threadgate_proxy.http.routes import OWNER_OR_FREE, THREAD, route
from threadgate_proxy.model.errors import ApiError, Malformed, Unauthorized
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.service.quotas import Quotas
from threadgate_proxy.service.recording import Turn
from threadgate_proxy.store.followers import Follower

# The Runtime's own server takes no larger frame.
MAX_FRAME_BYTES = 16 * MEGABYTE
# A frame is in memory as bytes, as text, and as bytes again.
FRAME_COPIES = 3


@dataclass
class WebSocketRoutes:
    protocol: ProtocolRoutes
    quotas: Quotas

    @route("GET", THREAD + "/stream/events", OWNER_OR_FREE, "WebSocket")
    async def bridge(self, call: Call) -> web.StreamResponse:
        relay, max_bytes = self.protocol.relay, min(call.body.rules.max_bytes, MAX_FRAME_BYTES)
        client = web.WebSocketResponse(max_msg_size=max_bytes, compress=False)
        is_owned = bool(await self.protocol.access.thread_or_free(call, call.thread_id))
        if not client.can_prepare(call.request):
            raise Malformed("GET on this route must be a WebSocket upgrade.")
        self.quotas.websockets.take(call.owner, 1)
        try:
            async with (
                await relay.runtime.connect(call.path, call.headers) as upstream,
                self.protocol.runs.endings.following(call, call.thread_id) as follower,
            ):
                await call.start(client)
                with relay.streaming(call):
                    await _Bridge(
                        self.protocol, self.quotas, call, client, upstream, follower, is_owned
                    ).run()
        finally:
            self.quotas.websockets.give_back(call.owner, 1)
        return client


@dataclass
class _Bridge:
    protocol: ProtocolRoutes
    quotas: Quotas
    call: Call
    client: web.WebSocketResponse
    upstream: aiohttp.ClientWebSocketResponse
    follower: Follower
    is_owned: bool
    # The run that was sent on and awaits the Runtime's reply, with its command's id.
    unanswered: tuple[int, Turn] | None = None
    answered: asyncio.Event = field(default_factory=asyncio.Event)

    async def run(self) -> None:
        pumps = [asyncio.create_task(self._send_up()), asyncio.create_task(self._send_down())]
        try:
            ended, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
        for pump in ended:
            pump.result()
        code = self.upstream.close_code or WSCloseCode.OK
        if time.time() >= self.call.identity.expires_at:
            code = WSCloseCode.POLICY_VIOLATION
        # "Abnormal" describes a lost connection, and may not be sent.
        await self.client.close(
            code=WSCloseCode.INTERNAL_ERROR if code == WSCloseCode.ABNORMAL_CLOSURE else code
        )

    async def _send_up(self) -> None:
        async for frame in self.client:
            if frame.type is not WSMsgType.TEXT:
                return
            command = None
            try:
                command = await self._parse(frame.data)
                await self._send(command)
            except ApiError as error:
                await self.client.send_json(error_reply(command.id if command else None, error))
            finally:
                self.call.let_go(self.call.held_bytes)

    async def _parse(self, text: str) -> Command:
        self.call.hold(FRAME_COPIES * len(text))
        content, meter = text.encode(), JsonMeter()
        for start in range(0, len(content), 4 * LIGHT_BYTES):
            await paced(len(content), meter.feed, content[start : start + 4 * LIGHT_BYTES])
        return await read_command(self.call, content)

    async def _send(self, command: Command) -> None:
        if time.time() >= self.call.identity.expires_at:
            raise Unauthorized("The token has expired.")
        self.quotas.requests.spend(self.call.owner)
        async with self.protocol.checked(self.call, command) as turn:
            self.unanswered = (command.id, turn) if turn else None
            self.answered.clear()
            await self.upstream.send_frame(b"".join(large_json.pieces(command)), WSMsgType.TEXT)
            if turn:
                await self.answered.wait()

    async def _send_down(self) -> None:
        async for text in self.protocol.relay.until_expiry(self.call, self._receive):
            if self.unanswered or not self.is_owned:
                await self._note(text)
            await self.protocol.note_run_end(self.call, self.follower, text)
            self.quotas.memory.take(self.call.owner, FRAME_COPIES * len(text))
            try:
                await self.client.send_str(text)
            finally:
                self.quotas.memory.give_back(self.call.owner, FRAME_COPIES * len(text))

    async def _receive(self) -> str | None:
        frame = await self.upstream.receive()
        return frame.data if frame.type is WSMsgType.TEXT else None

    async def _note(self, text: str) -> None:
        reply = parse_reply(text)
        if reply.id is None and not self.is_owned:
            await self.protocol.access.thread(self.call, self.call.thread_id)
            # If the id was someone else's meanwhile, this may be a replay of their events.
            await self.protocol.relay.streams.cut_disowned()
            self.is_owned = True
        if self.unanswered and reply.id == self.unanswered[0]:
            await self.protocol.runs.answered(self.unanswered[1], reply.type == "success")
            self.unanswered = None
            self.answered.set()
