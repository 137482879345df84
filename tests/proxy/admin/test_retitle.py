import asyncio

from aiohttp import web

from tests.proxy.admin.marks import one_database
from tests.support.fixtures import imported
from tests.support.runtime import conversation, seed
from tests.support.users import eventually
from threadgate_contracts import keys
from threadgate_proxy.admin.retitle import MAX_FAILURES_IN_A_ROW


async def model_titles(direct, thread_ids):
    threads = [await direct.threads.get(thread_id) for thread_id in thread_ids]
    return [thread["metadata"].get(keys.MODEL_TITLE) for thread in threads]


async def test_only_threads_that_lack_a_title_get_one_with_no_proxy_running(
    threadgate, direct, serving, spy, owner_key
):
    ann, question = {owner_key: "ann"}, {"type": "human", "content": "And?"}
    failed = {**ann, keys.GENERATION: {"error": "timeout"}}
    wanted = [
        await seed(direct, None, "titler-says:Plain", graph="chat", metadata=ann),
        await seed(direct, None, [*conversation("titler-says:Again"), question], metadata=failed),
    ]
    skipped = [
        await seed(direct, None, "Tents", metadata={**ann, keys.MANUAL_TITLE: "Mine"}),
        await seed(direct, None, "Tents", graph="own_title", metadata=ann, title="The graph's"),
        await seed(direct, None, [question], metadata=ann),
        await seed(direct, None, metadata=ann),
        await seed(direct, None, "Tents", metadata={owner_key: "bob"}),
        await seed(direct, None, "Tents"),
    ]

    dry = await threadgate("retitle", "--dry-run", runtime_url=spy.url)
    assert "Would title: 3 threads" in dry.stdout
    writes = [seen for seen in spy.seen if seen.method == "PATCH" or "/runs/" in seen.path]
    assert all(b"threadgate-probe" in seen.content for seen in writes)

    result = await threadgate("retitle", "--user", "ann")
    assert result.stdout == "Titled: 2 threads\n"
    assert "Titling: 100%" in result.stderr
    assert await model_titles(direct, wanted + skipped) == ["Plain", "Again", *[None] * 6]
    assert (await direct.threads.get_state(wanted[0]))["values"]["title"] == "Plain"
    assert (await threadgate("retitle", "--user", "ann")).stdout == "Titled: 0 threads\n"
    titles = await (await serving()).user("ann").titles()
    assert titles == ["And?", "The graph's", "Mine", "Again", "Plain"]


async def test_a_live_chat_is_titled_ahead_of_the_backlog(
    threadgate, direct, serving, spy, sql, latch, owner_key
):
    for text in (f"titler-waits:{latch.name}", "Old", "Old"):
        await seed(direct, None, text, metadata={owner_key: "ann"})
    proxy = await serving(runtime_url=spy.url, title_jobs=1)
    await imported(proxy)

    def asked():
        return [seen.body["input"]["question"] for seen in spy.seen if seen.path == "/runs/wait"]

    command = asyncio.create_task(
        threadgate("retitle", "--user", "ann", runtime_url=spy.url, title_jobs=1)
    )
    try:
        await eventually(latch.is_reached)
        bob = proxy.user("bob")
        await bob.sees(await bob.chat("Live"), title_generation_status="pending")
        assert await sql("SELECT COUNT(*) FROM jobs") == [(2,)]
        assert len(asked()) == 1
    finally:
        latch.release()
        result = await command
    assert asked()[1:] == ["Live", "Old", "Old"]
    assert result.stdout == "Titled: 3 threads\n"


@one_database
async def test_a_model_that_is_down_stops_the_work_and_leaves_no_retries(
    threadgate, direct, spy, sql, owner_key
):
    for _ in range(MAX_FAILURES_IN_A_ROW + 3):
        await seed(direct, None, "Tents", metadata={owner_key: "ann"})
    output = {"error": "model_error"}

    async def titler(request, seen):
        return web.json_response(output) if seen.path == "/runs/wait" else None

    spy.intercept = titler
    settings = {"runtime_url": spy.url, "title_jobs": 1}
    stopped = await threadgate("retitle", **settings, code=1)
    assert "Stopped after 10 failures in a row" in stopped.stderr
    assert "could not be reached or returned an error): 10 threads" in stopped.stdout
    assert await sql("SELECT * FROM jobs") == []

    past_old_failures = await threadgate("retitle", **settings, code=1)
    assert "13 threads got no title" in past_old_failures.stderr
    output = {"title": "At last"}
    assert (await threadgate("retitle", **settings)).stdout == "Titled: 13 threads\n"


@one_database
async def test_a_runtime_with_no_titler_is_named_as_the_cause(threadgate, spy):
    async def no_assistants(request, seen):
        return web.json_response([]) if seen.path == "/assistants/search" else None

    spy.intercept = no_assistants
    result = await threadgate("retitle", runtime_url=spy.url, code=1)
    assert "no `threadgate_titler` graph" in result.stderr
