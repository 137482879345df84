"""Forwarded answers are compressed, and decode to the bytes that the Runtime sent."""

import asyncio
import json
import random
import zlib
from contextlib import AsyncExitStack
from functools import partial

import brotli
import httpx
import pytest
import zstandard
from aiohttp import web

from tests.proxy.bodies import RUN
from tests.proxy.paging import message, thread_of, write
from tests.support.fixtures import one_database
from tests.support.users import eventually, say

pytestmark = one_database

CODINGS = ("zstd", "br", "gzip")


def drained(decompressor, piece):
    whole = decompressor.process(piece)
    while not decompressor.is_finished() and (more := decompressor.process(b"")):
        whole += more
    return whole


DECODERS = {
    # Browsers refuse a larger window.
    "zstd": lambda: zstandard.ZstdDecompressor(max_window_size=2**23).decompressobj().decompress,
    "br": lambda: partial(drained, brotli.Decompressor()),
    "gzip": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS).decompress,
    None: lambda: bytes,
}
EVENT_STREAM = {"Content-Type": "text/event-stream"}


def noise(size, seed=0):
    """Text that does not repeat, and that no coding shrinks below half."""
    return random.Random(seed).randbytes(size // 2).hex()


def is_same(one, other):
    """From one read to the next, the Runtime puts some keys in another order."""
    return len(one) == len(other) and json.loads(one) == json.loads(other)


async def fetch(user, method, path, accepted, headers=None, **options):
    """The coding, the bytes on the wire, and those bytes decoded."""
    headers = {"Accept-Encoding": accepted, **(headers or {})}
    async with user.http.stream(method, path, headers=headers, **options) as response:
        wire = b"".join([chunk async for chunk in response.aiter_raw()])
    assert response.status_code == 200
    coding = response.headers.get("Content-Encoding")
    if coding:
        assert "accept-encoding" in response.headers["Vary"].lower()
    return coding, wire, DECODERS[coding]()(wire)


@pytest.fixture
async def long_thread(alice):
    thread_id = await thread_of(alice, [message("long", content=noise(300_000))])
    for number in range(9):
        await write(alice, thread_id, [message(f"m{number}")])
    return thread_id


async def test_a_history_decodes_to_what_it_was_and_costs_one_state(alice, direct, long_thread):
    path, body = f"/threads/{long_thread}/history", {"limit": 10}
    original = (await direct.http.client.post(path, json=body)).content
    assert len(original) > 3_000_000

    for coding in CODINGS:
        used, wire, decoded = await fetch(alice, "POST", path, coding, json=body)
        assert (used, is_same(decoded, original)) == (coding, True)
        assert len(wire) < (len(original) * 0.7 if coding == "gzip" else 200_000)


@pytest.mark.parametrize("coding", ["zstd", "br"])
async def test_a_stream_of_values_costs_one_state(alice, coding):
    thread_id = await thread_of(alice, [message("long", content=noise(300_000))])
    run = {"assistant_id": "chat", "input": say("Hello"), "stream_mode": "values"}
    used, wire, decoded = await fetch(
        alice, "POST", f"/threads/{thread_id}/runs/stream", coding, {"User-Agent": "app"}, json=run
    )
    assert (used, decoded.count(noise(300_000).encode())) == (coding, 3)
    assert len(wire) < 200_000


async def test_the_coding_follows_accept_encoding(alice):
    state = f"/threads/{await thread_of(alice, [message('m', content=noise(5000))])}/state"
    wanted = {
        "gzip, deflate, br, zstd": "zstd",
        "gzip, deflate, br": "br",
        "deflate, gzip": "gzip",
        "GZip": "gzip",
        "zstd;q=0.5, br;q=0.8, gzip": "gzip",
        "zstd; q=0, br ;q=0.000, gzip;q=0.001": "gzip",
        "*": "gzip",
        "*, br": "br",
        "gzip;q=0": None,
        "*;q=0": None,
        "identity": None,
        "deflate, brand-new": None,
        "": None,
    }
    answers = {accepted: await fetch(alice, "GET", state, accepted) for accepted in wanted}
    assert {accepted: coding for accepted, (coding, _, _) in answers.items()} == wanted
    assert all(is_same(decoded, answers[""][2]) for _, _, decoded in answers.values())
    for nonsense in ("gzip;q=high", ";;,,=", "br;q=nan", "zstd;q=-1;q=2"):
        assert is_same((await fetch(alice, "GET", state, nonsense))[2], answers[""][2])


async def test_small_answers_and_custom_routes_are_left_alone(spy, start_proxy):
    async def own_route(request, seen):
        return web.json_response("a" * 100_000) if seen.path == "/files/a" else None

    spy.intercept = own_route
    user = (await start_proxy(runtime_url=spy.url, custom_routes="GET /files/*")).user()
    for path in (f"/threads/{await user.new_thread()}", "/files/a"):
        assert (await fetch(user, "GET", path, "zstd, br, gzip"))[0] is None


async def test_with_a_cookie_only_requests_whose_origin_was_checked_are_compressed(start_proxy):
    proxy = await start_proxy(token_cookie="session")
    user = proxy.user()
    thread_id = await thread_of(user, [message("m", content=noise(5000))])
    user.http.headers = {"Cookie": f"session={user.token}"}

    for path in (f"/threads/{thread_id}/state", f"/threads/{thread_id}/messages"):
        for checked in ({"Origin": proxy.url}, {"Sec-Fetch-Site": "same-origin"}):
            assert (await fetch(user, "GET", path, "gzip", checked))[0] == "gzip"
        assert (await fetch(user, "GET", path, "zstd, br, gzip"))[0] is None
        refused = await user.http.get(path, headers={"Sec-Fetch-Site": "cross-site"})
        assert refused.status_code == 403


def script_streams(spy, play):
    async def scripted(request, seen):
        if not seen.path.endswith("/runs/stream"):
            return None
        response = web.StreamResponse(headers=EVENT_STREAM)
        await response.prepare(request)
        await play(request, response)
        return response

    spy.intercept = scripted


async def open_stream(user, accepted):
    path = f"/threads/{await user.new_thread()}/runs/stream"
    return user.http.stream(
        "POST", path, json=RUN, headers={"Accept-Encoding": accepted, "User-Agent": "app"}
    )


@pytest.mark.parametrize("coding", CODINGS)
async def test_each_event_can_be_decoded_before_the_next_is_sent(spy, spied, coding):
    large = f"data: {noise(1_500_000)}\n\n".encode()
    parts = [b": heartbeat\r\n\r\n", b"data: \xff\xe2", b"\x82\xac\n\n", large, b"data: 1\n\n"]
    next_part = asyncio.Semaphore(0)

    async def play(request, response):
        for part in parts:
            await next_part.acquire()
            await response.write(part)

    script_streams(spy, play)
    async with asyncio.timeout(20), await open_stream(spied.user(), coding) as response:
        assert response.headers["Content-Encoding"] == coding
        chunks, decode = response.aiter_raw(), DECODERS[coding]()
        for part in parts:
            next_part.release()
            got = b""
            while len(got) < len(part):
                got += decode(await anext(chunks))
            assert got == part
        assert b"".join([decode(chunk) async for chunk in chunks]) == b""


@pytest.mark.parametrize("coding", CODINGS)
async def test_a_broken_stream_or_body_shows_as_broken(spy, spied, coding):
    user = spied.user()
    thread = f"/threads/{await user.new_thread()}"

    async def breaking(request, seen):
        if not seen.path.endswith(("/stream", "/history")):
            return None
        is_stream = seen.path.endswith("/stream")
        whole = {"Content-Type": "application/json", "Content-Length": "900000"}
        response = web.StreamResponse(headers=EVENT_STREAM if is_stream else whole)
        await response.prepare(request)
        await response.write(noise(200_000).encode())
        request.transport.close()
        return response

    spy.intercept = breaking
    for path, body in ((f"{thread}/runs/stream", RUN), (f"{thread}/history", {})):
        with pytest.raises(httpx.TransportError):
            await user.http.post(path, json=body, headers={"Accept-Encoding": coding})


async def test_past_the_budget_streams_get_gzip_until_others_end(spy, start_proxy):
    event, ended = f"data: {noise(100_000)}\n\n".encode(), asyncio.Event()

    async def play(request, response):
        await response.write(event)
        await ended.wait()

    user = (await start_proxy(runtime_url=spy.url, compression_megabytes=32)).user()
    script_streams(spy, play)

    async def coding_of_one_more(streams, accepted="zstd, br, gzip"):
        response = await streams.enter_async_context(await open_stream(user, accepted))
        coding, got = response.headers.get("Content-Encoding"), b""
        chunks, decode = response.aiter_raw(), DECODERS[coding]()
        streams.push_async_callback(chunks.aclose)
        while len(got) < len(event):
            got += decode(await anext(chunks))
        assert got == event
        return coding

    async def has_room_again():
        async with AsyncExitStack() as streams:
            return await coding_of_one_more(streams) == "zstd"

    async with AsyncExitStack() as streams:
        codings = []
        while "gzip" not in codings and len(codings) < 64:
            codings.append(await coding_of_one_more(streams))
        assert (codings[0], codings[-1]) == ("zstd", "gzip")
        assert await coding_of_one_more(streams, "zstd") is None
    await eventually(has_room_again)
    ended.set()
