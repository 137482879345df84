"""Reading what a list needs of some threads, by the lightest query on offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from threadgate_contracts import keys
from threadgate_contracts.messages import derive_title
from threadgate_proxy.canonical import Json
from threadgate_proxy.runtime.client import Refused, Runtime
from threadgate_proxy.runtime.search import BARE_FIELDS, HEAVY_PAGE, STAMP_FIELDS, Search, Thread
from threadgate_proxy.settings import Settings

STATE_KEYS = (keys.TITLE, keys.TITLE_SOURCE, keys.SOURCE_AGENT_ID, keys.SOURCE_AGENT_NAME)
MAX_EXTRACT_PATHS = 10
LIGHT_BATCH = 100
# The first message nearly always gives a title, so later ones are asked for only if it does not.
OPENING_STEPS = (range(1), range(1, 4), range(4, 14))
_FIELDS = [*STAMP_FIELDS, "status", "interrupts"]
_LAST_MESSAGE_FIELDS = ("id", "type", "role")


@dataclass
class Snapshot:
    thread: Thread
    # The state keys that lists show; None if the row has no state.
    values: Json | None
    last_message_id: str | None
    answered: bool
    # None if the first messages were not read.
    derived_title: str | None


class Reader:
    def __init__(self, runtime: Runtime, search: Search, settings: Settings) -> None:
        self._runtime = runtime
        self._search = search
        self._messages_key = settings.messages_key
        self._state_keys = (*STATE_KEYS, *settings.list_values)
        self._max_title_length = settings.title_max_length

    @property
    def batch_size(self) -> int:
        return LIGHT_BATCH if self._search.features.extract else HEAVY_PAGE

    async def read(self, thread_ids: Sequence[str]) -> dict[str, Snapshot | None]:
        """None stands for a thread that the Runtime, asked for it by id, says it does not have."""
        await self._search.look_for_upgrade()
        found: dict[str, Snapshot | None] = {}
        if self._search.features.extract:
            found |= await self._by_extract(thread_ids)
        if self._search.features.select and not self._search.features.extract:
            query = {"ids": thread_ids, "select": [*_FIELDS, "values"], "limit": len(thread_ids)}
            for thread in await self._search(query):
                if thread.thread_id in thread_ids:
                    found[thread.thread_id] = await self.from_whole(thread)
        for thread_id in thread_ids:
            if thread_id not in found:
                thread = await self._runtime.find(f"/threads/{thread_id}", answer=Thread)
                found[thread_id] = await self.from_whole(thread) if thread else None
        if None in found.values() and not self._search.features.select:
            await self._search.newest()  # fails if it is a gateway that says 404 to everything
        return found

    async def from_whole(self, thread: Thread) -> Snapshot:
        values = thread.values
        if values is UNSET and (thread.metadata or {}).get("graph_id"):
            values = await self.state_values(thread.thread_id)
        if not isinstance(values, dict):
            values = {}
        messages = values.get(self._messages_key)
        last = messages[-1] if isinstance(messages, list) and messages else None
        thread.values = UNSET
        return _snapshot(
            thread,
            {key: values.get(key) for key in self._state_keys},
            last if isinstance(last, dict) else {},
            derive_title(messages, self._max_title_length),
        )

    async def state_values(self, thread_id: str) -> Json:
        """Empty for a thread whose graph the Runtime can no longer load."""
        try:
            state = await self._runtime.call("GET", f"/threads/{thread_id}/state", answer=dict)
        except Refused as refusal:
            if refusal.answered in (400, 404, 500):
                return {}
            raise
        return state["values"] if isinstance(state.get("values"), dict) else {}

    async def derived_titles(self, thread_ids: Sequence[str]) -> dict[str, str]:
        titles: dict[str, str] = {}
        for start in range(0, len(thread_ids), HEAVY_PAGE):  # a message may hold a file
            openings: dict[str, list[Any]] = {id_: [] for id_ in thread_ids[start:][:HEAVY_PAGE]}
            for step in OPENING_STEPS:
                paths = [f"{self._messages_key}[{number}]" for number in step]
                read, openings = openings, {}
                for thread, messages in await self._extract(list(read), paths, BARE_FIELDS):
                    opening = read[thread.thread_id] + messages
                    titles[thread.thread_id] = derive_title(opening, self._max_title_length)
                    if not titles[thread.thread_id] and opening[-1] is not None:
                        openings[thread.thread_id] = opening
        return titles

    async def _by_extract(self, thread_ids: Sequence[str]) -> dict[str, Snapshot]:
        last = [f"{self._messages_key}[-1].{field}" for field in _LAST_MESSAGE_FIELDS]
        return {
            thread.thread_id: _snapshot(
                thread,
                dict(zip(self._state_keys, found[len(last) :], strict=True)),
                dict(zip(_LAST_MESSAGE_FIELDS, found, strict=False)),
                None,
            )
            for thread, found in await self._extract(
                thread_ids, [*last, *self._state_keys], _FIELDS
            )
        }

    async def _extract(
        self, thread_ids: Sequence[str], paths: Sequence[str], fields: Sequence[str]
    ) -> list[tuple[Thread, list[Any]]]:
        """The values at `paths`, in order, for each thread that the Runtime gave them for."""
        if not thread_ids:
            return []  # to the Runtime, no ids means all of them
        results: dict[str, tuple[Thread, list[Any]]] = {}
        for start in range(0, len(paths), MAX_EXTRACT_PATHS):
            some = paths[start : start + MAX_EXTRACT_PATHS]
            extract = {f"p{number}": f"values.{path}" for number, path in enumerate(some)}
            query = {"ids": thread_ids, "select": fields, "extract": extract}
            for thread in await self._search({**query, "limit": len(thread_ids)}):
                if isinstance(thread.extracted, dict) and thread.thread_id in thread_ids:
                    _, found = results.setdefault(thread.thread_id, (thread, []))
                    found += [thread.extracted.get(name) for name in extract]
        return [result for result in results.values() if len(result[1]) == len(paths)]


def _snapshot(thread: Thread, state: Json, last: Json, derived_title: str | None) -> Snapshot:
    values = {key: value for key, value in state.items() if value is not None}
    message_id, speaker = last.get("id"), last.get("type") or last.get("role")
    return Snapshot(
        thread,
        values if values or message_id or speaker else None,
        # A client chooses its messages' ids, and this one rides in metadata.
        message_id[-64:] if isinstance(message_id, str) else None,
        speaker in ("ai", "assistant", "AIMessageChunk"),
        derived_title,
    )
