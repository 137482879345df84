"""Answers that only some Runtimes give, and messages that only some models write."""

import pytest
from aiohttp import web

from tests.proxy.bodies import RUN
from tests.proxy.paging import message
from tests.support.fixtures import one_database
from threadgate_proxy.model.messages import TEXT_CHARACTERS, for_page


@one_database
async def test_no_content_is_not_compressed(spy, spied):
    """Aegra calls its empty answers JSON. A gzip of nothing would spoil the connection."""
    user = spied.user()
    thread_id = await user.chat("Tents", graph="plain")
    [run] = await user.sdk.runs.list(thread_id)

    async def delete(request, seen):
        if seen.method == "DELETE":
            return web.Response(status=204, headers={"Content-Type": "application/json"})
        return None

    spy.intercept = delete
    answer = await user.http.delete(f"/threads/{thread_id}/runs/{run['run_id']}")
    assert (answer.status_code, answer.headers.get("Content-Encoding")) == (204, None)


@one_database
async def test_nginx_is_told_not_to_buffer_any_stream(spy, spied):
    user = spied.user()
    path = f"/threads/{await user.new_thread()}/runs/stream"

    async def stream(request, seen):
        if seen.path == path:
            return web.Response(text="event: end\n\n", content_type="text/event-stream")
        return None

    spy.intercept = stream
    assert (await user.http.post(path, json=RUN)).headers["X-Accel-Buffering"] == "no"


@one_database
@pytest.mark.parametrize("tail", ["messages", "history"])
async def test_a_thread_that_turns_out_to_be_gone_leaves_the_list(spied, direct, tail):
    user = spied.user()
    thread_id = await user.chat("Tents")
    assert await user.ids() == [thread_id]
    await direct.threads.delete(thread_id)

    assert (await user.http.get(f"/threads/{thread_id}/{tail}?limit=10")).status_code == 404
    assert await user.ids() == []


def test_long_reasoning_leaves_room_for_the_answer():
    blocks = [{"type": "thinking", "thinking": "hm " * 9000}, {"type": "text", "text": "42"}]
    shown = for_page(message("m", "ai", content=blocks))
    thinking, answer = shown["content"]
    assert (answer["text"], shown["truncated"]) == ("42", True)
    assert len(thinking["thinking"]) == TEXT_CHARACTERS - len("42")
