"""What sync costs a Runtime. This runs first, on one that holds nothing else."""

import asyncio

from contracts.runtimes.steps import query_used, written_thread
from tests.support.runtime import conversation
from threadgate_contracts import keys
from threadgate_proxy.app.wiring import opened
from threadgate_proxy.service.poll import OVERLAP_SECONDS

THREADS = 100
THREAD_BYTES = 50_000
OWNED = {keys.OWNER: "ann"}


def size(count):
    """To two digits, since times and ids vary a little in length."""
    count = float(f"{count:.2g}")
    unit, scale = ("MB", 1e6) if count >= 1e6 else ("kB", 1e3) if count >= 1e3 else ("B", 1)
    return f"{count / scale:g} {unit}"


async def test_sync_reads_only_what_changed_by_the_lightest_query(
    backend, spy, make_settings, fact
):
    talk = conversation("Compare tents", "x" * THREAD_BYTES)
    ids = [await written_thread(backend, talk, **OWNED) for _ in range(THREADS)]
    await asyncio.sleep(OVERLAP_SECONDS)  # so that polls do not look back at all of them
    await backend.sdk.threads.update(ids[0], metadata={"newest": True})
    probe = await backend.post("/threads/search", {"limit": 1, "extract": {"a": "metadata.newest"}})

    async def cost(row, work):
        spy.seen.clear()
        await work()
        received = sum(seen.answer_bytes for seen in spy.seen)
        fact(row, f"{len(spy.seen)} / {size(received)}")
        return len(spy.seen), received

    async with opened(make_settings(runtime_url=spy.url)) as parts:
        poll, sweep = parts.poller.poll, parts.sweeper.sweep
        _, received = await cost("First import", sweep)
        assert all(
            row.title == "Compare tents" for row in (await parts.index.threads(ids)).values()
        )
        assert len(await parts.index.threads(ids)) == THREADS
        query = query_used(spy.seen)
        reads_state = any(seen.path.endswith("/state") for seen in spy.seen)
        fact("Query", "rows, then `…/state`" if reads_state else query)
        if "extracted" in probe[0]:
            assert received < THREADS * THREAD_BYTES / 20

        requests, _ = await cost("Sweep, nothing changed", sweep)
        assert requests <= THREADS / 10

        for _ in range(2):
            await poll()
        await cost("Poll, nothing changed", poll)
        assert [seen.body["limit"] for seen in spy.seen] == [1]

        # It is read and marked unread, and its assistant and the titler are looked up.
        await backend.chat("One more", ids[1], "plain")
        before = await parts.index.thread(ids[1])
        requests, _ = await cost("Poll, one new turn", poll)
        assert (await parts.index.thread(ids[1])).last_message_at > before.last_message_at
        assert requests <= 8
