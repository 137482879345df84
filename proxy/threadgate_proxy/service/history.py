"""A history as it would be with no plugin and no rename.

Clients find the checkpoint of a message to edit among the last ten. The title node's step and each
copy of a title take one, so those are merged with the state that they followed.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from msgspec import Raw

from threadgate_contracts import keys
from threadgate_proxy.common import large_json
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import history
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.history import Members, checkpoint_id, member

AT_ONCE = 4
_PARENT = ("parent_checkpoint", "parent_checkpoint_id")


@dataclass
class Histories:
    runtime: Runtime
    assistants: Assistants
    _rooms: WeakValueDictionary[str, asyncio.Semaphore] = field(default_factory=WeakValueDictionary)

    def room_for(self, caller: Caller) -> asyncio.Semaphore:
        """Each history that is being sent holds a page of states."""
        return self._rooms.setdefault(caller.owner, asyncio.Semaphore(AT_ONCE))

    async def has_title_steps(self, thread: Thread) -> bool:
        return bool(
            thread.graph_id and (await self.assistants.graph(thread.graph_id)).has_title_channels
        )

    async def states(
        self, caller: Caller, thread: Thread, limit: int, before: str | None
    ) -> AsyncIterator[Members]:
        """`before` itself is read too, since what is merged into it is on the page before."""
        last_node = (await self.assistants.graph(str(thread.graph_id))).last_node
        states = history.states(
            self.runtime, thread.thread_id, before, caller.headers, limit * 3 // 2 + 3
        )
        async with aclosing(states):
            async for state in _merged(states, last_node):
                if checkpoint_id(state) != before:
                    yield state
                    if (limit := limit - 1) == 0:
                        return


async def _merged(states: AsyncIterator[Members], last_node: str | None) -> AsyncIterator[Members]:
    """Of a chain that differs only in its title, the newest stays: it may be the thread's head."""
    kept: Members = {}
    child: Members = {}
    # The parents of what has been given out. A state with a second child is a fork.
    named: set[str | None] = set()
    async for state in states:
        id_ = checkpoint_id(state)
        is_parent = id_ == checkpoint_id(child, "parent_checkpoint") and id_ not in named
        if is_parent and await _is_title_step(state, child, last_node):
            kept = kept | {name: state[name] for name in _PARENT if name in state}
        else:
            if kept:
                named.add(checkpoint_id(kept, "parent_checkpoint"))
                yield kept
            kept = state
        child = state
    if kept:
        yield kept


async def _is_title_step(parent: Members, child: Members, last_node: str | None) -> bool:
    is_write = (member(child, "metadata") or {}).get("source") == "update"
    match member(parent, "next"):
        case []:
            may_be = is_write and not member(child, "next")
        case [str(node)]:
            may_be = not is_write and (node == last_node or "title" in node.lower())
        case _:
            may_be = False
    return may_be and await _untitled(parent) == await _untitled(child)


async def _untitled(state: Members) -> Members:
    values = await large_json.members(state.get("values", Raw()))
    return {key: raw for key, raw in values.items() if key not in (keys.TITLE, keys.TITLE_SOURCE)}
