"""Open streams on threads. All are cut when their thread is deleted or changes owner."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from threadgate_proxy import canonical, metrics
from threadgate_proxy.index import revisions
from threadgate_proxy.index.index import Index

CHECK_SECONDS = 0.25
# A change is dated a moment before it is committed.
OVERLAP_SECONDS = 2


class OpenStreams:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._open: dict[str, dict[asyncio.Transport | None, tuple[str, float]]] = {}
        self._checked_at = canonical.now()

    @contextmanager
    def track(
        self, thread_id: str, transport: asyncio.Transport | None, user: str, asked_at: float
    ) -> Iterator[None]:
        self._open.setdefault(thread_id, {})[transport] = user, asked_at
        metrics.OPEN_STREAMS.inc()
        try:
            yield
        finally:
            metrics.OPEN_STREAMS.dec()
            self._open.get(thread_id, {}).pop(transport, None)
            if not self._open.get(thread_id):
                self._open.pop(thread_id, None)

    async def cut_disowned(self) -> None:
        now = canonical.now()
        if self._open:
            since = canonical.earlier(self._checked_at, OVERLAP_SECONDS)
            for thread_id, moment in await revisions.losses_since(self._index.database, since):
                if thread_id in self._open:
                    await self._cut(thread_id, datetime.fromisoformat(moment).timestamp())
        self._checked_at = now

    async def _cut(self, thread_id: str, lost_at: float) -> None:
        """Spares only those that the id's present owner has asked for since."""
        streams = list(self._open[thread_id].items())
        row = await self._index.row(thread_id)
        for transport, (user, asked_at) in streams:
            if transport and (asked_at < lost_at or not row or row.owner != user):
                transport.abort()
