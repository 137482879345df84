"""Thread search, on whatever this Runtime offers.

Unknown search keys are silently ignored and version numbers overlap between Runtimes, so each
answer shows what is supported. Sync's poll thus doubles as the probe, and notices an upgrade.
"""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import msgspec

from threadgate_contracts import keys
from threadgate_proxy.common.logs import log
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.runtime.budget import Kind
from threadgate_proxy.runtime.client import Headers, Runtime
from threadgate_proxy.runtime.outcomes import Declined, OddAnswer, Outcome, may_be_one_threads_fault
from threadgate_proxy.runtime.threads import RuntimeThread

SEARCH_SECONDS = 30
PROBE_SECONDS = 60
# For rows that carry whole conversations.
HEAVY_PAGE = 20
# From one page of a poll to the next.
GROWTH = 6
BARE_FIELDS = ["thread_id", "created_at", "updated_at"]
LISTING_FIELDS = [*BARE_FIELDS, "metadata"]
NO_THREADS = {"metadata": {keys.OWNER: "threadgate-nobody"}, "limit": 1}


class _Wrapped(msgspec.Struct):
    threads: list[RuntimeThread]


@dataclass
class Features:
    """Assumed until an answer shows otherwise. Every Runtime with `select` also takes `ids`."""

    select: bool = True
    extract: bool = True
    # One that refuses `select`, where others ignore it.
    refuses_select: bool = False
    # Its whole rows hold no state, and so are light.
    bare_rows: bool = False


