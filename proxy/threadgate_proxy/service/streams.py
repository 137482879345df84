"""Open streams on threads. All are cut when their thread is deleted or changes owner."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from threadgate_proxy.common import metrics
from threadgate_proxy.model import canonical
from threadgate_proxy.model.owner import Owner, is_allowed
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.losses import Losses

CHECK_SECONDS = 0.25


class OpenStreams:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._open: dict[str, dict[asyncio.Transport | None, tuple[Owner, float]]] = {}
        self._losses = Losses(index)

    @contextmanager
    def track(
        self, thread_id: str, transport: asyncio.Transport | None, owner: Owner, asked_at: float
    ) -> Iterator[None]:
        self._open.setdefault(thread_id, {})[transport] = owner, asked_at
        metrics.OPEN_STREAMS.inc()
        try:
            yield
        finally:
            metrics.OPEN_STREAMS.dec()
            self._open.get(thread_id, {}).pop(transport, None)
            if not self._open.get(thread_id):
                self._open.pop(thread_id, None)

    @property
    def thread_ids(self) -> list[str]:
        return list(self._open)

    async def cut_disowned(self) -> None:
        for thread_id, moment in await self._losses.among(self._open):
            await self._cut(thread_id, canonical.to_seconds(moment))

    async def _cut(self, thread_id: str, lost_at: float) -> None:
        """Spares only those that the id's present owner has asked for since."""
        streams = list(self._open.get(thread_id, {}).items())
        thread = await self._index.thread(thread_id)
        for transport, (owner, asked_at) in streams:
            if transport and (
                asked_at < lost_at or not thread or not is_allowed(owner, thread.owner)
            ):
                transport.abort()
