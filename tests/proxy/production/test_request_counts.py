"""What a turn and a rename cost the Runtime."""

import asyncio

import pytest

from tests.support.runtime import conversation, seed
from tests.support.users import eventually, say

STATE_BYTES = 3_000_000


async def until_quiet(spy):
    async def is_quiet():
        before = len(spy.seen)
        await asyncio.sleep(0.7)
        return len(spy.seen) == before

    await eventually(is_quiet)


def asked(spy):
    return "\n".join(f"{seen.method} {seen.path}" for seen in spy.seen)


class TestWithATitler:
    @pytest.fixture
    def runtime(self, titling_runtime):
        return titling_runtime

    async def test_a_first_turn_costs_twelve_requests_and_a_later_one_three(self, spied, spy):
        ann = spied.user()

        async def turn(thread_id, text):
            """Not by the SDK, which makes a request of its own after a stream."""
            run = {"assistant_id": "chat", "input": say(text)}
            assert (await ann.http.post(f"/threads/{thread_id}/runs/stream", json=run)).is_success

        async def first_turn():
            await turn(thread_id := await ann.new_thread(), "Compare tents")
            await ann.sees(thread_id, title="Model title", title_generation_status="succeeded")
            await until_quiet(spy)
            return thread_id

        await first_turn()  # the proxy gets to know the graphs
        spy.seen.clear()
        thread_id = await first_turn()
        assert len(spy.seen) <= 12, asked(spy)

        spy.seen.clear()
        await turn(thread_id, "And stoves")
        await until_quiet(spy)
        assert len(spy.seen) <= 3, asked(spy)


async def test_a_poll_does_not_reread_what_the_proxy_wrote(spied, spy):
    ann = spied.user()
    thread_id = await ann.chat("Compare tents")
    await ann.rename(thread_id, "Mine")
    await until_quiet(spy)

    spy.seen.clear()
    await spied.parts.poller.poll()
    assert spy.seen
    assert not [seen.path for seen in spy.seen if thread_id in seen.path + str(seen.content)]


async def test_a_large_thread_is_renamed_before_its_state_is_and_read_once(
    spied, spy, direct, owner_key
):
    ann, release = spied.user(), asyncio.Event()
    talk = conversation("Compare tents", "x" * STATE_BYTES) + conversation("Thanks")
    thread_id = await seed(direct, None, talk, graph="chat", metadata={owner_key: ann.name})
    await ann.get(f"/threads/{thread_id}/runs")
    await until_quiet(spy)

    async def hold_state(request, seen):
        if seen.path.endswith("/state"):
            await release.wait()

    async def is_copied():
        query = {"ids": [thread_id], "select": ["thread_id"], "extract": {"t": "values.title"}}
        return (await direct.threads.search(**query))[0]["extracted"]["t"] == "Mine"

    spy.seen.clear()
    spy.intercept = hold_state
    assert (await asyncio.wait_for(ann.rename(thread_id, "Mine"), 5))["title"] == "Mine"
    release.set()
    await eventually(is_copied)
    await until_quiet(spy)
    assert sum(seen.answer_bytes for seen in spy.seen) < 1.1 * STATE_BYTES, asked(spy)
