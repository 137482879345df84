import asyncio

from threadgate_proxy.common.background import Background
from threadgate_proxy.model.errors import Unavailable


async def test_repeated_work_stops_even_if_it_fails_on_its_way_out():
    async def work():
        started.set()
        try:
            await asyncio.Future()
        finally:
            raise Unavailable("The rollback failed.")

    started = asyncio.Event()
    task = Background().every(0, "Work", work)
    await started.wait()
    task.cancel()
    done, _ = await asyncio.wait([task], timeout=5)
    assert done


async def test_closing_lets_writes_finish_and_tasks_tidy_up_but_not_for_ever():
    async def write():
        await asyncio.sleep(0.01)
        done.add("write")

    async def tidy(seconds):
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(seconds)
            done.add(f"tidied in {seconds}")

    done, background = set(), Background()
    background.to_the_end(write())
    background.spawn("Quick", lambda: tidy(0.05))
    background.spawn("Stuck", lambda: tidy(3600))
    await asyncio.sleep(0)
    await background.close(grace_seconds=0.5)
    assert done == {"write", "tidied in 0.05"}


async def test_a_write_that_fails_after_its_caller_left_is_logged_plainly(caplog):
    async def write():
        await asyncio.sleep(0.01)
        raise Unavailable("No index.")

    background = Background()
    background.to_the_end(write()).cancel()
    await background.close()
    assert caplog.messages == ["A write that its caller left failed: No index."]
