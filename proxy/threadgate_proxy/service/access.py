"""What a caller may reach. Everything else does not exist for them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cachetools import TTLCache

from threadgate_contracts import keys
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError, Forbidden, Invalid, NotFound
from threadgate_proxy.model.owner import Caller, Ownership, is_allowed
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import catalog, runs
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.service.activity import Activity
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.views import Views

MAX_ASSISTANT_ID_LENGTH = 255


@dataclass
class Access:
    runtime: Runtime
    assistants: Assistants
    sync: Sync
    views: Views
    activity: Activity
    ownership: Ownership

    def __post_init__(self) -> None:
        self._confirmed: TTLCache[str, None] = TTLCache(100_000, self.activity.poll_seconds)

    async def authorize(self, caller: Caller, thread: Thread) -> Thread:
        """The one decision: the caller owns it, and the Runtime's own auth agrees."""
        if is_allowed(caller.owner, thread.owner) and await self.views.may_read(caller, thread):
            return thread
        raise NotFound

    async def confirm_owners(self, thread_ids: Sequence[str]) -> None:
        """While the poll is late, it would not show a new owner in time."""
        if not self.activity.is_poll_late:
            return
        due = [id_ for id_ in thread_ids if id_ and id_ not in self._confirmed]
        with suppress(ApiError):  # with the Runtime down, nothing changes hands
            await self.sync.refresh_many(due)
        self._confirmed.update(dict.fromkeys(due))

    async def thread(self, caller: Caller, thread_id: str) -> Thread:
        await self.confirm_owners([thread_id])
        return await self.authorize(caller, await self.sync.look_up(thread_id))

    async def thread_or_free(
        self, caller: Caller, thread_id: str, *, ask: bool = True
    ) -> Thread | None:
        """None for a free id. Without `ask`, also for one that the index does not know."""
        if ask:
            await self.confirm_owners([thread_id])
        thread = await self.sync.look_up(thread_id, ask=ask)
        return await self.authorize(caller, thread) if thread.exists else None

    async def run(self, thread: Thread, run_id: str) -> None:
        if not await runs.find(self.runtime, thread.thread_id, run_id):
            raise NotFound("Run")

    async def assistant(self, caller: Caller, given: object, *, must_exist: bool = True) -> str:
        """Takes an assistant's id or a graph's name, and returns it as it was checked."""
        if not isinstance(given, str) or not 0 < len(given.strip(".")) <= MAX_ASSISTANT_ID_LENGTH:
            raise Invalid("`assistant_id` must be an assistant's id or a graph's name.")
        name = given
        with suppress(Invalid):
            name = canonical.uuid(given, "assistant_id")
        if "/" in name:
            raise NotFound("Assistant")
        found = await self.assistants.get(name)
        if keys.TITLER_GRAPH in (name, found and found.graph_id):
            raise Forbidden("The titler graph is closed to end users.")
        if found is None and not (must_exist and canonical.is_uuid(name)):
            return name
        if found and self.ownership.is_shared_with(caller.owner, found.metadata):
            return name
        raise NotFound("Assistant")

    async def cron(self, caller: Caller, cron_id: str) -> Json:
        """By search, since not every Runtime can get one cron by its id."""
        async for cron in self.crons(caller, {}):
            if cron.get("cron_id") == cron_id:
                return cron
        raise NotFound("Cron")

    async def crons(self, caller: Caller, query: Json) -> AsyncIterator[Json]:
        """Older versions ignore the metadata filter."""
        query = {
            **query,
            "metadata": self.ownership.filter(caller.owner) | (query.get("metadata") or {}),
        }
        if query["metadata"].items() >= self.ownership.filter(caller.owner).items():
            async for cron in catalog.scan(self.runtime, catalog.CRONS, query, caller.headers):
                if is_allowed(caller.owner, self.ownership.of(cron.get("metadata"))):
                    yield cron

    async def usable_assistants(self, caller: Caller, query: Json) -> AsyncIterator[Json]:
        async for found in catalog.scan(self.runtime, catalog.ASSISTANTS, query, caller.headers):
            is_titler = found.get("graph_id") == keys.TITLER_GRAPH
            if not is_titler and self.ownership.is_shared_with(caller.owner, found.get("metadata")):
                yield found
