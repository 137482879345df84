import asyncio

from tests.proxy.admin.marks import one_database
from tests.support.fixtures import imported
from tests.support.runtime import seed
from threadgate_demo.servers import free_port


async def test_lists_stay_whole_and_old_revisions_end(threadgate, direct, serving, spy, owner_key):
    for number in range(5):
        await seed(direct, None, f"Question {number}", metadata={owner_key: "ann"})
    proxy = await serving()
    await imported(proxy)
    ann = proxy.user("ann")
    before, meanwhile = await ann.get("/previews"), []

    async def list_at_each_step(request, seen):
        meanwhile.append(await ann.previews())

    spy.intercept = list_at_each_step
    async with ann.events() as events:
        result = await threadgate("reindex", runtime_url=spy.url)
        async with asyncio.timeout(10):
            assert [event async for event in events] == []

    assert "holds 5 threads." in result.stdout
    assert len(before["previews"]) == 5
    assert len(meanwhile) > 3
    assert all(listed == before["previews"] for listed in [*meanwhile, await ann.previews()])
    changes = await ann.http.get("/previews/changes", params={"since": before["revision"]})
    assert changes.status_code == 410


async def test_rows_that_are_lost_or_stale_are_read_again(
    threadgate, direct, serving, sql, owner_key
):
    ids = [await seed(direct, None, name, metadata={owner_key: "ann"}) for name in "abc"]
    proxy = await serving()
    await imported(proxy)
    ann = proxy.user("ann")
    before = await ann.previews()
    await sql("DELETE FROM threads WHERE thread_id = $1", ids[0])
    async with proxy.parts.index.editing(ids[1]) as edit:
        edit.change(ids[1], runtime_status="error")
    await direct.threads.delete(ids[2])

    assert "holds 2 threads" in (await threadgate("reindex")).stdout
    assert await ann.previews() == before[1:]


@one_database
async def test_a_proxy_that_starts_later_misses_nothing(
    threadgate, direct, serving, sql, owner_key
):
    await seed(direct, None, "Before", metadata={owner_key: "ann"})
    await threadgate("reindex")
    assert await sql("SELECT 1 FROM notes WHERE name = 'seen_up_to'")
    later = await seed(direct, None, "After", metadata={owner_key: "ann"})
    await (await serving()).user("ann").sees(later, title="After")


@one_database
async def test_the_index_is_left_whole_if_the_command_cannot_work(
    threadgate, direct, sql, owner_key
):
    thread_id = await seed(direct, None, "Hi", metadata={owner_key: "ann"})
    await threadgate("reindex")
    down = await threadgate("reindex", runtime_url=f"http://127.0.0.1:{free_port()}", code=1)
    other = await threadgate("reindex", owner_key="another", code=1)
    assert "cannot be reached" in down.stderr
    assert "other settings" in other.stderr
    assert await sql("SELECT thread_id FROM threads WHERE owner = 'ann'") == [(thread_id,)]
