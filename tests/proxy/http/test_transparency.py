"""Existing clients change only their URL and token."""

import asyncio
import base64
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import httpx
import pytest
from aiohttp import web
from langgraph_sdk.errors import NotFoundError

from tests.support.postgres import missing
from tests.support.users import eventually, say, token_for
from threadgate_proxy.model.errors import Unavailable
from threadgate_proxy.store.index import Index

ORIGIN = "https://app.example.com"


def texts(values):
    return [message["content"] for message in values["messages"]]


async def whole_chat(sdk):
    seen = {}
    thread_id = (await sdk.threads.create(metadata={"app": "test"}))["thread_id"]
    modes = ["values", "updates", "messages-tuple"]
    stream = sdk.runs.stream(thread_id, "chat", input=say("Hello"), stream_mode=modes)
    seen["stream"] = [part.event async for part in stream]

    async def leave_at_first_tick(text, **options):
        stream = sdk.runs.stream(
            thread_id, "chat", input=say(text), stream_mode="custom", **options
        )
        run_id, tick = (await anext(stream)).data["run_id"], await anext(stream)
        await stream.aclose()
        return run_id, tick.id

    run_id, last_id = await leave_at_first_tick("ticks:20", stream_resumable=True)
    rest = sdk.runs.join_stream(thread_id, run_id, last_event_id=last_id)
    seen["resumed"] = [part.data["tick"] async for part in rest if part.event == "custom"]

    run_id, _ = await leave_at_first_tick("ticks:400", on_disconnect="cancel")
    await sdk.runs.join(thread_id, run_id)
    seen["cancelled"] = (await sdk.runs.get(thread_id, run_id))["status"]

    await sdk.runs.wait(thread_id, "chat", input=say("approve it"))
    seen["paused"] = (await sdk.threads.get(thread_id))["status"]
    seen["approved"] = texts(await sdk.runs.wait(thread_id, "chat", command={"resume": "yes"}))

    history = await sdk.threads.get_history(thread_id, limit=100)
    first_end = [state for state in history if not state["next"]][-1]["checkpoint"]
    edited = await sdk.runs.wait(thread_id, "chat", input=say("Edited"), checkpoint=first_end)
    seen["edited"] = texts(edited)

    copy = await sdk.http.post(f"/threads/{thread_id}/copy", json=None)
    seen["copied"] = texts((await sdk.threads.get_state(copy["thread_id"]))["values"])
    await sdk.threads.delete(thread_id)
    with pytest.raises(NotFoundError):
        await sdk.threads.get(thread_id)

    for transport in ("sse", "websocket"):
        # The SDK leaves its client's headers off a WebSocket.
        headers = {"Authorization": sdk.http.client.headers.get("Authorization", "none")}
        async with sdk.threads.stream(
            assistant_id="chat", transport=transport, headers=headers
        ) as thread:
            await thread.run.start(input=say("approve it"))
            await eventually(lambda thread=thread: thread.interrupted)
            await thread.run.respond("yes")

            async def is_answered(thread_id=thread.thread_id):
                found = await sdk.threads.get(thread_id)
                return found["status"] == "idle" and found

            seen[transport] = texts((await eventually(is_answered))["values"])
    return seen


def assert_is_a_whole_chat(seen):
    assert seen["resumed"] == list(range(1, 20))
    assert (seen["cancelled"], seen["paused"]) == ("interrupted", "interrupted")
    assert seen["approved"][-1] == "The tool ran."
    assert seen["copied"] == ["Hello", "You said: Hello", "Edited", "You said: Edited"]
    assert len(seen["sse"]) == len(seen["websocket"]) == 2


@pytest.mark.filterwarnings("ignore:.*threads.stream.*:DeprecationWarning")
async def test_the_python_sdk_sees_the_same_chat(alice, direct):
    through, straight = await asyncio.gather(whole_chat(alice.sdk), whole_chat(direct))
    assert through == straight
    assert_is_a_whole_chat(through)


@pytest.fixture(scope="session")
def js_folder(tmp_path_factory):
    npm = shutil.which("npm") or missing("npm")
    folder = shutil.copytree(Path(__file__).with_name("js"), tmp_path_factory.mktemp("js") / "app")
    subprocess.run([npm, "ci", "--silent", "--ignore-scripts"], cwd=folder, check=True)
    return folder


@pytest.mark.xdist_group("javascript")
async def test_the_javascript_sdk_sees_the_same_chat(proxy, alice, runtime, js_folder):
    async def chat(url):
        node = await asyncio.create_subprocess_exec(
            "node", "chat.mjs", url, alice.token, cwd=js_folder, stdout=subprocess.PIPE
        )
        return json.loads((await node.communicate())[0])

    through, straight = await asyncio.gather(chat(proxy.url), chat(runtime.url))
    assert through == straight
    assert_is_a_whole_chat(through)


async def test_a_stream_passes_unbuffered_and_byte_for_byte(spy, spied):
    parts = [b": heartbeat\r\n\r\n", b"id: 1\nevent: x\ndata: \xff\xe2", b"\x82\xac\n\n"]
    next_part, user = asyncio.Semaphore(0), spied.user()
    thread_id = await user.new_thread()
    location = f"/threads/{thread_id}/runs/{uuid.uuid4()}/stream"

    async def scripted(request, seen):
        if not seen.path.endswith("/runs/stream"):
            return None
        headers = {"Location": spy.url + location, "Set-Cookie": "a=b"}
        response = web.StreamResponse(headers={**headers, "Access-Control-Allow-Origin": "*"})
        await response.prepare(request)
        for part in parts:
            await next_part.acquire()
            await response.write(part)
        return response

    spy.intercept = scripted
    run = {"assistant_id": "chat", "input": say("Hello")}
    async with user.http.stream("POST", f"/threads/{thread_id}/runs/stream", json=run) as response:
        assert response.headers["location"] == location
        assert not {"set-cookie", "access-control-allow-origin"} & response.headers.keys()
        chunks = response.aiter_raw()
        for part in parts:
            next_part.release()
            assert await anext(chunks) == part


