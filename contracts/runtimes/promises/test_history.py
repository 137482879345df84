"""4. Titles take no room in a history, so a client can edit as far back as without them."""

import asyncio
from itertools import pairwise

from contracts.runtimes.steps import contents, wait_for_state_title
from tests.support.users import say

TURNS = ["Plan Porto", "And Braga"]


def texts(state):
    return [message["content"] for message in (state["values"] or {}).get("messages", [])]


def steps(history):
    return [(texts(state), state["next"]) for state in history]


async def titled_and_renamed(user, backend):
    thread_id = await user.chat(TURNS[0])
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    await user.chat(TURNS[1], thread_id)
    await user.rename(thread_id, "Mine")
    await wait_for_state_title(backend, thread_id, "Mine", "manual")
    return thread_id


async def without_plugin(backend):
    thread_id = await backend.new_thread()
    for text in TURNS:
        await backend.sdk.runs.wait(thread_id, "plain", input=say(text))
    return await backend.sdk.threads.get_history(thread_id, limit=100)


async def test_a_history_reaches_as_far_back_as_with_no_plugin(alice, backend):
    thread_id, bare = await asyncio.gather(
        titled_and_renamed(alice, backend), without_plugin(backend)
    )
    path = f"/threads/{thread_id}/history"
    history = await alice.sdk.threads.get_history(thread_id, limit=len(bare))
    assert steps(history) == steps(bare)
    assert history[0]["values"]["title"] == "Mine"
    for state, parent in pairwise(history):
        assert state["parent_checkpoint"]["checkpoint_id"] == parent["checkpoint"]["checkpoint_id"]

    for place in (0, 3):
        checkpoint, older = history[place]["checkpoint"], history[place + 1 : place + 3]
        id_ = checkpoint["checkpoint_id"]
        # Python's SDK takes the first two, and JavaScript's the third.
        for before in (id_, checkpoint, {"configurable": {"checkpoint_id": id_}}):
            assert await alice.post(path, {"limit": 2, "before": before}) == older
        assert await alice.get(path, limit=2, before=id_) == older

    first_seen = [state for state in history if TURNS[1] in texts(state)][-1]
    await alice.chat("Edited", thread_id, checkpoint=first_seen["parent_checkpoint"])
    assert (await contents(alice, thread_id))[::2] == [TURNS[0], "Edited"]
