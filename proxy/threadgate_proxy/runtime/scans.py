"""Paging through searches that the Runtime cannot narrow to one owner for certain."""

from collections.abc import AsyncIterator

from threadgate_proxy.canonical import Json
from threadgate_proxy.runtime.client import Headers, Runtime

# The most that Aegra's assistant search takes.
PAGE = 100


async def scan(
    runtime: Runtime, target: str, query: Json, caller: Headers | None = None
) -> AsyncIterator[Json]:
    offset = 0
    while True:
        body = {**query, "limit": PAGE, "offset": offset}
        page = await runtime.call("POST", target, body, answer=list[Json], caller=caller)
        for item in page:
            yield item
        if len(page) != PAGE:
            return
        offset += PAGE


async def crons_of(
    runtime: Runtime, owner_key: str, owner: str, query: Json, caller: Headers | None = None
) -> AsyncIterator[Json]:
    """Older versions ignore the metadata filter."""
    narrowed = {**query, "metadata": {**(query.get("metadata") or {}), owner_key: owner}}
    async for cron in scan(runtime, "/runs/crons/search", narrowed, caller):
        if (cron.get("metadata") or {}).get(owner_key) == owner:
            yield cron
