"""A balancer's passing 404 or 503 is never taken for a fact."""

import re
import secrets

import pytest
from aiohttp import web

from tests.support.fixtures import one_database
from tests.support.runtime import seed
from tests.support.users import eventually, say

pytestmark = one_database


def answer_once(spy, status, pattern):
    """Returns a list that gains the request once it has come."""
    hit = []

    async def stray(request, seen):
        if not hit and re.fullmatch(pattern, f"{seen.method} {seen.path}"):
            hit.append(seen)
            return web.json_response({"detail": "Not here"}, status=status)
        return None

    spy.intercept = stray
    return hit


@pytest.mark.parametrize("way", ["delete", "prune"])
async def test_a_deletion_succeeds_only_once_the_thread_is_gone(spy, spied, direct, way):
    user = spied.user()
    await user.rename(thread_id := await user.new_thread(), "Doomed")

    def delete():
        if way == "prune":
            return user.http.post("/threads/prune", json={"thread_ids": [thread_id]})
        return user.http.delete(f"/threads/{thread_id}")

    hit = answer_once(spy, 404, f"DELETE /threads/{thread_id}")
    response = await delete()
    assert hit
    if not response.is_success:
        assert response.status_code >= 500
        assert await user.titles() == ["Doomed"]
        assert (await delete()).is_success
    assert await direct.threads.search(ids=[thread_id]) == []
    assert await user.titles() == []


@pytest.mark.parametrize("status", [404, 503])
@pytest.mark.parametrize(
    "request_line",
    [
        pytest.param("GET /assistants/{assistant_id}", id="assistant"),
        pytest.param("GET /assistants/.*/schemas", id="schemas"),
        pytest.param("POST /threads/(?!{thread_id}).*/runs", id="context probe"),
    ],
)
async def test_the_next_run_is_sent_as_if_nothing_had_happened(
    spy, proxy_running, direct, status, request_line
):
    [assistant] = await direct.assistants.search(
        graph_id="contextual", metadata={"created_by": "system"}
    )
    name, assistant_id = f"user-{secrets.token_hex(4)}", assistant["assistant_id"]
    thread_id = await seed(direct, name)
    path = f"/threads/{thread_id}/runs"
    run = {"assistant_id": assistant_id, "input": say("Hello"), "context": {"tone": "dry"}}
    run |= {"after_seconds": 600, "multitask_strategy": "enqueue"}

    async def as_sent(user):
        await user.post(path, run)
        return [seen.body for seen in spy.seen if (seen.method, seen.path) == ("POST", path)][-1]

    async with proxy_running(runtime_url=spy.url) as proxy:
        undisturbed = await as_sent(proxy.user(name))
    pattern = request_line.format(assistant_id=assistant_id, thread_id=thread_id)
    hit = answer_once(spy, status, pattern)
    async with proxy_running(runtime_url=spy.url) as proxy:
        user = proxy.user(name)
        await user.http.post(path, json=run)
        assert hit
        assert await as_sent(user) == undisturbed
        await user.sdk.threads.delete(thread_id)


@pytest.mark.parametrize("status", [404, 503])
@pytest.mark.parametrize("request_line", ["POST /assistants/search", "GET /assistants/.*/graph"])
async def test_the_next_rename_reaches_state(spy, spied, direct, status, request_line):
    user = spied.user()
    thread_id = await seed(direct, user.name, "Hello", graph="chat")
    hit = answer_once(spy, status, request_line)
    await user.rename(thread_id, "First")
    assert hit
    await user.rename(thread_id, "Second")

    async def is_copied():
        return (await direct.threads.get_state(thread_id))["values"].get("title") == "Second"

    await eventually(is_copied, 5)
