"""The plugin goes into a Runtime's environment as it is."""

import os
from pathlib import Path

import pytest

from contracts.runtimes.server import has_middleware, installed

pytestmark = pytest.mark.not_on("js", reason="the plugin is for Python")


@pytest.mark.not_on("staging", reason="its packages cannot be seen")
def test_installing_the_plugin_changed_no_pinned_version(fact):
    lines = Path(os.environ["RUNTIME_PINS"]).read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))

    assert {name: installed().get(name) for name in pins} == pins
    assert installed().keys() - pins.keys() - {"regex"} == {"threadgate"}
    for name in ("langgraph", "langchain-core", "langchain"):
        fact(name, pins[name])


async def test_the_node_titles_a_thread(backend):
    thread_id = await backend.chat("Compare tents")
    values = (await backend.sdk.threads.get_state(thread_id))["values"]
    assert (values["title"], values["title_source"]) == ("Compare tents", "default")


@pytest.mark.not_on("staging", reason="its packages cannot be seen")
async def test_the_middleware_titles_a_thread_wherever_langchain_has_middleware(backend, fact):
    graphs = {found["graph_id"] for found in await backend.sdk.assistants.search(limit=100)}
    assert fact("`TitleMiddleware`", "guarded" in graphs) == has_middleware()
    if has_middleware():
        thread_id = await backend.chat("Compare tents", graph="guarded")
        values = (await backend.sdk.threads.get_state(thread_id))["values"]
        assert values["title"] == "Compare tents"
