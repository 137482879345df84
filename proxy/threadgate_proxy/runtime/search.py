"""Thread search, on whatever this Runtime offers.

Unknown search keys are silently ignored and version numbers overlap between Runtimes, so each
answer shows what is supported. Sync's poll thus doubles as the probe, and notices an upgrade.
"""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from threadgate_proxy import canonical
from threadgate_proxy.canonical import Json
from threadgate_proxy.runtime.client import Headers, OddAnswer, Refused, Runtime

SEARCH_SECONDS = 30
PROBE_SECONDS = 60
MAX_PAGE = 1000
# For rows that carry whole conversations.
HEAVY_PAGE = 20
BARE_FIELDS = ["thread_id", "created_at", "updated_at"]
STAMP_FIELDS = [*BARE_FIELDS, "metadata"]


class Thread(msgspec.Struct):
    """A Runtime's thread object, or a projection of it."""

    thread_id: str
    created_at: str = ""
    updated_at: str = ""
    status: str | None = None
    metadata: Json | None = None
    values: Any = UNSET
    interrupts: Any = None
    config: Any = UNSET
    extracted: Json | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        created_at, updated_at = canonical.time(self.created_at), canonical.time(self.updated_at)
        self.created_at = created_at or updated_at or ""
        self.updated_at = updated_at or self.created_at


class _Wrapped(msgspec.Struct):
    threads: list[Thread]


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
    def page_size(self) -> int:
        return MAX_PAGE if self.features.select or self.features.bare_rows else HEAVY_PAGE

    async def __call__(self, query: Json, caller: Headers | None = None) -> list[Thread]:
        if self.features.refuses_select:
            query = {key: value for key, value in query.items() if key != "select"}
        try:
            answer = await self._runtime.call(
                "POST",
                "/threads/search",
                query,
                answer=list[Thread] | _Wrapped,
                caller=caller,
                seconds=SEARCH_SECONDS,
            )
        except Refused as refusal:
            if refusal.answered != 422 or "select" not in query or caller is not None:
                raise
            threads = await self({key: value for key, value in query.items() if key != "select"})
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

    async def newest(self) -> Thread | None:
        """One row, which also shows what the Runtime supports."""
        self._probed_at = time.monotonic()
        probe = {"select": ["thread_id", "updated_at"], "extract": {"probe": "metadata.graph_id"}}
        threads = await self({**probe, "sort_by": "updated_at", "sort_order": "desc", "limit": 1})
        return threads[0] if threads else None

    async def changed_since(self, moment: str) -> AsyncIterator[list[Thread]]:
        """Pages of stamps, newest first. Pages start small, since most polls find little."""
        offset, limit = 0, 5
        while True:
            order = {"sort_by": "updated_at", "sort_order": "desc"}
            page = await self({"select": STAMP_FIELDS, **order, "limit": limit, "offset": offset})
            recent = [thread for thread in page if thread.updated_at >= moment]
            yield recent
            if len(recent) != limit:
                return
            offset, limit = offset + limit, min(limit * 8, self.page_size)

    async def walk(
        self,
        filters: Json | None = None,
        *,
        offset: int = 0,
        after: str = "",
        caller: Headers | None = None,
    ) -> AsyncIterator[tuple[list[Thread], int]]:
        """Every thread's stamp, oldest first, in pages, each with the offset that follows it.

        Deletions shift rows between pages, so pages overlap, and one that does not reach back to
        the last thread seen (created at `after`) is asked for again from further back. Only a
        page with nothing new ends the walk: a short one proves nothing.
        """
        previous: set[str] = set()
        while True:
            limit = self.page_size if offset else min(self.page_size, 100)
            start = max(0, offset - 2)
            order = {"sort_by": "created_at", "sort_order": "asc", "limit": limit, "offset": start}
            page = await self({"select": STAMP_FIELDS, **(filters or {}), **order}, caller)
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

    def _learn(self, query: Json, thread: Thread) -> None:
        if "select" in query and "status" not in query["select"]:
            self.features.select = thread.status is None
        if "extract" in query:
            self.features.extract = thread.extracted is not UNSET
        if thread.status and "status" not in query.get("select", ()):  # a whole row
            was_bare, self.features.bare_rows = self.features.bare_rows, thread.values is UNSET
            if was_bare and not self.features.bare_rows:
                self.ask_again_for_select()  # this is no longer the Runtime that refused it
