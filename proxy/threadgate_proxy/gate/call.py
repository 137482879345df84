"""One request, as a handler sees it: checked so far, and with the means to read and answer it."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import msgspec
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid, Refusal
from threadgate_proxy.gate.json_limits import MAX_DEPTH, JsonMeter
from threadgate_proxy.identity.tokens import Identity
from threadgate_proxy.index.row import Row
from threadgate_proxy.services import Services
from threadgate_proxy.settings import MEGABYTE, PREFIX

T = TypeVar("T")

# How long a client may go silent in the middle of a body.
BODY_SILENCE_SECONDS = 60
BREATH_SECONDS = 0.005


class Call:
    # The gateway sets these as far as the route's access rule goes.
    path: str  # rebuilt from checked parts
    params: dict[str, str]
    identity: Identity
    user: str
    token: tuple[str, str]  # and the header it came in
    row: Row

    def __init__(self, request: web.BaseRequest, services: Services, trace: dict[str, str]) -> None:
        self.request = request
        self.services = services
        self.trace = trace
        self.reply_headers = {"X-Request-Id": trace["x-request-id"]}
        self.asked_at = time.time()
        self.held_bytes = 0
        self.started: web.StreamResponse | None = None

    async def raw_body(self, *, is_json: bool = True) -> bytes | bytearray:
        request, limit = self.request, self.services.settings.max_body_bytes
        if request.content.is_eof() and request.content.total_bytes <= min(limit, MAX_DEPTH):
            return request.content.read_nowait()  # too short to be over any limit
        if (request.content_length or 0) > limit:
            raise _too_large(limit)
        expects = request.headers.get("Expect", "").lower() == "100-continue"
        if expects and request.version == HttpVersion11 and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        meter, content = JsonMeter(), bytearray()
        while chunk := await self._next_chunk():
            if len(content) + len(chunk) > limit:
                raise _too_large(limit)
            self.services.quotas.body_bytes.take(self.user, len(chunk))
            self.held_bytes += len(chunk)
            if is_json:
                meter.feed(chunk)
            content += chunk
            if len(content) > MEGABYTE:
                await asyncio.sleep(0)  # an inflated body is always ready, and would hog the loop
        return content

    async def body(self, shape: type[T]) -> T:
        return await self.paced(decode, await self.raw_body(), shape)

    async def paced(self, work: Callable[..., T], *arguments: Any) -> T:
        """Decoding or encoding an upload holds up the loop, so uploads take turns, with pauses."""
        if self.held_bytes <= MEGABYTE:
            return work(*arguments)
        async with self.services.quotas.upload_turn:
            await asyncio.sleep(BREATH_SECONDS)
            return work(*arguments)

    async def object(self) -> Json:
        return await self.body(dict)

    def query(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(dict(self.request.query), shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Invalid(f"Bad query: {error}.") from None

    def json(self, value: Any, status: int = 200) -> web.Response:
        return self.reply(msgspec.json.encode(value), {"Content-Type": "application/json"}, status)

    def reply(
        self, body: bytes | None, headers: Mapping[str, str], status: int = 200
    ) -> web.Response:
        return web.Response(body=body, status=status, headers={**self.reply_headers, **headers})

    async def start(self, response: web.StreamResponse) -> None:
        """Sends the headers. A failure from here on can only break the connection."""
        response.headers.update(self.reply_headers)
        await response.prepare(self.request)
        self.started = response

    def streaming(self) -> AbstractContextManager[None]:
        thread_id, user = self.params.get("thread_id", ""), getattr(self, "user", "")
        return self.services.streams.track(thread_id, self.request.transport, user, self.asked_at)

    async def _next_chunk(self) -> bytes:
        content = self.request.content
        if content.at_eof():
            return b""
        try:
            async with asyncio.timeout(BODY_SILENCE_SECONDS):
                return await content.readany()
        except TimeoutError:
            raise Refusal(408, "The rest of the body did not arrive.") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise Refusal(400, "The body does not match its encoding.") from None


def decode(content: bytes | bytearray, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(content or b"{}", type=shape)
    except msgspec.ValidationError as error:
        raise Invalid(f"Bad body: {str(error)[:300]}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refusal(400, f"The body is not valid JSON: {str(error)[:300]}.") from None


def _too_large(limit: int) -> Refusal:
    return Refusal(413, f"The body is over the limit of {limit} bytes ({PREFIX}MAX_BODY_BYTES).")
