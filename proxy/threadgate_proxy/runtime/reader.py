"""Reading what a list needs of some threads, by the lightest query on offer."""

from collections.abc import Sequence
from itertools import batched, takewhile
from typing import Any

from msgspec import Raw

from threadgate_proxy.common import large_json
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.model.thread import STATE_KEYS, Opening, Snapshot, kept_id
from threadgate_proxy.model.titles import TitleKey
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.budget import paying_budget
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import Declined, Outcome, may_be_one_threads_fault
from threadgate_proxy.runtime.search import BARE_FIELDS, HEAVY_PAGE, LISTING_FIELDS, Search
from threadgate_proxy.runtime.threads import MESSAGES_BYTES, RuntimeThread

MAX_EXTRACT_PATHS = 10
LIGHT_BATCH = 100
# The first message nearly always gives a title, so later ones are asked for only if it does not.
OPENING_STEPS = (range(1), range(1, 4), range(4, 14))
# More new messages than this are read sooner with the whole state.
MAX_ADDED = 90
INTERRUPTS_BYTES = 8 * 1024
VALUE_BYTES = 64 * 1024
TRUNCATED = "truncated"
_FIELDS = [*LISTING_FIELDS, "status", "interrupts"]
# Of the first message and the last.
_ENDS = ((0, "id"), (-1, "id"), (-1, "type"), (-1, "role"))


