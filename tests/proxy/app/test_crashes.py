"""What one process began, another finishes; and titles are made once, a few at a time."""

import asyncio
import signal

import httpx
import pytest

from tests.support.fixtures import imported
from tests.support.runtime import Latch
from tests.support.users import eventually, say
from threadgate_contracts import keys
from threadgate_proxy.store import jobs


@pytest.fixture
def runtime(titling_runtime):
    return titling_runtime


@pytest.fixture
def database_url(shared_url):
    return shared_url


async def test_processes_share_the_cap_and_title_each_thread_once(
    start_process, start_proxy, shared_url, spy, latch, monkeypatch
):
    def asked():
        runs = [seen.body for seen in spy.seen if seen.path == "/runs/wait"]
        return sorted(run["input"]["question"] for run in runs)

    options = {"runtime_url": spy.url, "database_url": shared_url, "title_jobs": 2}
    processes = await asyncio.gather(start_process(**options), start_process(**options))
    users = [process.user("sharer-" + latch.name) for process in processes]
    questions = [f"Question {number} titler-waits:{latch.name}" for number in range(6)]
    threads = await asyncio.gather(*(users[n % 2].chat(q) for n, q in enumerate(questions)))

    await eventually(lambda: len(asked()) >= 2)
    for thread_id in threads:
        await users[0].sees(thread_id, status="idle")

    # A third replica, in this process so that its tries can be counted, gets none of the rest.
    claims, claim = [], jobs.claim

    async def counted_claim(*arguments):
        claims.append(job := await claim(*arguments))
        return job

    monkeypatch.setattr(jobs, "claim", counted_claim)
    await start_proxy(**options)
    await eventually(lambda: len(claims) >= 2)
    assert not any(claims)
    states = sorted(preview["title_generation_status"] for preview in await users[0].previews())
    assert states == ["pending"] * 4 + ["running"] * 2
    assert len(asked()) == 2

    latch.release()
    for thread_id in threads:
        await users[1].sees(thread_id, title="Model title", title_generation_status="succeeded")
    assert asked() == questions


async def test_a_job_and_a_run_outlive_kill_9(
    start_process, start_proxy, shared_url, runtime, direct
):
    titler, agent = Latch(runtime), Latch(runtime)
    doomed = await start_process(database_url=shared_url)
    user = doomed.user()
    titled = await user.chat(f"A question titler-waits:{titler.name}")
    running = await user.new_thread()
    await user.sdk.runs.create(running, "chat", input=say(f"Another hold:{agent.name}"))
    await eventually(lambda: titler.is_reached() and agent.is_reached())
    doomed.stop(signal.SIGKILL)

    user = (await start_proxy(sync_seconds=600)).user(user.name)
    assert (await user.preview(titled))["title_generation_status"] == "running"
    assert (await user.preview(running))["status"] == "busy"
    titler.release()
    agent.release()
    await user.sees(titled, title="Model title", title_generation_status="succeeded")
    shown = await user.sees(running, status="idle", title="Model title")
    stored = (await direct.threads.get(running))["metadata"]
    assert stored[keys.LAST_MESSAGE_AT] == shown["last_message_at"]
    assert len(await direct.runs.list(running)) == 1


async def test_a_deletion_that_the_runtime_took_outlives_kill_9(
    start_process, start_proxy, shared_url, spy
):
    async def delete_then_kill(request, seen):
        if seen.method == "DELETE":
            async with spy.send_on(request, seen):
                doomed.stop(signal.SIGKILL)

    doomed = await start_process(runtime_url=spy.url, database_url=shared_url)
    user = doomed.user()
    thread_id = await user.new_thread()
    await user.rename(thread_id, "Doomed")
    survivor = await start_proxy()
    await imported(survivor)
    spy.intercept = delete_then_kill
    with pytest.raises(httpx.TransportError):
        await user.http.delete(f"/threads/{thread_id}")
    user = survivor.user(user.name)

    async def is_gone():
        return not await user.previews()

    await eventually(is_gone)
