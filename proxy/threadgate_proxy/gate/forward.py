"""Sending a checked request on, and its answer back: unbuffered, and byte for byte."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlencode

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from threadgate_proxy.background import logged
from threadgate_proxy.gate.call import Call
from threadgate_proxy.identity.credentials import token_headers
from threadgate_proxy.runtime.client import NoAnswer, read

REQUEST_HEADERS = ("Accept", "Accept-Language", "Last-Event-ID", "Prefer", "User-Agent")
RESPONSE_HEADERS = {
    name.lower(): name
    for name in (
        *("Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Location"),
        *("Content-Type", "Location", "Retry-After", "WWW-Authenticate", "X-Accel-Buffering"),
        *("X-Pagination-Next", "X-Pagination-Total"),
    )
}
QUERY_NAMES = frozenset(
    {
        "action",
        "before",
        "cancel_on_disconnect",
        "check_db",
        "checkpoint_ns",
        "include",
        "limit",
        "offset",
        "recurse",
        "select",
        "status",
        "stream_mode",
        "stream_modes",
        "subgraphs",
        "wait",
        "xray",
    }
)
# An answer up to this size goes out in one write with its headers.
SMALL_BYTES = 64 * 1024

Filter = Callable[[AsyncIterator[bytes]], AsyncIterator[bytes]]


def caller_headers(call: Call) -> dict[str, str]:
    """The only headers of a client's that reach the Runtime."""
    settings, given = call.services.settings, call.request.headers
    headers = {n: given[n] for n in REQUEST_HEADERS if n in given and given[n].isascii()}
    headers |= call.trace
    if not settings.forward_token:
        headers |= call.services.runtime.own_headers
    elif hasattr(call, "token"):
        headers |= token_headers(*call.token, settings)
    return headers


def target(call: Call, path: str | None = None) -> str:
    if not call.request.query_string:
        return path or call.path
    query = [pair for pair in call.request.query.items() if pair[0] in QUERY_NAMES]
    return f"{path or call.path}?{urlencode(query, errors='replace')}"


async def send(
    call: Call, body: Any = None, *, to: str | None = None, headers: dict[str, str] | None = None
) -> aiohttp.ClientResponse:
    headers = {**caller_headers(call), **(headers or {})}
    if body is not None:
        headers["Content-Type"] = "application/json"
        body = await call.paced(msgspec.json.encode, body)
    return await call.services.runtime.send(call.request.method, to or target(call), headers, body)


async def relay(
    call: Call,
    upstream: aiohttp.ClientResponse,
    *,
    through: Filter | None = None,
    before_end: Callable[[], Awaitable[None]] | None = None,
) -> web.StreamResponse:
    """Leaving early, as when the client hangs up, closes the connection to the Runtime too."""
    async with upstream:
        if upstream.status == 404:
            await _check_thread(call)
        if upstream.status != 200:
            through = before_end = None
        length = upstream.content_length
        if length is not None and length <= SMALL_BYTES and not through:
            content = await read(upstream)
            if before_end:
                await before_end()
            return reply_as(call, upstream, content)
        response = web.StreamResponse(status=upstream.status, headers=_headers(upstream))
        response.content_length = None if through else length
        await call.start(response)
        chunks = upstream.content.iter_any()
        with call.streaming():
            try:
                async for chunk in through(chunks) if through else chunks:
                    await response.write(chunk)
            except aiohttp.ClientError:
                raise NoAnswer from None
        if before_end:
            await before_end()
        await response.write_eof()
        return response


def reply_as(call: Call, upstream: aiohttp.ClientResponse, content: bytes) -> web.Response:
    return call.reply(content, _headers(upstream), upstream.status)


async def forward(call: Call) -> web.StreamResponse:
    """For routes that take no body."""
    return await relay(call, await send(call))


async def forward_object(call: Call) -> web.StreamResponse:
    """For routes whose body can name nothing but what the path does."""
    return await relay(call, await send(call, await call.object()))


def _headers(upstream: aiohttp.ClientResponse) -> dict[str, str]:
    headers = {}
    for given, value in upstream.headers.items():
        if name := RESPONSE_HEADERS.get(given.lower()):
            is_url = name.endswith("Location") and "://" in value
            is_own_address = is_url and URL(value).host == upstream.url.host
            headers[name] = URL(value).raw_path_qs if is_own_address else value
    return headers


async def _check_thread(call: Call) -> None:
    """The thread may have been deleted behind our back; if so its row goes at once."""
    if thread_id := call.params.get("thread_id"):
        with logged("Checking a thread"):
            await call.services.mirror.refresh(thread_id)
