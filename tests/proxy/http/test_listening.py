"""Streams and WebSockets hear only their own user's threads."""

import asyncio
import json
import uuid
from contextlib import suppress

import aiohttp
import httpx
import pytest

from tests.proxy.bodies import START
from tests.support.users import say
from threadgate_contracts import keys


async def test_a_deleted_threads_events_are_not_replayed_to_the_next_owner_of_its_id(alice, bob):
    thread_id = await alice.chat("A secret", stream_resumable=True)
    await alice.sdk.threads.delete(thread_id)
    await bob.chat("Fresh", await bob.new_thread(thread_id=thread_id), stream_resumable=True)

    for since in ("-", "0-0", "10000000000000-0"):
        heard, headers = "", {"Last-Event-ID": since}
        async with bob.http.stream(
            "GET", f"/threads/{thread_id}/stream", headers=headers
        ) as stream:
            chunks = stream.aiter_text()
            while "You said: Fresh" not in heard:
                heard += await anext(chunks)
        assert "secret" not in heard


async def test_a_socket_opened_before_another_users_thread_came_and_went_is_cut(proxy, alice, bob):
    thread_id = str(uuid.uuid4())
    path, headers = f"/threads/{thread_id}/stream/events", {"x-api-key": bob.token}
    async with (
        aiohttp.ClientSession(proxy.url) as session,
        session.ws_connect(path, headers=headers) as lurker,
    ):
        await alice.post(f"/threads/{thread_id}/commands", START)
        await alice.sees(thread_id, status="idle")
        await alice.sdk.threads.delete(thread_id)
        await bob.new_thread(thread_id=thread_id)
        subscribe = {
            "id": 1,
            "method": "subscription.subscribe",
            "params": {"channels": ["values"]},
        }
        with suppress(ConnectionError):
            await lurker.send_json(subscribe)
        async with asyncio.timeout(20):
            assert "Hello" not in str([frame.data async for frame in lurker])


async def test_websocket_frames_are_checked_like_bodies(proxy, alice, bob, direct, cleanup):
    session = await cleanup.enter_async_context(aiohttp.ClientSession(proxy.url))
    thread_id = str(uuid.uuid4())

    def connect(user):
        path = f"/threads/{thread_id}/stream/events"
        return session.ws_connect(path, headers={"x-api-key": user.token})

    async def ask(socket, method, **params):
        await socket.send_json({"id": 7, "method": method, "params": params})
        while "id" not in (reply := await socket.receive_json(timeout=20)):
            pass
        return reply

    async with connect(bob) as lurker, connect(alice) as socket:
        for each in (lurker, socket):
            assert (await ask(each, "subscription.subscribe", channels=["values"]))[
                "type"
            ] == "success"
        assert (await ask(socket, "run.start", assistant_id=keys.TITLER_GRAPH))["type"] == "error"
        assert (await ask(socket, "state.fork"))["type"] == "error"
        forged = {"configurable": {"user_id": "root"}, "metadata": {keys.OWNER: bob.name}}
        reply = await ask(
            socket, "run.start", assistant_id="chat", input=say("whoami"), config=forged
        )
        assert reply["type"] == "success"
        assert (await socket.receive_json(timeout=20))["method"] == "values"
        assert (await lurker.receive(timeout=20)).type is not aiohttp.WSMsgType.TEXT

    await alice.sees(thread_id, title="whoami", status="idle")
    assert json.loads(await alice.last_answer(thread_id))["user_id"] == alice.name
    with pytest.raises(aiohttp.WSServerHandshakeError, match="404"):
        await connect(bob)


async def test_listening_on_a_free_id_does_not_hear_its_later_owner(alice, bob):
    thread_id, heard = str(uuid.uuid4()), b""
    path = f"/threads/{thread_id}/stream/events"
    async with bob.http.stream("POST", path, json={"channels": ["values"]}) as listening:
        await alice.post(f"/threads/{thread_id}/commands", START)
        with pytest.raises(httpx.TransportError):
            async for chunk in listening.aiter_raw():
                heard += chunk
    assert b"Hello" not in heard


async def test_an_open_stream_is_cut_when_its_thread_changes_owner(alice, bob, direct):
    thread_id = await alice.new_thread()
    async with alice.http.stream("GET", f"/threads/{thread_id}/stream") as listening:
        await direct.threads.update(thread_id, metadata={keys.OWNER: bob.name})
        with pytest.raises(httpx.TransportError):
            async with asyncio.timeout(20):
                await listening.aread()
    assert (await alice.http.get(f"/threads/{thread_id}")).status_code == 404
    assert await bob.sdk.threads.count() == 1
