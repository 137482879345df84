"""Reading a request's body, within its limits."""

import asyncio
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from threadgate_proxy.common import large_json
from threadgate_proxy.common.pacing import paced
from threadgate_proxy.http.json_limits import MAX_DEPTH, JsonMeter
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError, Invalid, Malformed, TooLarge
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.runtime.vocabulary import Vocabulary

# How long a client may go silent in the middle of a body.
SILENCE_SECONDS = 60
# Of a body that holds no conversation and no file.
MAX_PLAIN_BYTES = 3 * MEGABYTE
_SPACE = re.compile(rb"[ \t\r\n]*")


class BodyTimeout(ApiError):
    status = 408


class BodyRules(NamedTuple):
    max_bytes: int
    vocabulary: Vocabulary


@dataclass
class Body:
    request: web.BaseRequest
    route_path: str
    rules: BodyRules
    hold: Callable[[int], None]

    async def raw(self, *, is_json: bool = True) -> bytes | bytearray:
        request, limit = self.request, self.rules.max_bytes
        if request.content.is_eof() and request.content.total_bytes <= min(limit, MAX_DEPTH):
            return request.content.read_nowait()  # too short to be over any limit
        self._check_length(request.content_length or 0)
        expects = request.headers.get("Expect", "").lower() == "100-continue"
        if expects and request.version == HttpVersion11 and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        meter, content = JsonMeter(), bytearray()
        while chunk := await self._next_chunk():
            self._check_length(len(content) + len(chunk))
            self.hold(len(chunk))
            content += chunk
            await paced(len(content), meter.feed, chunk if is_json else b"")
        return content

    async def decoded(self, content: bytes | bytearray | None = None) -> Any:
        """The body, or this content, with its large parts left unopened."""
        content = await self.raw() if content is None else content
        space = _SPACE.match(content)
        raw = msgspec.Raw(memoryview(content)[space.end() if space else 0 :] or b"{}")
        try:
            return await large_json.opened(raw, rewrite.LOOKED_INTO, self.hold)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Malformed(f"The body is not valid JSON: {str(error)[:300]}.") from None

    async def object(self, content: bytes | bytearray | None = None) -> Json:
        if not isinstance(body := await self.decoded(content), dict):
            raise Invalid("Bad body: it must be an object.")
        return body

    async def fields(self, names: Collection[str]) -> Json:
        return await self.only(await self.object(), names)

    async def only(self, body: Json, names: Collection[str], as_if_posted_to: str = "") -> Json:
        """Leaves out the other fields, unless they could change the result."""
        dropped = [name for name, value in body.items() if name not in names and value is not None]
        method = "POST" if as_if_posted_to else self.request.method
        await self.rules.vocabulary.check_dropped(
            method, as_if_posted_to or self.route_path, dropped
        )
        return rewrite.only(body, names)

    async def struct[S: msgspec.Struct](self, shape: type[S]) -> S:
        is_ours = shape.__struct_config__.forbid_unknown_fields
        body = await (self.object() if is_ours else self.fields(shape.__struct_fields__))
        return await self.converted(body, shape)

    async def converted[T](self, body: Json, shape: type[T]) -> T:
        pieces = large_json.pieces(body)
        if (size := sum(map(len, pieces))) > MAX_PLAIN_BYTES:
            raise TooLarge(f"This body is over the limit of {MAX_PLAIN_BYTES} bytes.")
        self.hold(size * large_json.SWELLING)
        try:
            return await paced(size, msgspec.json.decode, b"".join(pieces), type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Invalid(f"Bad body: {str(error)[:300]}.") from None

    def _check_length(self, length: int) -> None:
        if length > (limit := self.rules.max_bytes):
            raise TooLarge(
                f"The body is over the limit of {limit} bytes (THREADGATE_MAX_BODY_BYTES)."
            )

    async def _next_chunk(self) -> bytes:
        if self.request.content.at_eof():
            return b""
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                return await self.request.content.readany()
        except TimeoutError:
            raise BodyTimeout("The rest of the body did not arrive.") from None
        except web.RequestPayloadError, HttpProcessingError:
            raise Malformed("The body does not match its encoding.") from None
