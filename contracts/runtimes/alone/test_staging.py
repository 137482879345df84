"""What a run against a staging Runtime adds to the suite, tried on this one."""

import asyncio

from contracts.runtimes import staging
from contracts.runtimes.steps import held_run, is_gone, python_only, wait_for_run_status
from tests.support.users import User


@python_only
async def test_the_fence_shows_and_deletes_only_the_threads_made_through_it(runtime, backend):
    bystander = await backend.get(f"/threads/{await backend.new_thread()}")
    async with staging.fence(runtime.url, {}) as url, (suite := User(url)).http:
        made, latch = await suite.new_thread(), staging.RemoteLatch(runtime.url)
        assert not await asyncio.to_thread(latch.is_reached)
        await held_run(suite, latch, made)
        await asyncio.to_thread(latch.release)
        await wait_for_run_status(suite, made, "success")
        assert [thread["thread_id"] for thread in await suite.sdk.threads.search()] == [made]

    assert await is_gone(backend, made)
    assert await backend.sdk.threads.get(bystander["thread_id"]) == bystander
