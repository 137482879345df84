"""What a conversation costs a phone: to an unchanged client, and in pages."""

import asyncio
import statistics

from bench import data
from bench.load import (
    NO_ZSTD,
    WITH_ZSTD,
    listing,
    milliseconds,
    others_lists,
    request,
    side_by_side,
    wire_bytes,
    wrk,
)
from bench.phone import phone
from bench.prose import prose
from bench.relay import is_listing, relayed
from bench.results import at_least, at_most, under
from bench.steps import STEPS
from tests.support.runtime import seed
from tests.support.users import eventually, say
from threadgate_contracts import keys

READER, OTHER = "reader", "other"
RUNTIME, NGINX, ZSTD = "the Runtime", "nginx with gzip", "the Runtime, for a client with zstd"
HISTORY = {"limit": 10}
TEXTS = ".messages.map((message) => message.content)"
# By their messages. Each thread gives one first read.
THREADS = {200: 7, 2000: 5, 20_000: 2}


async def _thread(direct, count):
    messages = data.conversation(count // 4 + 1)[-count:]
    update = {"values": {"messages": messages}, "as_node": "write_title"}
    metadata = {"graph_id": "steps", keys.OWNER: READER}
    thread = await direct.threads.create(metadata=metadata, supersteps=[{"updates": [update]}])
    return f"/threads/{thread['thread_id']}"


async def _with_history(stage, runtime, count):
    """Its last two turns are real, so its checkpoints are those that a graph leaves."""
    thread = await _thread(stage.direct(runtime), count - 2 * (1 + STEPS))
    for _ in range(2):
        await _turn(stage.user(runtime), thread)
    return thread


async def _in_front(stage, runtime):
    await seed(stage.direct(runtime), OTHER, "A question")
    # One reader asks for the same page as fast as it can be had.
    proxy = stage.proxy(runtime, database_url := stage.sqlite(), requests_per_minute=10**7)
    await eventually(lambda: data.is_imported(database_url), 60)
    return stage.gzipping(runtime), proxy


def _turn(user, thread, codings=NO_ZSTD):
    replies = {"configurable": {"replies": [prose(1200) for _ in range(STEPS)]}}
    run = {"assistant_id": "steps", "input": say(prose(120)), "config": replies}
    return wire_bytes(user, f"{thread}/runs/stream", {**run, "stream_mode": ["values"]}, codings)


def _fewer_bytes(work, baseline, ours, theirs, target):
    detail = f"{ours:,} against {theirs:,} bytes"
    return at_least(f"{work}: fewer bytes than {baseline}", theirs / ours, target, detail)


def _sooner(work, baseline, ours, theirs, target):
    work, detail = f"{work}: drawn sooner than {baseline}", f"{ours:,.0f} against {theirs:,.0f} ms"
    return at_least(work, theirs / ours, target, detail, chart=True)


async def opening(stage):
    """An unchanged client, on 200 messages."""
    runtime = stage.runtime()
    thread, *for_turns = await asyncio.gather(
        *(_with_history(stage, runtime, 200) for _ in range(7))
    )
    nginx, proxy = await _in_front(stage, runtime)
    user = stage.user(proxy, READER)
    work, history = "Opening 200 messages by a history of 10", f"{thread}/history"
    lines = f"(await ask('{history}', {HISTORY}))[0].values{TEXTS}"

    for name, server, codings, sooner, fewer, fewer_in_a_turn in [
        (RUNTIME, runtime, NO_ZSTD, 15, 25, 20),
        (NGINX, nginx, NO_ZSTD, 4, 7, 5),
        (ZSTD, runtime, WITH_ZSTD, 15, 25, 20),
    ]:
        baseline, both = f"from {name}", (user, stage.user(server, READER))
        async with phone() as draw:
            ours = statistics.median([await draw(proxy, READER, lines, codings) for _ in range(3)])
            yield _sooner(work, baseline, ours, await draw(server, READER, lines, codings), sooner)
        sizes = [await wire_bytes(each, history, HISTORY, codings) for each in both]
        yield _fewer_bytes(work, baseline, *sizes, fewer)
        sizes = [await _turn(each, for_turns.pop(), codings) for each in both]
        yield _fewer_bytes("A turn of 8 steps with `values`", baseline, *sizes, fewer_in_a_turn)

    async with listing(proxy, OTHER) as samples:
        for _ in range(3):
            await _turn(user, thread)
            for _ in range(3):
                await wire_bytes(user, history, HISTORY)
    yield others_lists("such turns and openings", samples)


async def pages(stage):
    runtime = stage.runtime()
    direct = stage.direct(runtime)
    drawn, *_ = unopened = [await _thread(direct, 2000) for _ in range(3)]
    yield await _asked_again(stage, runtime, await _thread(direct, 200))
    threads = {size: [await _thread(direct, size) for _ in range(n)] for size, n in THREADS.items()}
    nginx, proxy = await _in_front(stage, runtime)
    user, straight, gzipped = (stage.user(server, READER) for server in (proxy, runtime, nginx))

    work, baseline = "The newest page of 2,000 messages", f"state from {NGINX}"
    async with phone() as draw:
        scripts = [f"(await ask('{thread}/messages')){TEXTS}" for thread in unopened]
        first, again = [
            statistics.median([await draw(proxy, READER, lines) for lines in scripts])
            for _ in range(2)
        ]
        theirs = await draw(nginx, READER, f"(await ask('{drawn}/state')).values{TEXTS}")
    yield _sooner(f"{work}, first time", baseline, first, theirs, 10)
    yield _sooner(f"{work}, again", baseline, again, theirs, 10)
    size = await wire_bytes(user, f"{drawn}/messages")
    yield under(f"{work} on the wire", size / 1000, 20, " KB")
    yield _fewer_bytes(work, baseline, size, await wire_bytes(gzipped, f"{drawn}/state"), 40)
    state = await wire_bytes(straight, f"{drawn}/state", codings=WITH_ZSTD)
    yield _fewer_bytes(work, f"state from {ZSTD}", size, state, None)

    async with listing(proxy, OTHER) as samples:
        firsts = [await _first_reads(user, straight, *pair) for pair in threads.items()]
    for result in firsts:
        yield result
    yield others_lists("those first reads", samples)

    def asking(server, size, route):
        codings = {"Accept-Encoding": NO_ZSTD}
        return server.url, [request(READER, f"{threads[size][0]}/{route}", headers=codings)]

    for first, *_ in threads.values():  # the later ones have pushed these out of memory
        await wire_bytes(user, f"{first}/messages")
    loads = await side_by_side({size: asking(proxy, size, "messages") for size in threads})
    # More connections would only queue, and leave the Runtime working after the round.
    ours, theirs = loads[2000], await wrk(*asking(runtime, 2000, "state"), connections=2, seconds=4)
    detail = f"{ours.rate:,.0f} against {theirs.rate:,.1f} a second"
    work = "That page of 2,000 again: requests a second, against state from the Runtime"
    yield at_least(work, ours.rate / theirs.rate, 100, detail)
    rates = [load.rate for load in loads.values()]
    work = "The fastest of those rates at 200, 2,000 and 20,000 messages, over the slowest"
    yield under(work, max(rates) / min(rates), 1.5, "×", "; ".join(f"{r:,.0f}" for r in rates))
    async with listing(proxy, OTHER) as samples:
        await wrk(*asking(proxy, 2000, "messages"), seconds=3)
    yield others_lists("those repeated reads", samples)


async def _asked_again(stage, runtime, thread):
    relay, proxy = await relayed(stage, runtime)
    user = stage.user(proxy, READER)
    await user.get(f"{thread}/messages")
    relay.seen.clear()
    for _ in range(100):
        await user.get(f"{thread}/messages")
    proxy.stop()
    count = sum(not is_listing(seen) for seen in relay.seen)
    return at_most("Requests to the Runtime for a page asked for 100 times more", count, 0)


async def _first_reads(user, straight, size, threads):
    """Until the client has decoded the answer. The two take turns to go first."""
    ours, theirs = [], []
    straight.http.headers["Accept-Encoding"] = "identity"  # which is its fastest on loopback
    for number, thread in enumerate(threads):
        ways = [(ours, user, "messages"), (theirs, straight, "state")]
        for taken, asker, route in reversed(ways) if number % 2 else ways:
            taken.append(await milliseconds(asker.get(f"{thread}/{route}")))
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    work = (
        f"A first page of {size:,} messages on loopback: decoded sooner than state from the Runtime"
    )
    return at_least(work, theirs / ours, 1, f"{ours:,.0f} against {theirs:,.0f} ms")
