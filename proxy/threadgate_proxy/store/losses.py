"""Threads that were deleted or changed hands, on any replica or by a command."""

from collections.abc import Collection

from threadgate_proxy.model import canonical
from threadgate_proxy.store.index import Index

# A change is dated a moment before it is committed.
OVERLAP_SECONDS = 2


class Losses:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._looked_at = canonical.now()

    async def among(self, thread_ids: Collection[str]) -> list[tuple[str, str]]:
        """Since the last look, each with its time."""
        query = (
            "SELECT thread_id, changed_at FROM changes WHERE kind = 'deleted' AND changed_at > $1"
        )
        now, since = canonical.now(), canonical.ago(OVERLAP_SECONDS, self._looked_at)
        records = await self._index.database.fetch(query, since) if thread_ids else []
        self._looked_at = now
        return [(thread_id, moment) for thread_id, moment in records if thread_id in thread_ids]
