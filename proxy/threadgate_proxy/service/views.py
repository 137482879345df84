"""What a Runtime with auth of its own lets each token see, of the threads that its user owns."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple, Protocol

from cachetools import LRUCache

from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.model.owner import Caller, Ownership
from threadgate_proxy.model.revision import Revision, RevisionTooOld
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import Outcome
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.service.facts import DeniedYetThere
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store.revisions import Change

# The Runtime's handlers may look up more than the token, so their word holds only for so long.
TRUSTED_SECONDS = 300
REMEMBERED_VERDICTS = 300_000
VIEW_OVERHEAD = 10


class Versioned(Protocol):
    @property
    def thread_id(self) -> str: ...
    @property
    def updated_at(self) -> str: ...


class _Verdict(NamedTuple):
    # The thread's `updated_at` and the view's period; None if it is to be asked for again.
    about: tuple[str, int] | None
    is_visible: bool
    was_ever_visible: bool


@dataclass
class _View:
    key: bytes
    verdicts: dict[str, _Verdict] = field(default_factory=dict)
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    started_at: float = field(default_factory=time.monotonic)
    first_revision: int | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def period(self) -> int:
        return int((time.monotonic() - self.started_at) / TRUSTED_SECONDS)


class Views:
    """The Runtime is asked once for each token and version of a thread; without auth, never."""

    def __init__(self, runtime: Runtime, search: Search, sync: Sync, ownership: Ownership) -> None:
        self.has_auth = False
        self._runtime = runtime
        self._search = search
        self._sync = sync
        self._ownership = ownership
        self._views: LRUCache[bytes, _View] = LRUCache(
            REMEMBERED_VERDICTS,
            lambda view: min(REMEMBERED_VERDICTS, len(view.verdicts) + VIEW_OVERHEAD),
        )

    def applies_to(self, caller: Caller) -> bool:
        """To the Runtime, a backend is the proxy itself."""
        return self.has_auth and not caller.identity.has_service_key

    def tag(self, caller: Caller, revision: Revision) -> str:
        """Names what the caller sees at this revision. It changes when verdicts go stale."""
        if not self.applies_to(caller):
            return revision.text()
        view = self._view(caller)
        if view.first_revision is None:
            view.first_revision = revision.number
        return f"{revision.text()}-{view.name}-{view.period}"

    async def visible[V: Versioned](self, caller: Caller, threads: Sequence[V]) -> Sequence[V]:
        if not self.applies_to(caller):
            return threads
        view = self._view(caller)
        async with view.turn:
            period, verdicts = view.period, view.verdicts
            if unknown := {
                t.thread_id: t.updated_at
                for t in threads
                if t.thread_id not in verdicts
                or verdicts[t.thread_id].about != (t.updated_at, period)
            }:
                await self._ask(caller, view, unknown, period)
            return [thread for thread in threads if verdicts[thread.thread_id].is_visible]

    async def first[V: Versioned](
        self, caller: Caller, wanted: int, candidates: Callable[[int], Awaitable[list[V]]]
    ) -> Sequence[V]:
        """`candidates` gives the first so many of a list."""
        limit = wanted
        while True:
            threads = await candidates(limit)
            visible = await self.visible(caller, threads)
            if len(visible) >= wanted or len(threads) < limit:
                return visible[:wanted]
            limit *= 8

    async def changes(
        self, caller: Caller, changes: list[Change], after: int, now: int
    ) -> list[Change]:
        """A thread that the token has lost sight of counts as deleted."""
        if not self.applies_to(caller):
            return changes
        view = self._view(caller)
        first_revision = now if view.first_revision is None else view.first_revision
        verdicts = view.verdicts
        visible = {
            c.thread_id for c in await self.visible(caller, [c for c in changes if c.preview])
        }
        for change in changes:
            # Of a thread that is gone, or that an earlier token may have seen, no one can say
            # whether this one may know.
            verdict = verdicts.get(change.thread_id)
            if not verdict or (not verdict.was_ever_visible and after < first_revision):
                raise RevisionTooOld
            if change.preview and not verdict.about:
                raise DeniedYetThere
        view.first_revision = first_revision
        return [
            change if change.thread_id in visible else change._replace(preview=None)
            for change in changes
            if verdicts[change.thread_id].was_ever_visible
        ]

    async def may_read(self, caller: Caller, thread: Versioned) -> bool:
        """Handlers may let a user read what they may not search for."""
        if not self.applies_to(caller):
            return True
        with suppress(ApiError):
            if await self.visible(caller, [thread]):
                return True
        target, absent = f"/threads/{thread.thread_id}", [Outcome.ABSENT]
        return bool(await self._runtime.call("GET", target, caller=caller.headers, unless=absent))

    def _view(self, caller: Caller) -> _View:
        key = blake2b(caller.token.encode(), digest_size=16).digest()
        return self._views.get(key) or self._views.setdefault(key, _View(key))

    async def _ask(self, caller: Caller, view: _View, unknown: dict[str, str], period: int) -> None:
        own = {"metadata": self._ownership.filter(caller.owner)}
        found = await self._search.matching(list(unknown), own, caller.headers)
        denied = [id_ for id_ in unknown if id_ not in found]
        # A gateway may have said no: a denial counts if the proxy sees the thread, and is repeated.
        there = await self._search.matching(denied, own, None)
        found |= await self._search.matching(list(there), own, caller.headers)
        if doubtful := set(denied) - there:
            view.name = secrets.token_hex(6)
            await self._sync.refresh_many(list(doubtful))
        for id_, updated_at in unknown.items():
            was_visible = id_ in view.verdicts and view.verdicts[id_].was_ever_visible
            about = None if id_ in doubtful else (updated_at, period)
            view.verdicts[id_] = _Verdict(about, id_ in found, id_ in found or was_visible)
        self._views[view.key] = view  # at its new size
