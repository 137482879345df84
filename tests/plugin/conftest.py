import asyncio

import pytest

from tests.plugin.graphs import THREAD


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Runs a graph on one thread, once by each of LangGraph's two paths."""

    def run(graph, input, **config):
        config = {**THREAD, **config}
        if request.param == "sync":
            return graph.invoke(input, config)
        # A loop of its own: `asyncio.run` would unset the one that async tests share.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(graph.ainvoke(input, config))

    return run
