"""Past a limit: a quick 4xx that names it."""

import asyncio
import gzip
import json
import tracemalloc
from contextlib import AsyncExitStack

import pytest

from tests.proxy.bodies import CRON
from tests.support.users import SECRET, User, eventually, say
from threadgate_demo.servers import proxy_server

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


async def refusal(user, path, status, **request):
    response = await user.http.post(path, **request)
    assert response.status_code == status, response.text
    return response.json()["detail"]


async def test_a_body_is_limited_as_sent_and_as_inflated(start_proxy):
    user = (await start_proxy(max_body_bytes=1_000_000)).user()
    large = b'{"a": "' + b"x" * 1_000_000 + b'"}'
    bomb = gzip.compress(b" " * 200_000_000, 1)

    async def unannounced():
        yield large

    assert "MAX_BODY_BYTES" in await refusal(user, "/threads", 413, content=large)
    assert "MAX_BODY_BYTES" in await refusal(user, "/threads", 413, content=unannounced())
    tracemalloc.start()
    try:
        detail = await refusal(
            user, "/threads", 413, content=bomb, headers={"Content-Encoding": "gzip"}
        )
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "MAX_BODY_BYTES" in detail
    assert peak < 20_000_000
    assert await user.sdk.threads.count() == 0


async def test_json_is_limited_in_depth_and_in_number_of_values(alice):
    assert "depth" in await refusal(alice, "/runs", 422, content=b"[" * 100_000)
    assert "values" in await refusal(alice, "/runs", 413, content=b"[" + b"[]," * 600_000)
    text = "[{," * 400_000  # inside a string, these are only text
    assert (await alice.rename(await alice.new_thread(), text[:3000]))["title"].startswith("[{,")
    assert await alice.post("/threads/count", {"unknown": text}) == 1


async def test_metadata_is_limited_also_when_it_grows_by_patches(alice):
    half = "x" * 40_000
    run = {"assistant_id": "chat", "config": {"metadata": {"a": half, "b": half}}}
    assert "MAX_METADATA_BYTES" in await refusal(alice, "/runs", 413, json=run)
    thread_id = await alice.new_thread(metadata={"a": half})
    response = await alice.http.patch(f"/threads/{thread_id}", json={"metadata": {"b": half}})
    assert response.status_code == 413
    await alice.sdk.threads.delete(thread_id)


@pytest.mark.parametrize("holder", ["thread", "cron"])
async def test_metadata_is_limited_when_a_nested_object_grows(alice, holder):
    path = f"/threads/{await alice.new_thread()}"
    if holder == "cron":
        path = f"/runs/crons/{(await alice.post('/runs/crons', CRON))['cron_id']}"
    patches = [{"metadata": {"notes": {name: "x" * 40_000}}} for name in "abc"]

    assert [(await alice.http.patch(path, json=p)).status_code for p in patches] == [200, 200, 413]
    assert (await alice.http.patch(path, json={"metadata": {"notes": None}})).status_code == 200


async def test_each_user_has_a_rate_of_their_own(start_proxy):
    proxy = await start_proxy(requests_per_minute=3)
    eager, other = proxy.user(), proxy.user()
    answers = [await eager.http.get("/previews") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert "REQUESTS_PER_MINUTE" in answers[-1].json()["detail"]
    assert 0 < int(answers[-1].headers["retry-after"]) <= 20
    assert await other.previews() == []


async def test_open_streams_are_limited_and_given_back(start_proxy):
    proxy = await start_proxy(max_open_streams=2)
    eager, other = proxy.user(), proxy.user()
    async with AsyncExitStack() as streams:
        for _ in range(2):
            await streams.enter_async_context(eager.events())
        assert "MAX_OPEN_STREAMS" in await refusal(eager, "/runs/stream", 429)
        assert await other.previews() == []
    await eventually(lambda: not proxy.gateway.open_requests)
    assert await eager.previews() == []


async def test_runs_under_way_are_limited(alice, monkeypatch):
    monkeypatch.setattr("threadgate_proxy.store.admissions.MAX_OPEN_RUNS", 2)
    thread_id, run = await alice.new_thread(), {"assistant_id": "chat", "after_seconds": 60}
    for _ in range(2):
        await alice.post(f"/threads/{thread_id}/runs", run)
    assert "2 runs" in await refusal(alice, f"/threads/{thread_id}/runs", 429, json=run)
    await alice.sdk.threads.delete(thread_id)
    await alice.chat("There is room again")


async def test_tokens_titles_and_messages_never_reach_the_logs(runtime, database_url, tmp_path):
    settings = {"runtime_url": runtime.url, "jwt_secret": SECRET, "database_url": database_url}
    with proxy_server(tmp_path, **settings) as server:
        user = User(server.url)
        async with user.http:
            thread_id = await user.chat("PRIVATE message, and fail")
            await user.rename(thread_id, "PRIVATE title")
            await user.previews(q="PRIVATE")
            await user.post(f"/threads/{thread_id}/title", {"PRIVATE": 1}, 422)
            await user.post(
                "/runs", {"assistant_id": "chat", "input": say("PRIVATE"), "durability": 1}, 422
            )
            await user.post("/PRIVATE", status=403)
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(f"GET /PRIVATE HTTP/1.1\r\nBad Header: {user.token}\r\n\r\n".encode())
        assert b" 400 " in await reader.readline()
        writer.close()

    log = server.log.read_text()
    assert "/threads/{thread_id}/title" in [
        json.loads(line).get("route") for line in log.splitlines()
    ]
    assert "PRIVATE" not in log
    assert user.token.rpartition(".")[2] not in log