class Search:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.features = Features()
        self._probed_at = time.monotonic()

    @property
    def has_light_rows(self) -> bool:
        return self.features.select or self.features.bare_rows

    @property
    def page_size(self) -> int:
        return MAX_PAGE if self.has_light_rows else HEAVY_PAGE

    async def __call__(self, query: Json, caller: Headers | None = None) -> list[RuntimeThread]:
        """Leaves out the threads that the Runtime cannot send, rather than fail for all."""
        try:
            return await self._ask(query, caller)
        except ApiError as error:
            # What a caller asks by `select` can fail only for that caller.
            if not may_be_one_threads_fault(error) or (caller is not None and self.features.select):
                raise
        await self.check_alive(caller)  # fails if it is no one thread's fault
        return await self._in_halves(query, caller)

    async def _in_halves(self, query: Json, caller: Headers | None) -> list[RuntimeThread]:
        offset, limit = query.get("offset", 0), query["limit"]
        threads: list[RuntimeThread] = []
        for start, count in ((0, limit - limit // 2), (limit - limit // 2, limit // 2)):
            half = {**query, "offset": offset + start, "limit": count}
            try:
                threads += await self._ask(half, caller) if count else []
            except ApiError as error:
                if not may_be_one_threads_fault(error):
                    raise
                await self.check_alive(caller)
                if limit > 1:
                    threads += await self._in_halves(half, caller)
                else:
                    log.warning("The Runtime cannot send one of its threads: see its log.")
        return threads

    async def _ask(self, query: Json, caller: Headers | None = None) -> list[RuntimeThread]:
        if self.features.refuses_select:
            query = {key: value for key, value in query.items() if key != "select"}
        try:
            answer = await self._runtime.call(
                "POST",
                "/threads/search",
                query,
                answer=list[RuntimeThread] | _Wrapped,
                caller=caller,
                seconds=SEARCH_SECONDS,
                kind=_kind_of(query),
            )
        except Declined as error:
            if error.outcome is not Outcome.INVALID or "select" not in query or caller is not None:
                raise
            threads = await self._ask({k: v for k, v in query.items() if k != "select"}, None)
            self.features = replace(self.features, select=False, extract=False, refuses_select=True)
            return threads
        threads = answer.threads if isinstance(answer, _Wrapped) else answer
        if not all(thread.updated_at for thread in threads):
            raise OddAnswer
        if threads:
            self._learn(query, threads[0])
        return threads

    def ask_again_for_select(self) -> None:
        """A refusal costs a request, so only now and then is `select` offered again."""
        self.features.refuses_select = False

    async def look_for_upgrade(self) -> None:
        """For a replica that does not poll, whose reads ask only for what it knows is there."""
        if not self.features.extract and time.monotonic() - self._probed_at > PROBE_SECONDS:
            await self.newest()

    async def check_alive(self, caller: Headers | None = None) -> None:
        """By owner, which has an index: any other search may scan every thread."""
        await self._ask(NO_THREADS, caller)

    async def newest(self) -> RuntimeThread | None:
        return next(iter(await self.latest(1)), None)

    async def latest(self, limit: int, offset: int = 0) -> list[RuntimeThread]:
        """The last to change come first. They also show what the Runtime supports."""
        self._probed_at = time.monotonic()
        # One row only shows whether to read on, so its metadata, which may be large, is left out.
        fields = LISTING_FIELDS if limit > 1 else BARE_FIELDS
        probe = {"select": fields, "extract": {"probe": "metadata.graph_id"}}
        order = {"sort_by": "updated_at", "sort_order": "desc"}
        return await self({**probe, **order, "limit": limit, "offset": offset})

    async def changed_since(
        self, moment: str, page: list[RuntimeThread], limit: int
    ) -> AsyncIterator[list[RuntimeThread]]:
        """In pages that grow, from what `latest(limit)` gave."""
        offset = 0
        while True:
            recent = [thread for thread in page if thread.updated_at >= moment]
            if limit > 1:  # or the next page holds it, with its metadata
                yield recent
            # Whole rows may be left out of a page that is not the last.
            if len(recent) < len(page) or not page or (len(page) < limit and self.features.select):
                return
            end, limit = offset + limit, min(limit * GROWTH, self.page_size)
            # Deletions shift the rows, so pages overlap: while they grow, by all that came before.
            offset = end - limit // GROWTH
            page = await self.latest(limit, offset)

    async def walk(
        self,
        filters: Json | None = None,
        *,
        offset: int = 0,
        after: str = "",
        caller: Headers | None = None,
    ) -> AsyncIterator[tuple[list[RuntimeThread], int]]:
        """Every thread, oldest first, in pages, each with the offset that follows it.

        Deletions shift rows between pages, so pages overlap, and one that does not reach back to
        the last thread seen (created at `after`) is asked for again from further back. Only a
        page with nothing new ends the walk: a short one proves nothing.
        """
        previous: set[str] = set()
        while True:
            limit = self.page_size if offset else min(self.page_size, 100)
            start = max(0, offset - 2)
            order = {"sort_by": "created_at", "sort_order": "asc", "limit": limit, "offset": start}
            page = await self({"select": LISTING_FIELDS, **(filters or {}), **order}, caller)
            if start and (not page or min(thread.created_at for thread in page) > after):
                offset = max(0, start - limit // 2)
                continue
            ids = {thread.thread_id for thread in page}
            fresh = [t for t in page if t.created_at >= after and t.thread_id not in previous]
            if not fresh and (len(page) < limit or ids == previous):
                return
            previous, offset = ids, start + len(page)
            if fresh:
                after = max(thread.created_at for thread in fresh)
                yield fresh, offset

    async def matching(self, ids: Sequence[str], filters: Json, caller: Headers | None) -> set[str]:
        """Those of the threads that the Runtime shows the caller under these filters."""
        found: set[str] = set()
        if ids and not self.features.select:
            async for page, _ in self.walk(filters, caller=caller):
                found.update(thread.thread_id for thread in page)
            return found & set(ids)
        for some in batched(ids, MAX_PAGE):
            query = {**filters, "ids": some, "select": BARE_FIELDS, "limit": len(some)}
            found.update(thread.thread_id for thread in await self(query, caller))
        return found & set(ids)

    def _learn(self, query: Json, thread: RuntimeThread) -> None:
        if "select" in query and "status" not in query["select"]:
            self.features.select = thread.status is None
        if "extract" in query:
            self.features.extract = bool(thread.extracted)
        if thread.status and "status" not in query.get("select", ()):  # a whole row
            was_bare, self.features.bare_rows = self.features.bare_rows, not thread.values
            if was_bare and not self.features.bare_rows:
                self.ask_again_for_select()  # this is no longer the Runtime that refused it


def _kind_of(query: Json) -> Kind:
    return Kind.BY_ID if "ids" in query else Kind.BY_OWNER if "metadata" in query else Kind.SCAN
