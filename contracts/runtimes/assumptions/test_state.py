"""Copying a title into state, and knowing when that is safe."""

from uuid import uuid4

import pytest

from contracts.runtimes.steps import contents, history, python_only, thread_in
from threadgate_proxy.runtime.assistants import END, Assistants, Graph
from threadgate_proxy.runtime.client import Runtime

TITLE = {"title": "Mine", "title_source": "manual"}


@pytest.fixture
async def assistants(runtime):
    client = Runtime(runtime.url)
    yield Assistants(client)
    await client.aclose()


@pytest.mark.parametrize("name", ["chat", pytest.param("contextual", marks=python_only)])
async def test_schemas_and_drawings_show_the_title_channels_and_the_last_node(assistants, name):
    assert await assistants.graph(name) == Graph(True, "write_title")
    assert await assistants.graph("plain") == Graph(False, "agent")
    assert await assistants.graph("own_title") == Graph(False, "name_it")


async def test_assistants_are_found_by_graph_and_absent_ones_are_told_from_faults(assistants):
    chat = await assistants.of_graph("chat")
    assert (await assistants.get(chat.assistant_id)).graph_id == "chat"
    assert await assistants.has_titler()
    assert await assistants.of_graph("no_such_graph") is None
    assert await assistants.get(str(uuid4())) is None
    assert await assistants.get("no_such_graph") is None


async def test_a_write_as_the_last_node_adds_one_checkpoint_and_revives_nothing(backend):
    thread_id = await backend.chat("Hello")
    before = await history(backend, thread_id)
    await backend.sdk.threads.update_state(thread_id, TITLE, as_node="write_title")

    state = await backend.sdk.threads.get_state(thread_id)
    assert TITLE.items() <= state["values"].items()
    assert (state["next"], state["tasks"]) == ([], [])
    assert (await backend.sdk.threads.get(thread_id))["status"] == "idle"
    added = (state["checkpoint"]["checkpoint_id"], before[-1][0])
    assert await history(backend, thread_id) == [*before, added]


async def test_a_write_answers_the_id_of_its_checkpoint(backend):
    thread_id = await backend.chat("Hello")
    written = await backend.sdk.threads.update_state(thread_id, TITLE, as_node="write_title")
    assert written["checkpoint"]["checkpoint_id"] == (await history(backend, thread_id))[-1][0]


async def test_a_write_as_the_end_finishes_a_thread_that_a_write_revived(backend):
    thread_id = await backend.chat("Hello", graph="routed")
    await backend.sdk.threads.update_state(thread_id, TITLE, as_node="agent")
    assert (await backend.sdk.threads.get_state(thread_id))["next"] == ["agent"]

    await backend.post(f"/threads/{thread_id}/state", {"values": None, "as_node": END})
    state = await backend.sdk.threads.get_state(thread_id)
    assert (state["next"], state["values"]["title"]) == ([], "Mine")
    assert (await backend.sdk.threads.get(thread_id))["status"] == "idle"


@pytest.mark.parametrize("state", ["interrupted", "failed"])
async def test_an_unfinished_thread_shows_it_in_its_state(backend, latch, state):
    head = await backend.sdk.threads.get_state(await thread_in(state, backend, latch))
    assert head["next"] or head["tasks"]


async def test_a_thread_that_never_ran_has_no_checkpoint(backend):
    head = await backend.sdk.threads.get_state(await backend.new_thread())
    assert not (head.get("checkpoint") or {}).get("checkpoint_id")


async def test_checkpoint_ids_grow_with_time(backend):
    thread_id = await backend.chat("Hello")
    for _ in range(3):
        await backend.sdk.threads.update_state(thread_id, TITLE, as_node="write_title")
    await backend.chat("Again", thread_id)

    descents = [(id_, parent) for id_, parent in await history(backend, thread_id) if parent]
    assert len(descents) > 6
    assert all(parent < id_ for id_, parent in descents)


async def test_a_run_continues_from_the_checkpoint_that_it_names(backend):
    thread_id = await backend.chat("One")
    checkpoint = (await backend.sdk.threads.get_state(thread_id))["checkpoint"]
    await backend.chat("Two", thread_id)
    await backend.chat("Three", thread_id, checkpoint=checkpoint)
    assert (await contents(backend, thread_id))[::2] == ["One", "Three"]
