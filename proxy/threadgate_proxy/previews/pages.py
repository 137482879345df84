"""Encoded pages, cached under their owner's revision, so that nothing is ever invalidated."""

import gzip
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec
from cachetools import LRUCache

from threadgate_proxy import metrics
from threadgate_proxy.background import wait_for_event
from threadgate_proxy.index import revisions
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.marks import SETTLE_SECONDS
from threadgate_proxy.index.revisions import Standing
from threadgate_proxy.settings import MEGABYTE, Settings
from threadgate_proxy.sync.sweep import Sweeper

SETTLE_POLL_SECONDS = 0.02
MIN_COMPRESSED_BYTES = 512
MAX_CACHED_QUERY_BYTES = 2048
MAX_CACHED_PAGE_BYTES = MEGABYTE // 2
ENTRY_OVERHEAD_BYTES = 1024
HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "private, no-cache",
    "Vary": "Accept-Encoding, Authorization, Cookie, Origin, X-Api-Key",
}


class Encoded(NamedTuple):
    body: bytes
    headers: dict[str, str]


def encode(value: object, headers: dict[str, str], *, compress: bool) -> Encoded:
    body = msgspec.json.encode(value)
    if compress and len(body) >= MIN_COMPRESSED_BYTES:
        headers = {**headers, "Content-Encoding": "gzip"}
        body = gzip.compress(body, compresslevel=6, mtime=0)
    return Encoded(body, {**HEADERS, **headers})


class Pages:
    def __init__(self, index: Index, sweeper: Sweeper, settings: Settings) -> None:
        self._index = index
        self._sweeper = sweeper
        self._cache: LRUCache[tuple[object, ...], Encoded] = LRUCache(
            settings.cache_megabytes * MEGABYTE, lambda page: len(page.body) + ENTRY_OVERHEAD_BYTES
        )

    async def standing(self, owner: str) -> Standing:
        """The owner's revision, once the index has all their threads and every finished turn."""
        standing = await self._complete_standing(owner)
        deadline = time.time() + SETTLE_SECONDS
        while standing.settle_by and time.time() < min(deadline, standing.settle_by):
            with self._index.notices.of(owner) as changed:
                await wait_for_event(changed, SETTLE_POLL_SECONDS)
            standing = await self._complete_standing(owner)
        return standing

    async def cached(
        self,
        owner: str,
        standing: Standing,
        query: str | bytes,
        compress: bool,
        make: Callable[[], Awaitable[tuple[object, dict[str, str]]]],
    ) -> Encoded:
        """`make` gives the page's value and headers."""
        key = (owner, standing.epoch, standing.number, query, compress)
        try:
            page = self._cache[key]
        except KeyError:
            metrics.CACHE_MISSES.inc()
        else:
            metrics.CACHE_HITS.inc()
            return page
        page = encode(*await make(), compress=compress)
        if len(query) <= MAX_CACHED_QUERY_BYTES and len(page.body) <= MAX_CACHED_PAGE_BYTES:
            self._cache[key] = page
        return page

    async def _complete_standing(self, owner: str) -> Standing:
        while (standing := await revisions.standing(self._index.database, owner)) is None:
            await self._sweeper.complete_owner(owner)
        return standing
