"""Keeping users' words out of traces that nobody asked for."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import AbstractContextManager, aclosing, closing
from typing import Any, cast

from langgraph.graph.state import CompiledStateGraph
from langsmith.run_helpers import get_tracing_context, tracing_context

Graph = CompiledStateGraph[Any, Any, Any, Any]

_END = object()


def as_the_run_is_traced() -> AbstractContextManager[None]:
    """For use in another context: part of this run's trace if it has one, and else untraced.

    Left to itself, an empty context is traced as the environment says, whatever the run chose.
    """
    settings = get_tracing_context()
    return tracing_context(**settings) if settings["parent"] else tracing_context(enabled=False)


def untraced(graph: Graph) -> Graph:
    graph.__class__ = _UntracedGraph
    return graph


class _UntracedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """No config turns tracing off, and every way to run a graph ends in these two methods.

    Tracing is off for one step at a time, since a generator shares its caller's context.
    """

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        with closing(cast(Generator[Any, None, None], super().stream(*args, **kwargs))) as parts:
            while True:
                with tracing_context(enabled=False):
                    part = next(parts, _END)
                if part is _END:
                    return
                yield part

    async def astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        parts = cast(AsyncGenerator[Any, None], super().astream(*args, **kwargs))
        async with aclosing(parts):
            while True:
                with tracing_context(enabled=False):
                    part = await anext(parts, _END)
                if part is _END:
                    return
                yield part
