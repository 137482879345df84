"""`select` on state and history, which the Runtime ignores."""

import pytest

from tests.support.fixtures import one_database
from tests.support.runtime import conversation, seed

pytestmark = one_database

# What the JavaScript SDK asks for when it opens a thread.
OPENING = ["next", "tasks", "checkpoint", "parent_checkpoint", "created_at", "metadata"]


def only(state, names):
    return {name: state[name] for name in names}


@pytest.fixture
async def thread_id(alice, direct):
    return await seed(
        direct, alice.name, conversation("Hello"), graph="chat", mood={"a": 1, "b": 2}
    )


async def test_every_way_to_read_a_state_gives_only_what_is_selected(alice, direct, thread_id):
    at = (await direct.threads.get_state(thread_id))["checkpoint"]

    for where in ({}, {"checkpoint": at}, {"checkpoint_id": at["checkpoint_id"]}):
        whole = await direct.threads.get_state(thread_id, **where)
        wanted = only(whole, OPENING) | {"values": only(whole["values"], ["messages"])}
        select = [*OPENING, "values.messages"]
        assert await alice.sdk.threads.get_state(thread_id, select=select, **where) == wanted


async def test_a_history_gives_only_what_is_selected(alice, direct):
    thread_id = await alice.chat("Please approve", graph="plain")
    whole, names = await direct.threads.get_history(thread_id), ["checkpoint", "tasks"]
    wanted = [only(state, names) for state in whole]

    assert len(wanted) == 2
    assert await alice.sdk.threads.get_history(thread_id, select=names) == wanted
    assert await alice.get(f"/threads/{thread_id}/history", select=names, limit=10) == wanted
    assert await alice.sdk.threads.get_history(thread_id, select=names, limit=1) == wanted[:1]
    assert await alice.post(f"/threads/{thread_id}/history", {"select": [], "limit": 10}) == whole
    assert await alice.sdk.threads.get_history(await alice.new_thread(), select=names) == []


async def test_paths_into_values_add_up_and_what_state_lacks_is_left_out(alice, thread_id):
    async def selected(*names):
        return await alice.sdk.threads.get_state(thread_id, select=list(names))

    values = (await selected("values"))["values"]
    assert await selected("values.absent") == {"values": {}}
    assert await selected("values.mood", "values.messages", "values.absent") == {
        "values": only(values, ["mood", "messages"])
    }
    for names in (["values", "values.mood"], ["values.mood", "values"]):
        assert await selected(*names) == {"values": values}


async def test_a_title_that_state_lacks_is_shown_only_if_selected(alice, direct):
    thread_id = await seed(direct, alice.name, "Hello")
    await alice.rename(thread_id, "Mine")
    state = f"/threads/{thread_id}/state"

    assert await alice.get(state, select="values.title") == {"values": {"title": "Mine"}}
    assert list((await alice.get(state, select="values.messages"))["values"]) == ["messages"]
    assert await alice.get(state, select="next") == {"next": []}


async def test_an_empty_thread_and_a_refusal_pass_through_select(alice, bob):
    thread_id = await alice.new_thread()
    state = await alice.get(f"/threads/{thread_id}/state", select=["next", "values.messages"])
    assert (state.pop("next"), state.pop("values") or None, state) == ([], None, {})
    assert (await bob.http.get(f"/threads/{thread_id}/state?select=next")).status_code == 404


@pytest.mark.parametrize("select", [[1], {"values": True}, 7])
async def test_a_select_that_is_no_list_of_names_is_refused(alice, thread_id, select):
    refusal = await alice.post(f"/threads/{thread_id}/history", {"select": select}, 422)
    assert "select" in refusal["detail"]
