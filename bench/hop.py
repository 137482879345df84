"""What the proxy adds to forwarded reads and streams, and what those do to lists."""

import asyncio
import json
import socket
import time
from contextlib import AsyncExitStack

import aiohttp

from bench import data
from bench.lists import CROWD
from bench.load import (
    WITH_ZSTD,
    memory_kb,
    p99,
    request,
    reset_peak_memory,
    side_by_side,
    token,
    wrk,
)
from bench.results import at_least, under
from bench.stage import PASS
from threadgate_contracts import keys

RUN = {"assistant_id": "chat", "input": {"messages": [{"type": "human", "content": "Hello"}]}}
FIXED = f"""
    location = /threads/search {{ return 200 '[]'; }}
    location = /assistants/search {{ return 200 '[]'; }}
    location / {{ return 200 '{json.dumps({"values": {"messages": [data.words(150)]}})}'; }}
"""
# A stand-in cannot be polled, and while a poll is late, each thread is confirmed upstream.
NO_POLLS = {"sync_seconds": 600}
LISTS = [request(user, "/previews") for user in CROWD]


def as_user(user, **headers):
    return {"Authorization": f"Bearer {token(user)}", **headers}


async def reads(stage):
    upstream = stage.nginx(FIXED)
    threads = await data.fill_index(database_url := stage.sqlite(), dict.fromkeys(CROWD, 20))
    requests = [request(user, f"/threads/{id_}") for user in CROWD for id_ in threads[user][:5]]
    servers = {
        "direct": upstream,
        "nginx": stage.nginx(PASS, upstream),
        "bare": stage.stand_in("hop", upstream.url),
        "ours": stage.proxy(upstream, database_url, **NO_POLLS),
    }
    contenders = {name: (server.url, requests) for name, server in servers.items()}
    rate = {name: load.rate for name, load in (await side_by_side(contenders)).items()}
    detail = f"{rate['ours']:,.0f} against {rate['bare']:,.0f} a second; nginx {rate['nginx']:,.0f}"
    yield at_least(
        "A small read, against a bare aiohttp hop", rate["ours"] / rate["bare"], 0.7, detail
    )
    alone = await side_by_side(
        {name: contenders[name] for name in ("direct", "ours")}, connections=1
    )
    yield under(
        "Added to a small read", alone["ours"].median_ms - alone["direct"].median_ms, 1, " ms"
    )


async def streams(stage):
    upstream = stage.stand_in("upstream")
    threads = await data.fill_index(database_url := stage.sqlite(), dict.fromkeys(CROWD, 20))
    renamed = threads[CROWD[0]][1]
    async with data.index_at(database_url) as index, index.editing(renamed) as edit:
        edit.change(renamed, metadata={keys.MANUAL_TITLE: "Not yet in state"})
    session = await stage.enter_async_context(
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
    )
    for measure in (_tokens, _downloads, _uploads, _many_streams):
        proxy = stage.proxy(upstream, database_url, **NO_POLLS)
        async for result in measure(session, upstream, proxy, threads):
            yield result
        proxy.stop()


def _run(session, server, user, thread_id, pace, codings):
    url = f"{server.url}/threads/{thread_id}/runs/stream"
    # The proxy streams no brotli to a client that calls itself Python.
    headers = as_user(user, Accept=pace) | {"Accept-Encoding": codings, "User-Agent": "bench"}
    return session.post(url, json=RUN, headers=headers, read_bufsize=4096)


async def _tokens(session, upstream, proxy, threads):
    ways = [(upstream, "identity"), *((proxy, c) for c in ("identity", "zstd", "br", "gzip"))]
    delays = [[] for _ in ways]
    for (server, coding), samples in list(zip(ways, delays, strict=True)) * 3:
        run = _run(session, server, CROWD[1], threads[CROWD[1]][0], "tokens", coding)
        async with run as response:
            assert response.headers.get("Content-Encoding", "identity") == coding
            samples += await _token_delays(response, 500)
    direct, *through = map(p99, delays)
    for (_, coding), ours in zip(ways[1:], through, strict=True):
        work = (
            f"Added to a streamed token, p99, {'uncompressed' if coding == 'identity' else coding}"
        )
        yield under(work, ours - direct, 1, " ms", f"{ours:.2f} against {direct:.2f} ms")


async def _token_delays(response, count):
    delays, rest = [], b""
    while len(delays) < count:
        chunk = await response.content.readany()
        assert chunk, "the stream ended"
        *events, rest = (rest + chunk).split(b"\n\n")
        sent = [int(event.split()[1]) for event in events if event.startswith(b"data:")]
        delays += [(time.monotonic_ns() - sent_at) / 1e6 for sent_at in sent]
    return delays


async def _downloads(session, upstream, proxy, threads):
    for thread_id, how in zip(threads[CROWD[0]], ["", ", with a title put into it"], strict=False):
        before, size, started = reset_peak_memory(proxy), 0, time.perf_counter()
        url = f"{proxy.url}/threads/{thread_id}/state"
        async with session.get(url, headers=as_user(CROWD[0])) as response:
            async for chunk in response.content.iter_any():
                size += len(chunk)
        detail = f"{size / 1e6:.0f} MB in {time.perf_counter() - started:.2f} s"
        extra = (memory_kb(proxy, "VmHWM") - before) / 1024
        yield under(f"Memory for a 50 MB state download{how}", extra, 10, " MB", detail)


async def _uploads(session, upstream, proxy, threads):
    file = {"type": "file", "base64": "QUJD" * 7_500_000}
    body = json.dumps(
        {**RUN, "input": {"messages": [{"type": "human", "content": [file]}]}}
    ).encode()
    count = 0

    async def pieces():
        for start in range(0, len(body), 2**18):
            yield body[start : start + 2**18]

    async def upload(user):
        nonlocal count
        while True:
            async with session.post(
                f"{proxy.url}/runs", data=pieces(), headers=as_user(user)
            ) as answer:
                assert answer.status == 200
            count += 1

    uploading = [asyncio.create_task(upload(user)) for user in CROWD[:2]]
    load = await wrk(proxy.url, LISTS, connections=4, seconds=5)
    for task in uploading:
        assert task.cancel(), task.exception()
    yield under("List p99 during 30 MB uploads", load.p99_ms, 50, " ms", f"{count} uploads in 5 s")


def _narrow_socket(address):
    """As over a real network. On loopback, the kernel would take megabytes before a stall."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 * 1024)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
    return made


async def _many_streams(_, upstream, proxy, threads):
    """Every twentieth reader has stalled under a flood. The others get a heartbeat every 5 s."""
    await wrk(proxy.url, LISTS)
    quiet = await wrk(proxy.url, LISTS, connections=4)
    before = memory_kb(proxy)
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_narrow_socket)
    async with aiohttp.ClientSession(connector=connector) as session, AsyncExitStack() as opened:
        for number in range(5000):
            user = CROWD[number % len(CROWD)]
            pace = "idle" if number % 20 else "flood"
            run = _run(session, proxy, user, threads[user][number // len(CROWD)], pace, WITH_ZSTD)
            assert (await opened.enter_async_context(run)).status == 200
        await asyncio.sleep(5)
        each = (memory_kb(proxy) - before) / 5000
        load = await wrk(proxy.url, LISTS, connections=4, seconds=6)
    yield under("Memory for each of 5,000 open streams", each, 100, " KB")
    detail = f"{quiet.p99_ms:.2f} ms with none open"
    yield under("List p99 with 5,000 open streams", load.p99_ms, 20, " ms", detail)
