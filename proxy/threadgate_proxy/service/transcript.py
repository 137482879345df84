"""The messages of a thread's branch, read backwards as far as anyone asks, and past summaries."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from threadgate_proxy.common.pacing import give_way, paced
from threadgate_proxy.model.messages import is_summary, is_tool_result
from threadgate_proxy.runtime import history
from threadgate_proxy.runtime.client import Headers, Runtime

# So many messages are looked at without a pause.
STEP = 200
MAX_NAME_LENGTH = 1000
STATES_AT_ONCE = 10


class Message(NamedTuple):
    # Its id, or else what stands for one.
    name: str
    raw: Raw
    is_tool_result: bool
    is_behind_summary: bool


class Stretch(NamedTuple):
    """Messages, oldest first, and the checkpoint at which they were in state."""

    messages: list[Raw]
    checkpoint_id: str | None


class _Head(msgspec.Struct):
    id: Any = None
    type: Any = None
    role: Any = None
    additional_kwargs: Any = None


# Finds what a summary replaced, given a stretch that holds it. None if that is no longer kept.
FindReplaced = Callable[[Raw, Stretch], Awaitable[Stretch | None]]


async def head_of(raw: Raw) -> dict[str, Any]:
    try:
        return msgspec.structs.asdict(await paced(len(raw), msgspec.json.decode, raw, type=_Head))
    except msgspec.ValidationError:
        return {}


def id_in(head: dict[str, Any]) -> str | None:
    id_ = head.get("id")
    return (
        id_
        if isinstance(id_, str) and 0 < len(id_) <= MAX_NAME_LENGTH and "\0" not in id_
        else None
    )


def digest(raw: Raw) -> str:
    return blake2b(memoryview(raw)[:65536], digest_size=8).hexdigest()


class Transcript:
    def __init__(self, newest: Stretch) -> None:
        # Newest first, so a place stays what it is as older ones are read.
        self.read: list[Message] = []
        self._places: dict[str, int] = {}
        self._unread = [newest]

    @property
    def has_unread(self) -> bool:
        return any(stretch.messages for stretch in self._unread)

    async def read_to(self, count: int, find: FindReplaced) -> None:
        while len(self.read) < count and self.has_unread:
            await self._read_one(find)

    async def place_of(self, name: str, find: FindReplaced) -> int | None:
        while name not in self._places and self.has_unread:
            await self._read_one(find)
        return self._places.get(name)

    async def _read_one(self, find: FindReplaced) -> None:
        while not self._unread[-1].messages:
            self._unread.pop()
        messages, checkpoint_id = self._unread[-1]
        raw = messages[-1]
        head = await head_of(raw)
        replaced = None
        if is_summary(head):
            shown = [*messages, *(message.raw for message in reversed(self.read))]
            replaced = await find(raw, Stretch(shown, checkpoint_id))
        messages.pop()  # only now, so that a failure above loses nothing
        if replaced is not None:
            self._unread.append(Stretch(list(replaced.messages), replaced.checkpoint_id))
            return
        is_past = len(self._unread) > 1
        if not (name := id_in(head)):
            name = f"{len(messages)}-{digest(raw)}"
        elif name in self._places and is_past:
            return  # a summary took it, and it was added again
        self._places.setdefault(name, len(self.read))
        self.read.append(Message(name, raw, is_tool_result(head), is_past))
        if len(self.read) % STEP == 0:
            await give_way()


async def messages_in(values: Raw, messages_key: str) -> list[Raw]:
    with suppress(msgspec.DecodeError):
        return list((await paced(len(values), _decoder(messages_key), values)).messages)
    return []


@cache
def _decoder(messages_key: str) -> Callable[[Raw], Any]:
    """It goes through a state once."""
    fields, names = [("messages", list[Raw], ())], {"messages": messages_key}
    return msgspec.json.Decoder(msgspec.defstruct("Values", fields, rename=names)).decode


@dataclass
class Branch:
    """The earlier checkpoints of one thread."""

    runtime: Runtime
    thread_id: str
    messages_key: str
    caller: Headers | None

    async def replaced_by(self, summary: Raw, shown: Stretch) -> Stretch | None:
        """What the step that wrote the summary took out of state, and nothing that went later."""
        # During a run, a state may show a step that its checkpoint does not hold yet.
        (later, wanted), later_step = shown, None
        states = history.states(self.runtime, self.thread_id, wanted, self.caller, STATES_AT_ONCE)
        async with aclosing(states):
            async for state in states:
                if (id_ := history.checkpoint_id(state)) != wanted:
                    if not wanted or (id_ or "") < wanted:
                        break
                    continue  # on another branch
                messages = await messages_in(state.get("values", Raw()), self.messages_key)
                step = (history.member(state, "metadata") or {}).get("step")
                if await _missing_from(messages, [summary]):
                    if isinstance(step, int) and later_step not in (None, step + 1):
                        return None  # a step that was not saved may have deleted some on purpose
                    taken = await _missing_from(later, messages)
                    return Stretch(taken, id_) if taken else None
                wanted, later = history.checkpoint_id(state, "parent_checkpoint"), messages
                later_step = step
        return None


async def _missing_from(later: list[Raw], earlier: list[Raw]) -> list[Raw]:
    async def name(raw: Raw) -> object:
        head = await head_of(raw)
        # A summary may keep its id as it is written anew.
        return (
            digest(raw) if is_summary(head) or not isinstance(head.get("id"), str) else head["id"]
        )

    kept, missing = Counter([await name(raw) for raw in later]), []
    for raw in reversed(earlier):
        key = await name(raw)
        kept[key] -= 1
        if kept[key] < 0:
            missing.append(raw.copy())  # so that the rest of that state can be freed
    return missing[::-1]
