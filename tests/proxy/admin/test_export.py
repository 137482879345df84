import json
import stat

from aiohttp import web

from tests.proxy.admin.marks import one_database
from tests.support.runtime import seed
from threadgate_contracts import keys


async def test_a_users_threads_come_whole_one_a_line(threadgate, direct, owner_key, tmp_path):
    ann, text = {owner_key: "ann"}, "Łoś\n\x1b[2J\x9b2J\u2028\u202e"
    ids = [
        await seed(direct, None, text, graph="chat", metadata=ann, mood="calm"),
        await seed(direct, None, "Hi", metadata={**ann, keys.MANUAL_TITLE: "Mine"}),
        (await direct.threads.create(metadata=ann))["thread_id"],
    ]
    await seed(direct, None, "Not hers", metadata={owner_key: "anna"})

    result = await threadgate("export", "ann")

    lines = result.stdout.splitlines()
    records = [json.loads(line) for line in lines]
    assert all(line.isprintable() for line in lines)
    assert [record["thread_id"] for record in records] == ids
    assert [record["title_source"] for record in records] == ["default", "manual", None]
    assert records[1]["title"] == "Mine"
    assert records[0]["thread"]["metadata"][owner_key] == "ann"
    assert records[0]["state"] == await direct.threads.get_state(ids[0])
    assert records[0]["state"]["values"]["messages"][0]["content"] == text
    assert "Exported: 3 threads" in result.stderr
    assert list(tmp_path.iterdir()) == []


@one_database
async def test_the_file_is_private_and_never_half_written(
    threadgate, direct, spy, owner_key, tmp_path
):
    ids = [await seed(direct, None, "Hi", metadata={owner_key: "ann"}) for _ in range(2)]
    path = tmp_path / "ann.jsonl"
    path.write_text("earlier")
    path.chmod(0o644)

    async def fail_on_the_last(request, seen):
        return web.Response(status=502) if ids[-1] in seen.path else None

    spy.intercept = fail_on_the_last
    await threadgate("export", "ann", "--output", path, runtime_url=spy.url, code=1)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")

    assert (await threadgate("export", "ann", "--output", path)).stdout == ""
    assert [json.loads(line)["thread_id"] for line in path.read_text().splitlines()] == ids
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    lost = await threadgate("export", "ann", "--output", "no/folder", code=1)
    assert "no/folder cannot be written" in lost.stderr


@one_database
async def test_state_that_cannot_be_read_is_not_passed_over(threadgate, direct, spy, owner_key):
    await seed(direct, None, "In the row", metadata={owner_key: "ann"})
    copy = await direct.threads.copy(await seed(direct, None, "Hi", metadata={owner_key: "ann"}))

    async def graph_is_gone(request, seen):
        if seen.path.endswith(copy["thread_id"]):  # as before 0.20, where a copy's row is bare
            return web.json_response({**copy, "values": None})
        return web.Response(status=404) if seen.path.endswith("/state") else None

    spy.intercept = graph_is_gone
    result = await threadgate("export", "ann", runtime_url=spy.url, code=1)
    states = [json.loads(line)["state"] for line in result.stdout.splitlines()]
    assert states[0]["values"]["messages"][0]["content"] == "In the row"
    assert states[2] is None
    assert f"could not read: 1 thread\n  {copy['thread_id']}" in result.stderr
