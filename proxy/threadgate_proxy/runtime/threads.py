"""One thread at a time: its row and its state, with no more of either decoded than is needed."""

from typing import Any

import msgspec
from msgspec import Raw

from threadgate_contracts.values import conversation_in
from threadgate_proxy.common import large_json
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.runtime.client import Headers, Runtime
from threadgate_proxy.runtime.outcomes import NOT_OFFERED, Declined, Outcome

# Of a conversation's two ends, which is all that a title needs.
MESSAGES_BYTES = 512 * 1024
STATE_SECONDS = 60


class RuntimeThread(msgspec.Struct):
    """A thread object, or a projection of it. A field that it lacks is empty `Raw`."""

    thread_id: str
    created_at: str = ""
    updated_at: str = ""
    status: str | None = None
    raw_metadata: Raw = msgspec.field(default=Raw(), name="metadata")
    values: Raw = Raw()
    interrupts: Raw = Raw()
    config: Raw = Raw()
    extracted: Raw = Raw()

    @property
    def metadata(self) -> Json:
        """Not kept, since a page of these could be a thousand times the largest."""
        metadata = msgspec.json.decode(self.raw_metadata or b"{}")
        return metadata if isinstance(metadata, dict) else {}

    def __post_init__(self) -> None:
        created_at, updated_at = canonical.time(self.created_at), canonical.time(self.updated_at)
        self.created_at = created_at or updated_at or ""
        self.updated_at = updated_at or self.created_at


class State(msgspec.Struct):
    values: Raw = Raw()
    checkpoint: Json | None = None
    next: list[str] | None = None
    tasks: list[Raw] | None = None

    @property
    def checkpoint_id(self) -> str | None:
        return (self.checkpoint or {}).get("checkpoint_id")

    @property
    def finished_head(self) -> str | None:
        """None if it has never run, or has something left to run."""
        return None if self.next or self.tasks else self.checkpoint_id

    async def shows_unsaved_results(self) -> bool:
        """Its values then hold what those tasks wrote, which its checkpoint does not."""
        results = [(await large_json.members(task)).get("result") for task in self.tasks or ()]
        return any(result and result != Raw(b"null") for result in results)

    async def interrupts(self, budget: int) -> list[Json]:
        found = []
        for task in self.tasks or ():
            raw = (await large_json.members(task)).get("interrupts", Raw())
            cut = {"truncated": True} if len(raw) > budget else {}
            found += [
                each | cut
                for each in await large_json.abridged(raw, budget) or ()
                if isinstance(each, dict)
            ]
        return found


async def conversation(values: Raw, messages_key: str) -> Any:
    """Its start and its end. Where a state has no messages, its texts stand in."""
    if (messages := (await large_json.members(values)).get(messages_key)) and messages != Raw(
        b"null"
    ):
        return await large_json.abridged(messages, MESSAGES_BYTES)
    return conversation_in(await large_json.abridged(values, MESSAGES_BYTES) or {}, messages_key)


async def patch(
    runtime: Runtime, thread_id: str, metadata: Json, caller: Headers | None = None
) -> bool:
    """False if it is said to be absent."""
    target, body = f"/threads/{thread_id}", {"metadata": metadata}
    return bool(await runtime.call("PATCH", target, body, caller=caller, unless=[Outcome.ABSENT]))


async def delete(runtime: Runtime, thread_id: str, caller: Headers | None = None) -> bool:
    """False if it is said to be absent."""
    target, absent = f"/threads/{thread_id}", [Outcome.ABSENT]
    return bool(await runtime.call("DELETE", target, caller=caller, unless=absent, surely=True))


async def count(runtime: Runtime, metadata: Json) -> int | None:
    """None on a Runtime that cannot count."""
    body = {"metadata": metadata}
    found: int | None = await runtime.call(
        "POST", "/threads/count", body, answer=int, unless=NOT_OFFERED
    )
    return found


async def state(
    runtime: Runtime, thread_id: str, answer: Any = State, caller: Headers | None = None
) -> Any:
    return await runtime.call(
        "GET", f"/threads/{thread_id}/state", answer=answer, caller=caller, seconds=STATE_SECONDS
    )


async def state_at(
    runtime: Runtime, thread_id: str, checkpoint_id: str, caller: Headers | None = None
) -> State:
    target = f"/threads/{thread_id}/state/{checkpoint_id}"
    found: State = await runtime.call(
        "GET", target, answer=State, caller=caller, seconds=STATE_SECONDS
    )
    return found


async def state_if_loadable(runtime: Runtime, thread_id: str, answer: Any = State) -> Any:
    """None if the thread's graph no longer loads. That fails twice, and a gateway seldom does."""
    for _ in range(2):
        try:
            return await state(runtime, thread_id, answer)
        except Declined as declined:
            if declined.outcome not in (Outcome.INVALID, Outcome.ABSENT, Outcome.CRASHED):
                raise
    return None


async def write_state(runtime: Runtime, thread_id: str, values: Json | None, node: str) -> str:
    """Returns the id of the checkpoint that it made."""
    body = {"values": values, "as_node": node}
    written = await runtime.call("POST", f"/threads/{thread_id}/state", body, answer=State)
    return written.checkpoint_id or ""
