"""Open streams on threads. One whose user no longer owns the thread is cut."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from threadgate_proxy import canonical, metrics
from threadgate_proxy.index import revisions
from threadgate_proxy.index.index import Index

CHECK_SECONDS = 0.25
# A change is dated a moment before it is committed.
OVERLAP_SECONDS = 2


class OpenStreams:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._open: dict[tuple[str, str], set[asyncio.Transport]] = {}
        self._checked_at = canonical.now()

    @contextmanager
    def track(
        self, user: str, thread_id: str, transport: asyncio.Transport | None
    ) -> Iterator[None]:
        transports = self._open.setdefault((user, thread_id), set())
        if transport:
            transports.add(transport)
        metrics.OPEN_STREAMS.inc()
        try:
            yield
        finally:
            metrics.OPEN_STREAMS.dec()
            transports -= {transport}
            if not self._open.get((user, thread_id)):
                self._open.pop((user, thread_id), None)

    async def cut_disowned(self) -> None:
        now = canonical.now()
        if self._open:
            since = canonical.earlier(self._checked_at, OVERLAP_SECONDS)
            for lost in await revisions.lost_since(self._index.database, since):
                for transport in list(self._open.get(lost, ())):
                    transport.abort()
        self._checked_at = now
