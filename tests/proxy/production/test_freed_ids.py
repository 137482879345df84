"""A Runtime that deletes a thread's checkpoints some time after the thread."""

import pytest
from aiohttp import web

from tests.support.users import say

RUN = {"assistant_id": "chat", "input": say("Mine now")}


@pytest.fixture
async def freed(spied, spy, direct):
    """The id of a deleted thread whose state the Runtime still gives once the id is taken."""
    ann = spied.user()
    thread_id = await ann.chat("SECRET")
    state = await direct.threads.get_state(thread_id)
    await ann.sdk.threads.delete(thread_id)

    async def with_old_checkpoints(request, seen):
        is_taken = (await direct.http.client.get(f"/threads/{thread_id}")).is_success
        if is_taken and seen.path == f"/threads/{thread_id}/state":
            return web.json_response(state)
        if is_taken and seen.path == f"/threads/{thread_id}/history":
            return web.json_response([state])
        return None

    spy.intercept = with_old_checkpoints
    return thread_id


async def test_the_id_is_refused_until_its_checkpoints_are_gone(spied, spy, direct, freed):
    bob = spied.user()
    for if_exists in ("raise", "do_nothing"):
        await bob.post("/threads", {"thread_id": freed, "if_exists": if_exists}, 409)
    await bob.post(f"/threads/{freed}/runs/wait", {**RUN, "if_not_exists": "create"}, 409)
    assert (await bob.http.get(f"/threads/{freed}/state")).status_code == 404
    assert await direct.threads.search(ids=[freed]) == []

    spy.intercept = None
    await bob.chat("Mine now", await bob.new_thread(thread_id=freed))
    assert await bob.titles() == ["Mine now"]


async def test_its_state_cannot_be_read_while_it_is_being_checked(spied, spy, freed):
    bob, with_old_checkpoints, meanwhile = spied.user(), spy.intercept, []

    async def read_meanwhile(request, seen):
        if seen.path.endswith(("/state", "/history")) and not meanwhile:
            meanwhile.append(None)
            meanwhile.append(await bob.http.get(f"/threads/{freed}/state"))
        return await with_old_checkpoints(request, seen)

    spy.intercept = read_meanwhile
    await bob.post("/threads", {"thread_id": freed}, 409)
    assert "SECRET" not in meanwhile[1].text


async def test_a_check_that_fails_does_not_hand_over_the_id(spied, spy, freed):
    bob, with_old_checkpoints = spied.user(), spy.intercept

    async def fail(request, seen):
        return web.Response(status=503) if seen.path.endswith(("/state", "/history")) else None

    spy.intercept = fail
    assert not (await bob.http.post("/threads", json={"thread_id": freed})).is_success
    spy.intercept = with_old_checkpoints
    assert (await bob.http.get(f"/threads/{freed}/state")).status_code == 404
