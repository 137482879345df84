"""Titles take no room in a history, so a client can edit as far back as it could without them."""

import asyncio
import json
import subprocess
from itertools import pairwise

import pytest

from tests.proxy.http.test_transparency import js_folder  # noqa: F401 (a fixture)
from tests.proxy.service.titles.helpers import reaches_state, shared_runtime
from tests.support.fixtures import one_database
from tests.support.users import say
from threadgate_contracts import keys

pytestmark = [shared_runtime, one_database]

TURNS = ["Plan Porto", "And Braga", "And Faro"]
GRAPHS = pytest.mark.parametrize(("graph", "bare"), [("chat", "plain"), ("agent", "bare_agent")])


def texts(state):
    return [message["content"] for message in state["values"].get("messages", [])]


def steps(history):
    return [(texts(state), state["next"]) for state in history]


def assert_is_one_line(history):
    for state, parent in pairwise(history):
        assert state["parent_checkpoint"]["checkpoint_id"] == parent["checkpoint"]["checkpoint_id"]
        assert state["parent_checkpoint_id"] == parent["checkpoint_id"]


async def talk(client, graph, **options):
    thread_id = (await client.threads.create(**options))["thread_id"]
    for text in TURNS:
        await client.runs.wait(thread_id, graph, input=say(text))
    return thread_id


async def talk_and_rename(user, direct, graph):
    thread_id = await user.new_thread()
    for text in TURNS:
        await user.chat(text, thread_id, graph)
        if text == TURNS[0]:
            await reaches_state(direct, thread_id, "Model title", "auto")
        for name in ("Draft", text):
            await user.rename(thread_id, name)
            await reaches_state(direct, thread_id, name, "manual")
    return thread_id


@GRAPHS
async def test_a_history_is_that_of_a_graph_with_no_plugin(alice, direct, graph, bare):
    thread_id, bare_id = await asyncio.gather(
        talk_and_rename(alice, direct, graph), talk(direct, bare)
    )
    for limit in (1, 2, 3, 4, 7, 10, 100):
        history = await alice.sdk.threads.get_history(thread_id, limit=limit)
        assert steps(history) == steps(await direct.threads.get_history(bare_id, limit=limit))
        assert_is_one_line(history)
        assert history[0]["values"]["title"] == TURNS[-1]

    by_get = await alice.get(f"/threads/{thread_id}/history", limit=7)
    assert steps(by_get) == steps(history[:7])

    paged, before = [], None
    while page := await alice.sdk.threads.get_history(thread_id, limit=2, before=before):
        paged, before = paged + page, page[-1]["checkpoint_id"]
    assert steps(paged) == steps(history)
    assert_is_one_line(paged)


@GRAPHS
async def test_so_is_that_of_a_thread_from_before_the_proxy(alice, direct, graph, bare):
    thread_id, bare_id = await asyncio.gather(
        talk(direct, graph, metadata={keys.OWNER: alice.name}), talk(direct, bare)
    )
    await alice.sees(thread_id)
    history = await alice.sdk.threads.get_history(thread_id, limit=8)
    assert steps(history) == steps(await direct.threads.get_history(bare_id, limit=8))
    assert_is_one_line(history)


@GRAPHS
async def test_an_edit_makes_one_branch_at_the_edited_message(alice, direct, graph, bare):
    thread_id = await talk_and_rename(alice, direct, graph)
    history = await alice.sdk.threads.get_history(thread_id, limit=100)
    first_seen = [state for state in history if TURNS[1] in texts(state)][-1]

    await alice.chat("Edited", thread_id, graph, checkpoint=first_seen["parent_checkpoint"])

    history = await alice.sdk.threads.get_history(thread_id, limit=100)
    assert texts(history[0])[::2] == [TURNS[0], "Edited"]
    parents = [state["parent_checkpoint_id"] for state in history[:-1]]
    assert set(parents) <= {state["checkpoint_id"] for state in history}
    assert len(parents) - len(set(parents)) == 1


async def test_a_clients_own_state_write_stays_in_the_history(alice, direct):
    thread_id = await alice.chat("Plan Porto")
    await reaches_state(direct, thread_id, "Model title", "auto")
    await alice.sdk.threads.update_state(thread_id, {"mood": "calm"})
    await alice.chat("More", thread_id)
    history = await alice.sdk.threads.get_history(thread_id, limit=100)
    ends = [state["values"].get("mood") for state in history if not state["next"]]
    assert ends == ["calm", "calm", None]


async def test_the_javascript_sdk_edits_the_first_of_two_messages(
    proxy,
    alice,
    runtime,
    js_folder,  # noqa: F811
):
    async def edit(url, graph):
        node = await asyncio.create_subprocess_exec(
            "node", "edit.mjs", url, alice.token, graph, cwd=js_folder, stdout=subprocess.PIPE
        )
        return json.loads((await node.communicate())[0])

    through, bare, straight = await asyncio.gather(
        edit(proxy.url, "agent"), edit(runtime.url, "bare_agent"), edit(runtime.url, "agent")
    )
    assert through == bare == ["Edited", "You said: Edited"]
    # The case is a hard one: with no proxy, the plugin's checkpoints put the start out of reach.
    assert straight != bare
