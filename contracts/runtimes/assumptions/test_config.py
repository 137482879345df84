"""How the user's name and a stored title get from a run's body to the graph."""

import json

import pytest

from contracts.runtimes.steps import python_only
from tests.support.users import say
from threadgate_contracts import keys
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Runtime

TITLED = {"metadata": {keys.MANUAL_TITLE: "Mine"}}
NAMED = {"configurable": {"user_id": "ann"}}


@pytest.fixture
async def refuses_both(runtime):
    """What the proxy's probe makes of this Runtime."""
    client = Runtime(runtime.url)
    yield await Assistants(client).mirrors_context()
    await client.aclose()


async def seen_by(graph, backend, **run):
    values = await backend.sdk.runs.wait(
        await backend.new_thread(), graph, input=say("whoami"), **run
    )
    return json.loads(values["messages"][-1]["content"]).get("user_id"), values["title"]


@python_only
async def test_user_id_and_config_metadata_reach_the_graph(backend, graph):
    assert await seen_by(graph, backend, config=NAMED | TITLED) == ("ann", "Mine")


@python_only
async def test_they_reach_it_beside_a_context_by_the_way_that_the_probe_picks(
    backend, graph, refuses_both
):
    if refuses_both:
        run = {
            "config": {"configurable": {"tone": "dry", "user_id": "ann"}, **TITLED},
            "context": {},
        }
    else:
        run = {"config": NAMED | TITLED, "context": {"tone": "dry", "user_id": "ann"}}
    assert await seen_by(graph, backend, **run) == ("ann", "Mine")


async def test_the_probe_tells_whether_context_and_configurable_may_come_together(
    backend, refuses_both, fact
):
    run = {"assistant_id": "chat", "input": say("Hi"), "config": NAMED, "context": {"tone": "dry"}}
    answer = await backend.http.post(f"/threads/{await backend.new_thread()}/runs", json=run)
    assert fact("Takes `context` beside `configurable`", answer.is_success) != refuses_both