async def test_a_long_line_and_a_large_upload_pass_intact(alice, direct):
    thread_id = await alice.new_thread()
    stream = alice.sdk.runs.stream(thread_id, "chat", input=say("bytes:2097152"))
    assert texts([p.data async for p in stream if p.event == "values"][-1])[-1] == "x" * 2**21

    data = base64.b64encode(os.urandom(30_000_000 * 3 // 4)).decode()
    content = [{"type": "text", "text": "Read this"}, {"type": "file", "base64": data}]
    upload = await alice.chat(content, graph="plain", stream_mode="updates")
    stored = (await direct.threads.get(upload))["values"]["messages"][0]["content"][1]["base64"]
    assert hashlib.sha256(stored.encode()).digest() == hashlib.sha256(data.encode()).digest()
    assert (await alice.titles())[0] == "Read this"
    for id_ in (thread_id, upload):
        await alice.sdk.threads.delete(id_)


async def test_a_compressed_body_is_forwarded_inflated(alice):
    body = gzip.compress(json.dumps({"metadata": {"a": "b" * 500}}).encode())
    response = await alice.http.post("/threads", content=body, headers={"Content-Encoding": "gzip"})
    assert response.json()["metadata"]["a"] == "b" * 500


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_silent_ten_minute_stream_lives(spy, spied):
    async def silent(request, seen):
        if not seen.path.endswith("/stream"):
            return None
        response = web.StreamResponse()
        await response.prepare(request)
        await asyncio.sleep(610)
        await response.write(b"data: at last\n\n")
        return response

    spy.intercept = silent
    user = spied.user()
    response = await user.http.post("/runs/stream", json={"assistant_id": "chat"}, timeout=None)
    assert response.content == b"data: at last\n\n"


async def test_a_token_that_expires_mid_run_does_not_cut_its_stream(proxy, alice, latch):
    thread_id = await alice.new_thread()
    brief = {"Authorization": f"Bearer {token_for(alice.name, seconds=2)}"}
    turn = asyncio.create_task(alice.chat(f"hold:{latch.name}", thread_id, headers=brief))

    async def has_expired():
        return (await alice.http.get("/previews", headers=brief)).status_code == 401

    await eventually(has_expired)
    latch.release()
    await turn
    assert await alice.last_answer(thread_id) == f"You said: hold:{latch.name}"


async def test_a_broken_upstream_shows_as_broken(spy, spied):
    async def breaking(request, seen):
        if not seen.path.endswith("/stream"):
            return None
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"data: 1\n\n")
        request.transport.close()
        return response

    spy.intercept = breaking
    with pytest.raises(httpx.TransportError):
        await spied.user().http.post("/runs/stream", json={"assistant_id": "chat"})


@pytest.mark.parametrize("tail", ["runs", "runs/stream", "commands"])
async def test_a_run_whose_answer_is_lost_gets_a_status_that_no_sdk_retries(
    spy, spied, direct, tail
):
    async def losing(request, seen):
        if request.method != "POST" or not seen.path.endswith(tail):
            return None
        async with spy.send_on(request, seen):
            request.transport.close()
        return web.Response()

    spy.intercept = losing
    user = spied.user()
    thread_id, run = await user.new_thread(), {"assistant_id": "chat", "input": say("Once")}
    body = {"id": 1, "method": "run.start", "params": run} if tail == "commands" else run
    assert (
        "may have taken" in (await user.post(f"/threads/{thread_id}/{tail}", body, 409))["detail"]
    )
    await user.sees(thread_id, title="Once", status="idle")
    assert len(await direct.runs.list(thread_id)) == 1


async def test_an_index_that_fails_after_a_run_was_accepted_does_not_fail_it(
    spy, spied, monkeypatch
):
    def broken(*_, **__):
        raise Unavailable("The index failed.")

    async def break_the_index(request, seen):
        if seen.path.endswith("/runs/wait"):
            monkeypatch.setattr(Index, "editing", broken)
            monkeypatch.setattr(Index, "write", broken)

    spy.intercept = break_the_index
    user = spied.user()
    thread_id = await user.new_thread()
    values = await user.sdk.runs.wait(thread_id, "chat", input=say("Once"))
    assert texts(values) == ["Once", "You said: Once"]
    monkeypatch.undo()
    await user.sees(thread_id, title="Once", status="idle")


async def test_cors_is_for_the_configured_origins_on_errors_and_streams_too(start_proxy):
    user = (await start_proxy(cors_origins=ORIGIN)).user()
    asking = {"Origin": ORIGIN, "Access-Control-Request-Method": "POST", "Authorization": ""}
    asking["Access-Control-Request-Headers"] = "last-event-id"

    preflight = await user.http.options(f"/threads/{uuid.uuid4()}/title", headers=asking)
    assert preflight.status_code == 204
    assert "last-event-id" in preflight.headers["access-control-allow-headers"]
    for path in ("/previews", "/previews/events", "/info", f"/threads/{uuid.uuid4()}"):
        async with user.http.stream("GET", path, headers={"Origin": ORIGIN}) as response:
            assert response.headers["access-control-allow-origin"] == ORIGIN
            assert "content-location" in response.headers["access-control-expose-headers"]
    for method in ("OPTIONS", "GET"):
        other = {**asking, "Origin": "https://elsewhere.example.com"}
        response = await user.http.request(method, "/info", headers=other)
        assert "access-control-allow-origin" not in response.headers
