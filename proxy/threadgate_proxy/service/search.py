"""Thread search as the Runtime defines it, for the caller's threads and with no conversations."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import msgspec
from msgspec import Raw

from threadgate_proxy.common import large_json
from threadgate_proxy.common.pacing import give_way, in_steps
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.model.matching import has_only_facets
from threadgate_proxy.model.owner import Caller, Ownership
from threadgate_proxy.model.search import ThreadSearch
from threadgate_proxy.runtime.outcomes import Declined, Outcome
from threadgate_proxy.runtime.search import BARE_FIELDS, Search
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.store import lists
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.lists import PAGE_BYTES, Entry

RUNTIME_BATCH = 100


class Query(NamedTuple):
    wanted: ThreadSearch
    # If there are any, the Runtime says which threads match, and the index in what order.
    runtime_filters: Json

    def is_light(self, entries: Sequence[Entry]) -> bool:
        return not self.wanted.has_runtime_fields and sum(e.size for e in entries) <= PAGE_BYTES


@dataclass
class Searches:
    index: Index
    search: Search
    lists: Lists
    ownership: Ownership
    has_stand_in: bool

    def query(self, caller: Caller, wanted: ThreadSearch, others: Json) -> Query:
        """`others` are filters that the proxy does not know."""
        own = self.ownership.metadata_for(caller.owner)
        given = {k: v for k, v in (wanted.metadata or {}).items() if k not in own or own[k] != v}
        # The index holds no words for our own keys.
        wanted.metadata = rewrite.without_our_keys(given, "metadata", self.ownership)
        if wanted.values:
            others = {**others, "values": wanted.values}
        if others or given != wanted.metadata or not has_only_facets(given):
            return Query(
                wanted, {**others, "metadata": self.ownership.filter(caller.owner) | given}
            )
        return Query(wanted, {})

    async def entries(
        self, caller: Caller, query: Query, offset: int, limit: int
    ) -> Sequence[Entry]:
        async def first(count: int) -> list[Entry]:
            return await lists.search(self.index, caller.owner, query.wanted, min(count, lists.ALL))

        async with self.lists.locks.of(caller.owner):
            if query.runtime_filters:
                entries = await first(lists.ALL)
                matching = await self._matching(caller, query, [e.thread_id for e in entries])
                return [entry for entry in entries if entry.thread_id in matching][offset:][:limit]
            if self.lists.views.applies_to(caller):
                return (await self.lists.views.first(caller, offset + limit, first))[offset:]
            return await lists.search(self.index, caller.owner, query.wanted, limit, offset)

    async def count(self, caller: Caller, query: Query) -> int:
        await self.lists.revision(caller.owner)
        if query.runtime_filters or self.lists.views.applies_to(caller):
            return len(await self.entries(caller, query, 0, lists.ALL))
        async with self.lists.locks.of(caller.owner):
            return await lists.count(self.index, caller.owner, query.wanted)

    async def in_batches(
        self, caller: Caller, wanted: ThreadSearch, entries: Sequence[Entry]
    ) -> AsyncIterator[Sequence[object]]:
        batch, size, most = [], 0, RUNTIME_BATCH if wanted.has_runtime_fields else MAX_PAGE
        for entry in entries:
            batch.append(entry)
            size += entry.size
            if size > PAGE_BYTES // 2 or len(batch) == most or entry is entries[-1]:
                yield await self.threads(caller, wanted, batch)
                batch, size = [], 0

    async def threads(
        self, caller: Caller, wanted: ThreadSearch, entries: Sequence[Entry]
    ) -> Sequence[object]:
        loaded = {}
        if large := [entry.thread_id for entry in entries if not entry.encoded]:
            await give_way()
            loaded = await lists.search_rows(self.index, caller.owner, large)
        rows = [Raw(row) for e in entries if (row := e.encoded or loaded.get(e.thread_id))]
        has_stand_in = self.has_stand_in and not wanted.select
        if has_stand_in and not wanted.has_runtime_fields:
            return rows
        threads: dict[str, Json] = {}
        async for row in in_steps(rows):
            thread: Json = msgspec.json.decode(row, type=dict[str, Raw])
            thread["values"] = msgspec.json.decode(thread["values"])
            if thread["values"] and not has_stand_in:
                thread["values"].pop("messages", None)
            threads[msgspec.json.decode(thread["thread_id"])] = thread
        # With no `select` there is no `extract` either, nor a way to ask for just these threads.
        if threads and wanted.has_runtime_fields and self.search.features.select:
            await self._add_runtime_fields(caller, wanted, threads)
        shown = {*wanted.select, "extracted"} if wanted.select else None
        return [rewrite.only(thread, shown or thread) for thread in threads.values()]

    async def _matching(self, caller: Caller, query: Query, ids: list[str]) -> set[str]:
        try:
            return await self.search.matching(ids, query.runtime_filters, caller.headers)
        except Declined as declined:
            if declined.outcome is not Outcome.CRASHED or not query.wanted.values:
                raise
        # The Runtime fails on a `values` filter if any candidate has no state.
        with_state = []
        async for some in in_steps(batched(ids, RUNTIME_BATCH)):
            threads = await self.index.threads(some)
            with_state += [id_ for id_, thread in threads.items() if thread.values is not None]
        return await self.search.matching(with_state, query.runtime_filters, caller.headers)

    async def _add_runtime_fields(
        self, caller: Caller, wanted: ThreadSearch, threads: dict[str, Json]
    ) -> None:
        query: Json = {
            "ids": list(threads),
            "metadata": self.ownership.filter(caller.owner),
            "select": [*BARE_FIELDS, *{"config"} & set(wanted.select or ())],
            "limit": len(threads),
        }
        if wanted.extract:
            query["extract"] = wanted.extract
        for found in await self.search(query, caller.headers):
            caller.hold(3 * (len(found.config) + len(found.extracted)))
            thread = threads.get(found.thread_id, {})
            if found.config:
                thread["config"] = found.config
            if wanted.extract and found.extracted:
                extracted = await large_json.members(found.extracted)
                shown = {f"values.{k}": value for k, value in (thread.get("values") or {}).items()}
                shown.pop("values.messages", None)
                thread["extracted"] = {
                    name: shown.get(path, extracted.get(name))
                    for name, path in wanted.extract.items()
                }
