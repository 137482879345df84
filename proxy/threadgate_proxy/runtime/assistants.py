"""What the proxy needs to know of assistants and their graphs, remembered for a short while."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from cachetools import TTLCache

from threadgate_contracts import keys
from threadgate_proxy.canonical import Json
from threadgate_proxy.runtime.client import Refused, Runtime

T = TypeVar("T")

REMEMBER_SECONDS = 30
END = "__end__"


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
        self._by_id: TTLCache[str, Assistant | None] = TTLCache(10_000, REMEMBER_SECONDS)
        self._by_graph: TTLCache[str, Assistant | None] = TTLCache(1000, REMEMBER_SECONDS)
        self._graphs: TTLCache[str, Graph] = TTLCache(1000, REMEMBER_SECONDS)
        self._filters_context: TTLCache[str, bool] = TTLCache(1000, 10 * REMEMBER_SECONDS)
        self._unsafe_nodes: set[tuple[str, str | None]] = set()

    async def get(self, assistant_id: str) -> Assistant | None:
        if assistant_id in self._by_id:
            return self._by_id.get(assistant_id)
        assistant: Assistant | None = None
        try:
            target = f"/assistants/{quote(assistant_id, safe='')}"
            assistant = await self._runtime.call("GET", target, answer=Assistant)
        except Refused as refusal:
            if refusal.answered not in (404, 422):  # the latter for a graph's name
                raise
        self._by_id[assistant_id] = assistant
        return assistant

    async def of_graph(self, graph_id: str) -> Assistant | None:
        """Any assistant that runs this graph."""
        if graph_id in self._by_graph:
            return self._by_graph.get(graph_id)
        try:
            query = {"graph_id": graph_id, "limit": 1}
            found: list[Assistant] = await self._runtime.call(
                "POST", "/assistants/search", query, answer=list[Assistant]
            )
        except Refused as refusal:
            if refusal.answered not in (400, 404):
                raise
            found = []
        assistant = self._by_graph[graph_id] = next(iter(found), None)
        return assistant

    async def has_titler(self) -> bool:
        return await self.of_graph(keys.TITLER_GRAPH) is not None

    async def graph(self, graph_id: str) -> Graph:
        graph = self._graphs.get(graph_id)
        if graph is None:
            graph = self._graphs[graph_id] = await self._inspect(graph_id)
        is_unsafe = (graph_id, graph.last_node) in self._unsafe_nodes
        return graph._replace(last_node=None) if is_unsafe else graph

    def distrust(self, graph_id: str, node: str) -> None:
        """A router with no declared targets is drawn as a plain edge to the end."""
        self._unsafe_nodes.add((graph_id, node))

    async def filters_context(self, graph_id: str) -> bool:
        """False for a context with no JSON schema: the Runtime then hands it every key it gets."""
        is_filtered = self._filters_context.get(graph_id)
        if is_filtered is None:
            schemas = await self._describe(graph_id, "schemas", dict) or {}
            is_filtered = self._filters_context[graph_id] = schemas.get("config_schema") is not None
        return is_filtered

    async def _inspect(self, graph_id: str) -> Graph:
        schemas = await self._describe(graph_id, "schemas", dict) or {}
        channels = (schemas.get("state_schema") or {}).get("properties") or {}
        drawing = await self._describe(graph_id, "graph", _Drawing) or _Drawing()
        return Graph({keys.TITLE, keys.TITLE_SOURCE} <= set(channels), _last_node(drawing))

    async def _describe(self, graph_id: str, aspect: str, answer: type[T]) -> T | None:
        """None for a graph that is gone, or that the Runtime cannot describe."""
        with suppress(Refused):
            if assistant := await self.of_graph(graph_id):
                target = f"/assistants/{quote(assistant.assistant_id, safe='')}/{aspect}"
                described: T = await self._runtime.call("GET", target, answer=answer)
                return described
        return None


def _last_node(drawing: _Drawing) -> str | None:
    exits = defaultdict(list)
    for edge in drawing.edges:
        exits[edge.source].append((edge.target, bool(edge.conditional)))
    last = [node for node, own in exits.items() if own == [(END, False)] and node != "__start__"]
    return min(last, key=lambda node: ("title" not in node.lower(), node), default=None)
