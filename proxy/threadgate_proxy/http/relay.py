"""Sending a checked request on, and its answer back: unbuffered, and the same once decoded."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from yarl import URL

from threadgate_proxy.common.large_json import Buffer
from threadgate_proxy.common.pacing import in_steps
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.compression import MIN_BYTES, Compressors, codings_for
from threadgate_proxy.runtime.client import Answer, Runtime
from threadgate_proxy.runtime.outcomes import Outcome
from threadgate_proxy.service.expiry import until_expiry
from threadgate_proxy.service.streams import OpenStreams
from threadgate_proxy.service.sync import Sync

RESPONSE_HEADERS = {
    name.lower(): name
    for name in (
        *("Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Location"),
        *("Content-Type", "Location", "Retry-After", "WWW-Authenticate", "X-Accel-Buffering"),
        *("X-Pagination-Next", "X-Pagination-Total"),
    )
}
QUERY_NAMES = frozenset(
    """
    action before cancel_on_disconnect check_db checkpoint_id checkpoint_ns include key limit
    namespace offset reason recurse refresh_ttl select status stream_mode stream_modes subgraphs
    wait xray
    """.split()  # noqa: SIM905
)
# An answer up to this size goes out in one write with its headers.
SMALL_BYTES = 64 * 1024
SLICE_BYTES = 256 * 1024
_TEXT = ("application/json", "text/event-stream")

Filter = Callable[[AsyncIterator[bytes]], AsyncIterator[bytes]]


@dataclass
class Relay:
    runtime: Runtime
    sync: Sync
    streams: OpenStreams
    compressors: Compressors

    async def forward(self, call: Call, body: Any = None, **options: Any) -> web.StreamResponse:
        return await self.answer(call, await self.send(call, body), **options)

    async def send(self, call: Call, body: Any = None, *, to: str = "") -> Answer:
        return await self.runtime.send(
            call.request.method, to or with_query(call, call.path), body, caller=call.headers
        )

    async def answer(
        self,
        call: Call,
        upstream: Answer,
        *,
        through: Filter | None = None,
        before_end: Callable[[], Awaitable[None]] | None = None,
        outlasts_runs: bool = False,
        as_it_is: bool = False,
    ) -> web.StreamResponse:
        """Leaving early, as when the client hangs up, closes the connection to the Runtime too."""
        async with upstream:
            if upstream.outcome is not Outcome.DONE:
                await self.sync.after_answer(call.params.get("thread_id"), upstream.outcome)
                through, before_end, outlasts_runs = None, None, False
            length, headers = upstream.length, _headers(call, upstream)
            is_text = upstream.content_type in _TEXT and "Content-Encoding" not in headers
            may_shrink = (
                is_text and not as_it_is and (through or length is None or length > MIN_BYTES)
            )
            codings = codings_for(call, is_stream=length is None) if may_shrink else ()
            if length is not None and length <= SMALL_BYTES and not (through or codings):
                content = await upstream.whole()
                if before_end:
                    await before_end()
                return call.reply(bytes(content), headers, upstream.status)
            response = web.StreamResponse(status=upstream.status, headers=headers)
            response.content_length = None if through else length
            chunks = self.until_expiry(call, upstream.chunk) if outlasts_runs else _chunks(upstream)
            with self.streaming(call):
                await self._write(
                    call, response, through(chunks) if through else chunks, codings, length
                )
            if before_end:
                await before_end()
            await response.write_eof()
            return response

    async def reply_with(
        self, call: Call, pieces: Iterable[Buffer] | AsyncIterator[Buffer], length: int
    ) -> web.StreamResponse:
        """JSON of about that length. A failure before the first piece is still a plain error."""

        async def slices() -> AsyncIterator[bytes]:
            gathered = bytearray()
            async for piece in pieces if isinstance(pieces, AsyncIterator) else in_steps(pieces):
                for start in range(0, len(piece), SLICE_BYTES):
                    gathered += memoryview(piece)[start : start + SLICE_BYTES]
                    if len(gathered) >= SLICE_BYTES:
                        yield bytes(gathered)
                        gathered.clear()
            yield bytes(gathered)

        async def again() -> AsyncIterator[bytes]:
            yield first
            async for piece in rest:
                yield piece

        rest, response = slices(), web.StreamResponse(headers={"Content-Type": "application/json"})
        first = await anext(rest)
        length = length if len(first) >= SLICE_BYTES else len(first)
        await self._write(
            call, response, again(), codings_for(call) if length > MIN_BYTES else (), length
        )
        await response.write_eof()
        return response

    async def _write(
        self,
        call: Call,
        response: web.StreamResponse,
        chunks: AsyncIterator[bytes],
        codings: tuple[str, ...],
        length: int | None,
    ) -> None:
        """Each chunk is flushed, and a failure leaves the coding unfinished."""
        with self.compressors.one(call.owner, codings, length) as compress:
            if compress:
                response.content_length = None
                response.headers["Content-Encoding"] = compress.name
                response.headers["Vary"] = "Accept-Encoding, Origin"
            await call.start(response)
            async for chunk in chunks:
                await response.write(await compress(chunk) if compress else chunk)
            if compress:
                await response.write(await compress(b"", is_last=True))

    def until_expiry[T: (str, bytes)](
        self, call: Call, read: Callable[[], Awaitable[T | None]]
    ) -> AsyncIterator[T]:
        return until_expiry(read, call.identity.expires_at, self.runtime, call.thread_id)

    def streaming(self, call: Call) -> AbstractContextManager[None]:
        thread_id = call.params.get("thread_id", "")
        return self.streams.track(thread_id, call.request.transport, call.owner, call.asked_at)


def with_query(call: Call, path: str) -> str:
    if not call.request.rel_url.raw_query_string:
        return path
    query = [(name, v) for name, v in call.request.query.items() if name in QUERY_NAMES]
    return f"{path}?{urlencode(query, errors='replace')}"


def reply_as(call: Call, upstream: Answer, content: bytearray) -> web.Response:
    return call.reply(bytes(content), _headers(call, upstream), upstream.status)


async def _chunks(upstream: Answer) -> AsyncIterator[bytes]:
    while chunk := await upstream.chunk():
        yield chunk


def _headers(call: Call, upstream: Answer) -> dict[str, str]:
    headers = {}
    for given, value in upstream.headers.items():
        if name := RESPONSE_HEADERS.get(given.lower()):
            is_url = name.endswith("Location") and "://" in value
            is_own_address = is_url and URL(value).host == upstream.url.host
            headers[name] = URL(value).raw_path_qs if is_own_address else value
    if upstream.content_type == "text/event-stream":
        headers["X-Accel-Buffering"] = "no"  # which the JavaScript server leaves out
    if "Cache-Control" in headers and "Cache-Control" in call.reply_headers:
        directives = [directive.strip() for directive in headers["Cache-Control"].split(",")]
        kept = [
            d for d in directives if not d.lower().startswith(("public", "private", "s-maxage"))
        ]
        headers["Cache-Control"] = ", ".join(["private", *kept])
    return headers
