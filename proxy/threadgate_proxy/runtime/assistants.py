"""What the proxy needs to know of assistants and their graphs, remembered for a short while."""

import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

import msgspec
from cachetools import TTLCache

from threadgate_contracts import keys
from threadgate_proxy.model.canonical import Json, is_uuid
from threadgate_proxy.runtime.catalog import ASSISTANTS
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import Declined, OddAnswer, Outcome

REMEMBER_SECONDS = 30
CONTEXT_SECONDS = 300
# A gateway may deny a graph that was there, so that is believed only once it lasts.
DOUBT_SECONDS = 10
END = "__end__"
_NO_SUCH = (Outcome.ABSENT, Outcome.INVALID)


class Assistant(msgspec.Struct):
    assistant_id: str
    graph_id: str
    name: str | None = None
    metadata: Json | None = None


class Graph(NamedTuple):
    has_title_channels: bool
    # A node after which nothing can run, to write state as; None if the graph has none.
    last_node: str | None


class _Edge(msgspec.Struct):
    source: str
    target: str
    conditional: bool | None = None


class _Drawing(msgspec.Struct):
    edges: list[_Edge] = []


class Assistants:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._by_id: TTLCache[str, Assistant] = TTLCache(10_000, REMEMBER_SECONDS)
        self._of_graphs: TTLCache[object, Any] = TTLCache(1000, REMEMBER_SECONDS)
        self._of_contexts: TTLCache[object, Any] = TTLCache(1000, CONTEXT_SECONDS)
        self._doubted_until: dict[str, float] = {}
        self._unsafe_nodes: set[tuple[str, str | None]] = set()

    async def get(self, assistant_id: str) -> Assistant | None:
        """That there is none is not remembered: a gateway may have said so."""
        if known := self._by_id.get(assistant_id):
            return known
        if not is_uuid(assistant_id) and await self.of_graph(assistant_id):
            return None
        target = f"/assistants/{quote(assistant_id, safe='')}"
        if found := await self._runtime.call("GET", target, answer=Assistant, unless=_NO_SUCH):
            self._by_id[assistant_id] = found
        return self._by_id.get(assistant_id)

    async def of_graph(self, graph_id: str) -> Assistant | None:
        """Any assistant that runs this graph."""

        async def search() -> Assistant | None:
            query = {"graph_id": graph_id, "limit": 1}
            found = await self._runtime.call(
                "POST", ASSISTANTS, query, answer=list[Assistant], unless=_NO_SUCH, surely=True
            )
            if found:
                self._doubted_until[graph_id] = math.inf
                self._by_id[found[0].assistant_id] = found[0]
            elif (until := self._doubted_until.get(graph_id, 0)) > time.time():
                self._doubted_until[graph_id] = min(until, time.time() + DOUBT_SECONDS)
                raise OddAnswer(f"The Runtime no longer has the graph `{graph_id}`.")
            return next(iter(found or ()), None)

        return await _remembered(self._of_graphs, ("assistant", graph_id), search)

    async def has_titler(self) -> bool:
        return await self.of_graph(keys.TITLER_GRAPH) is not None

    async def graph(self, graph_id: str) -> Graph:
        async def inspect() -> Graph:
            schemas = await self._describe(graph_id, "schemas", dict) or {}
            channels = (schemas.get("state_schema") or {}).get("properties") or {}
            drawing = await self._describe(graph_id, "graph", _Drawing) or _Drawing()
            return Graph({keys.TITLE, keys.TITLE_SOURCE} <= set(channels), _last_node(drawing))

        graph = await _remembered(self._of_graphs, ("graph", graph_id), inspect)
        is_unsafe = (graph_id, graph.last_node) in self._unsafe_nodes
        return graph._replace(last_node=None) if is_unsafe else graph

    def distrust(self, graph_id: str, node: str) -> None:
        """A router with no declared targets is drawn as a plain edge to the end."""
        self._unsafe_nodes.add((graph_id, node))

    async def has_strict_context(self, name: str) -> bool:
        """Whether all of `configurable` reaches a context class, as when it has no JSON schema."""
        if not await self.mirrors_context():
            return False
        if not (assistant := await self.get(name) or await self.of_graph(name)):
            return False

        async def lacks_schema() -> bool:
            schemas = await self._describe(assistant.graph_id, "schemas", dict) or {}
            return schemas.get("config_schema") is None

        return await _remembered(self._of_contexts, assistant.graph_id, lacks_schema)

    async def mirrors_context(self) -> bool:
        """Most Runtimes turn a run's `context` into its `configurable`, and refuse to get both."""

        async def refuses_both(is_repeat: bool = False) -> bool:
            # This run cannot start: neither its thread nor its assistant exists.
            both = {"context": {"a": 1}, "config": {"configurable": {"b": 1}}}
            run = {"assistant_id": str(uuid4()), "input": {}, **both}
            try:
                await self._runtime.call("POST", f"/threads/{uuid4()}/runs", run, surely=True)
            except Declined as declined:
                if declined.outcome is Outcome.CRASHED and is_repeat:
                    return False  # as the JavaScript server does on any absent thread
                if declined.outcome is Outcome.CRASHED:
                    return await refuses_both(is_repeat=True)
                if declined.outcome not in _NO_SUCH:
                    raise
                return declined.outcome is Outcome.INVALID
            return False

        return await _remembered(self._of_contexts, None, refuses_both)

    async def _describe[T](self, graph_id: str, aspect: str, answer: type[T]) -> T | None:
        """None for a graph that is gone or cannot be described: that fails twice."""
        if not (assistant := await self.of_graph(graph_id)):
            return None
        target = f"/assistants/{quote(assistant.assistant_id, safe='')}/{aspect}"
        lasting = set(Outcome) - {Outcome.BUSY, Outcome.LOST}
        described: T | None = None
        for _ in range(2):
            described = described or await self._runtime.call(
                "GET", target, answer=answer, unless=lasting, surely=True
            )
        return described


async def _remembered[T](
    cache: TTLCache[object, Any], key: object, ask: Callable[[], Awaitable[T]]
) -> T:
    try:
        value: T = cache[key]
    except KeyError:
        value = cache[key] = await ask()
    return value


def _last_node(drawing: _Drawing) -> str | None:
    exits = defaultdict(list)
    for edge in drawing.edges:
        exits[edge.source].append((edge.target, bool(edge.conditional)))
    last = [node for node, own in exits.items() if own == [(END, False)] and node != "__start__"]
    return min(last, key=lambda node: ("title" not in node.lower(), node), default=None)
