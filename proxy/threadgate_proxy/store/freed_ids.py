"""Ids that the proxy has deleted, whose checkpoints the Runtime may keep for a while."""

from hashlib import blake2b

from threadgate_proxy.model import canonical
from threadgate_proxy.store.index import Index


async def add(index: Index, thread_id: str, graph_id: str) -> None:
    query = """
        INSERT INTO freed_ids VALUES ($1, $2, $3)
        ON CONFLICT (thread_id) DO UPDATE SET graph_id = $2, freed_at = $3
    """
    await index.write(query, _digest(thread_id), graph_id, canonical.now())


async def graph_of(index: Index, thread_id: str) -> str | None:
    query = "SELECT graph_id FROM freed_ids WHERE thread_id = $1"
    return next(
        (graph_id for (graph_id,) in await index.database.fetch(query, _digest(thread_id))), None
    )


def _digest(thread_id: str) -> str:
    """So that `erase` leaves not even an id."""
    return blake2b(thread_id.encode(), digest_size=16).hexdigest()