class Reader:
    def __init__(
        self,
        runtime: Runtime,
        search: Search,
        messages_key: str,
        list_values: Sequence[str],
        max_title_length: int,
        title_key: TitleKey,
    ) -> None:
        self._runtime = runtime
        self._search = search
        self.title_key = title_key
        self._messages_key = messages_key
        self._state_keys = (*STATE_KEYS, *list_values)
        self.max_title_length = max_title_length

    @property
    def batch_size(self) -> int:
        return LIGHT_BATCH if self._search.features.extract else HEAVY_PAGE

    async def read(self, thread_ids: Sequence[str]) -> dict[str, Snapshot | None]:
        """None stands for a thread that the Runtime, asked for it by id, says it does not have.

        One of which it can send nothing at all is left out.
        """
        found: dict[str, Snapshot | None] = {}
        # Only searches are limited by cost, and a user may be waiting for this one thread.
        has_other_way = len(thread_ids) == 1 and paying_budget.get() is None
        try:
            if not (has_other_way and self._runtime.is_busy):
                found |= await self._by_search(thread_ids)
        except Declined as declined:
            if not has_other_way or declined.outcome is not Outcome.BUSY:
                raise
        for thread_id in [id_ for id_ in thread_ids if id_ not in found]:
            try:
                whole = await self._runtime.find(f"/threads/{thread_id}", RuntimeThread)
                found[thread_id] = await self.from_whole(whole) if whole else None
            except ApiError as error:
                if not may_be_one_threads_fault(error):
                    raise
                found |= await self._without_interrupts(thread_id)
        if None in found.values() and not self._search.features.select:
            await self._search.check_alive()  # fails if it is a gateway that says 404 to everything
        return found

    async def _by_search(self, thread_ids: Sequence[str]) -> dict[str, Snapshot]:
        await self._search.look_for_upgrade()
        features = self._search.features
        found = await self._by_extract(thread_ids, _FIELDS) if features.extract else {}
        if self._search.features.select and not self._search.features.extract:
            query = {"ids": thread_ids, "select": [*_FIELDS, "values"], "limit": len(thread_ids)}
            for thread in await self._search(query):
                if thread.thread_id in thread_ids:
                    found[thread.thread_id] = await self.from_whole(thread)
        return found

    async def from_whole(self, thread: RuntimeThread, *, is_new: bool = False) -> Snapshot:
        raw = thread.values
        if not raw and not is_new and thread.metadata.get("graph_id"):
            state = await threads.state_if_loadable(self._runtime, thread.thread_id)
            raw = state.values if state else raw
        values = await large_json.members(raw)
        messages = await threads.conversation(raw, self._messages_key)
        is_listed = isinstance(messages, list) and messages
        ends = [
            messages[place].get(field) if is_listed and isinstance(messages[place], dict) else None
            for place, field in _ENDS
        ]
        state = {key: values.get(key, Raw()) for key in self._state_keys}
        return await self._snapshot(
            thread, state, ends, Opening.of(messages, self.max_title_length)
        )

    async def _without_interrupts(self, thread_id: str) -> dict[str, Snapshot]:
        """What is left of a thread that the Runtime cannot send whole."""
        fields = [*LISTING_FIELDS, "status"]
        if self._search.features.extract and (found := await self._by_extract([thread_id], fields)):
            return found
        if not self._search.features.select:
            await self._search.check_alive()  # fails if it is no one thread's fault
            return {}
        bare = await self._search({"ids": [thread_id], "select": fields, "limit": 1})
        return {
            t.thread_id: await self._snapshot(t, {}, [None] * len(_ENDS), Opening()) for t in bare
        }

    async def openings(self, snapshots: Sequence[Snapshot]) -> dict[str, Opening]:
        found: dict[str, Opening] = {}
        for some in batched(snapshots, HEAVY_PAGE):  # a message may hold a file
            found |= await self._by_first_messages([s.thread_id for s in some if s.speaker])
            found |= await self._by_whole_state([s.thread_id for s in some if not s.speaker])
        return found

    async def _by_first_messages(self, thread_ids: Sequence[str]) -> dict[str, Opening]:
        found: dict[str, Opening] = {}
        unclear: dict[str, list[Any]] = {id_: [] for id_ in thread_ids}
        for step in OPENING_STEPS:
            paths = [f"{self._messages_key}[{number}]" for number in step]
            read, unclear = unclear, {}
            for thread, more in await self._extract(list(read), paths, BARE_FIELDS):
                messages = read[thread.thread_id] + [
                    await large_json.abridged(raw, MESSAGES_BYTES // 8) for raw in more
                ]
                opening = found[thread.thread_id] = Opening.of(messages, self.max_title_length)
                if (opening.awaits_topic or not opening.title) and messages[-1] is not None:
                    unclear[thread.thread_id] = messages
        return found

    async def messages_after(self, thread_id: str, length: int, last_id: str) -> list[Raw] | None:
        """What follows the message that was the last of so many. None if it no longer is."""
        added: list[Raw] = []
        anchor = f"{self._messages_key}[{length - 1}].id"
        while self._search.features.extract and len(added) < MAX_ADDED:
            places = range(length + len(added), length + len(added) + MAX_EXTRACT_PATHS - 1)
            paths = [anchor, *(f"{self._messages_key}[{place}]" for place in places)]
            match await self._extract([thread_id], paths, BARE_FIELDS):
                case [(_, [id_, *more])] if await large_json.abridged(id_, VALUE_BYTES) == last_id:
                    added += takewhile(lambda raw: raw and raw != Raw(b"null"), more)
                case _:
                    return None
            if length + len(added) < places.stop:
                return added
        return None

    async def _by_whole_state(self, thread_ids: Sequence[str]) -> dict[str, Opening]:
        query = {"ids": thread_ids, "select": [*BARE_FIELDS, "values"], "limit": len(thread_ids)}
        return {
            thread.thread_id: Opening.of(
                await threads.conversation(thread.values, self._messages_key), self.max_title_length
            )
            for thread in (await self._search(query) if thread_ids else [])
            if thread.thread_id in thread_ids
        }

    async def _by_extract(self, ids: Sequence[str], fields: Sequence[str]) -> dict[str, Snapshot]:
        ends = [f"{self._messages_key}[{place}].{field}" for place, field in _ENDS]
        return {
            thread.thread_id: await self._snapshot(
                thread,
                dict(zip(self._state_keys, found[len(ends) :], strict=True)),
                [await large_json.abridged(raw, VALUE_BYTES) for raw in found[: len(ends)]],
                None,
            )
            for thread, found in await self._extract(ids, [*ends, *self._state_keys], fields)
        }

    async def _extract(
        self, thread_ids: Sequence[str], paths: Sequence[str], fields: Sequence[str]
    ) -> list[tuple[RuntimeThread, list[Any]]]:
        """The values at `paths`, in order, for each thread that the Runtime gave them for."""
        if not thread_ids:
            return []  # to the Runtime, no ids means all of them
        results: dict[str, tuple[RuntimeThread, list[Any]]] = {}
        for some in batched(paths, MAX_EXTRACT_PATHS):
            extract = {f"p{number}": f"values.{path}" for number, path in enumerate(some)}
            query = {"ids": thread_ids, "select": fields, "extract": extract}
            for thread in await self._search({**query, "limit": len(thread_ids)}):
                if thread.extracted and thread.thread_id in thread_ids:
                    extracted = await large_json.members(thread.extracted)
                    _, found = results.setdefault(thread.thread_id, (thread, []))
                    found += [extracted.get(name, Raw()) for name in extract]
        return [result for result in results.values() if len(result[1]) == len(paths)]

    async def _snapshot(
        self, thread: RuntimeThread, state: dict[str, Raw], ends: list[Any], opening: Opening | None
    ) -> Snapshot:
        values = {}
        for key, raw in state.items():
            if (value := await large_json.abridged(raw, VALUE_BYTES)) is not None:
                values[key] = value
            if len(raw) > VALUE_BYTES and key not in STATE_KEYS:
                values[TRUNCATED] = True
        first_id, last_id, kind, role = ends
        speaker = str(kind or role or "")[:20]
        return Snapshot(
            thread.thread_id,
            thread.created_at,
            thread.updated_at,
            thread.status or "idle",
            self.title_key.read(thread.metadata),
            await _bounded_interrupts(thread.interrupts) if thread.interrupts else None,
            values if values or last_id or speaker else None,
            kept_id(first_id),
            kept_id(last_id),
            speaker,
            opening,
        )


async def _bounded_interrupts(raw: Raw) -> Json:
    """An approval may hold a file, which no list may carry."""
    by_task = await large_json.abridged(raw, INTERRUPTS_BYTES)
    if not isinstance(by_task, dict):
        return {}
    if len(raw) <= INTERRUPTS_BYTES:
        return by_task
    return {
        task: [{**each, TRUNCATED: True} for each in interrupts or () if isinstance(each, dict)]
        for task, interrupts in by_task.items()
    }
