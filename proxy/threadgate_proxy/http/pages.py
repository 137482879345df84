"""Encoded pages, cached under their owner's revision, so that nothing is ever invalidated."""

import gzip
import zlib
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import msgspec
from aiohttp import web
from cachetools import LRUCache

from threadgate_proxy.common import metrics
from threadgate_proxy.common.pacing import paced
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.compression import accepted_by
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.model.search import Paged

MIN_COMPRESSED_BYTES = 512
MAX_CACHED_QUERY_BYTES = 2048
MAX_CACHED_PAGE_BYTES = MEGABYTE // 2
ENTRY_OVERHEAD_BYTES = 1024
COMPRESSED_AT_ONCE = 256 * 1024
HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "private, no-cache",
    "Vary": "Accept-Encoding, Authorization, Cookie, Origin, X-Api-Key",
}

# The owner, their revision and view of it, the query, and whether it is compressed.
Key = tuple[str, str, str | bytes, bool]


class Page(NamedTuple):
    body: bytes
    headers: dict[str, str]


class PageCache:
    def __init__(self, megabytes: int) -> None:
        self._pages: LRUCache[Key, Page] = LRUCache(
            megabytes * MEGABYTE, lambda page: len(page.body) + ENTRY_OVERHEAD_BYTES
        )

    def get(self, key: Key) -> Page | None:
        try:
            page = self._pages[key]
        except KeyError:
            metrics.CACHE_MISSES.inc()
            return None
        metrics.CACHE_HITS.inc()
        return page

    def keep(self, key: Key, page: Page) -> None:
        _, _, query, _ = key
        if len(query) <= MAX_CACHED_QUERY_BYTES and len(page.body) <= MAX_CACHED_PAGE_BYTES:
            self._pages[key] = page


def not_modified(call: Call, tag: str) -> web.Response | None:
    if tag.removeprefix("W/") in call.request.headers.get("If-None-Match", ""):
        return call.reply(None, {**HEADERS, "ETag": tag}, 304)
    return None


def key_of(call: Call, version: str, query: str | bytes) -> Key:
    return call.owner, version, query, _takes_gzip(call)


async def encode(call: Call, value: object, headers: dict[str, str], may_gzip: bool = True) -> Page:
    body = msgspec.json.encode(value)
    if len(body) >= MIN_COMPRESSED_BYTES and may_gzip and _takes_gzip(call):
        headers = {**headers, "Content-Encoding": "gzip"}
        body = await paced(len(body), gzip.compress, body, compresslevel=4, mtime=0)
    return Page(body, HEADERS | headers)


async def reply_in_batches(
    call: Call, batches: AsyncIterator[Sequence[object]], headers: dict[str, str]
) -> web.StreamResponse:
    """One list, for a page too large to hold."""

    async def pieces() -> AsyncIterator[bytes]:
        opener = b"["
        async for batch in batches:
            if batch:
                yield opener + msgspec.json.encode(batch)[1:-1]
                opener = b","
        yield b"[]" if opener == b"[" else b"]"

    async def compressed() -> AsyncIterator[bytes]:
        compressor = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS)
        async for piece in pieces():
            for start in range(0, len(piece), COMPRESSED_AT_ONCE):
                part = piece[start : start + COMPRESSED_AT_ONCE]
                yield await paced(len(part), compressor.compress, part)
        yield compressor.flush()

    if _takes_gzip(call):
        return await call.reply_in_pieces(
            compressed(), HEADERS | headers | {"Content-Encoding": "gzip"}
        )
    return await call.reply_in_pieces(pieces(), HEADERS | headers)


def offset_headers(paged: Paged, found: int) -> dict[str, str]:
    """`found` may be one more than the page holds, to show that there is a next one."""
    headers = {"X-Pagination-Total": str(paged.start + found)}
    if found > paged.size:
        headers["X-Pagination-Next"] = str(paged.start + paged.size)
    return headers


def _takes_gzip(call: Call) -> bool:
    return "gzip" in accepted_by(call.request.headers)
