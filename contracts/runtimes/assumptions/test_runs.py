"""Finding, following and stopping runs."""

import asyncio
from contextlib import suppress
from uuid import uuid4

import pytest

from contracts.runtimes.steps import contents, held_run, is_gone, wait_for_run_status
from tests.support.users import eventually, say
from threadgate_contracts import keys


async def listed(backend, thread_id, status):
    runs = await backend.get(f"/threads/{thread_id}/runs", status=status, select="run_id")
    return [run["run_id"] for run in runs]


async def latest_status(backend, thread_id):
    return max(await backend.sdk.runs.list(thread_id), key=lambda run: run["created_at"])["status"]


def thread_of(response):
    return response.headers["content-location"].split("/")[2]


async def test_runs_are_listed_by_status(backend, latch):
    thread_id = await backend.chat("Hello")
    run_id = await held_run(backend, latch, thread_id)
    assert await listed(backend, thread_id, "running") == [run_id]
    assert await listed(backend, thread_id, "pending") == []

    latch.release()
    await backend.sdk.runs.join(thread_id, run_id)
    assert await listed(backend, thread_id, "running") == []


async def test_a_run_is_pending_or_running_from_the_moment_it_is_accepted(backend, latch):
    thread_id = await backend.new_thread()
    run = await backend.sdk.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    pending = await listed(backend, thread_id, "pending")
    assert run["run_id"] in pending + await listed(backend, thread_id, "running")


async def test_cancel_with_wait_returns_once_the_run_has_stopped(backend, latch):
    thread_id = await backend.new_thread()
    run_id = await held_run(backend, latch, thread_id)
    await backend.sdk.runs.cancel(thread_id, run_id, wait=True)

    assert (await backend.sdk.runs.get(thread_id, run_id))["status"] == "interrupted"
    again = await backend.http.post(f"/threads/{thread_id}/runs/{run_id}/cancel?wait=1")
    assert again.is_success or again.status_code in (404, 409)


async def test_a_pause_is_a_runs_success_and_a_stop_is_not(backend, latch, fact):
    """Both may leave the thread `interrupted`, so the latest run is what tells them apart."""
    thread_id = await backend.chat("Compare tents", interrupt_before=["agent"])
    await wait_for_run_status(backend, thread_id, "success")
    status = (await backend.sdk.threads.get(thread_id))["status"]
    assert fact("A thread at a breakpoint is", status) in ("interrupted", "idle")
    assert (await backend.sdk.threads.get_state(thread_id))["next"] == ["agent"]

    await backend.sdk.runs.cancel(thread_id, await held_run(backend, latch, thread_id), wait=True)
    assert await latest_status(backend, thread_id) == "interrupted"
    assert not (await backend.sdk.threads.get(thread_id)).get("interrupts")
    [first] = await backend.sdk.runs.list(thread_id, limit=1)
    fact("Runs are listed newest first", first["status"] == "interrupted")


@pytest.mark.parametrize("action", ["interrupt", "rollback"])
async def test_stopping_a_queued_run_leaves_no_active_run_and_keeps_an_approval(backend, action):
    thread_id = await backend.chat("Please approve")
    if not (before := (await backend.sdk.threads.get(thread_id)).get("interrupts")):
        pytest.skip("its rows show no interrupts")
    run = await backend.sdk.runs.create(thread_id, "chat", input=say("Later"), after_seconds=600)
    await backend.sdk.runs.cancel(thread_id, run["run_id"], wait=True, action=action)

    assert await latest_status(backend, thread_id) not in ("pending", "running")
    assert (await backend.sdk.threads.get(thread_id))["interrupts"] == before


@pytest.mark.parametrize("way", ["join", "stream", "wait"])
async def test_a_row_is_final_when_its_run_has_been_seen_to_end(backend, way):
    thread_id = await backend.new_thread()
    if way == "join":
        run = await backend.sdk.runs.create(thread_id, "chat", input=say("ticks:4"))
        await backend.sdk.runs.join(thread_id, run["run_id"])
    elif way == "wait":
        await backend.sdk.runs.wait(thread_id, "chat", input=say("ticks:4"))
    else:
        await backend.chat("ticks:4", thread_id)

    row = await backend.sdk.threads.get(thread_id)
    assert row["status"] == "idle"
    assert await contents(backend, thread_id) == ["ticks:4", "You said: ticks:4"]
    if "values" in row:
        assert len(row["values"]["messages"]) == 2


async def test_dropping_a_join_does_not_cancel_the_run(backend, latch):
    thread_id = await backend.new_thread()
    run_id = await held_run(backend, latch, thread_id)
    for _ in range(2):  # the second gives a cancellation time to show
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(backend.sdk.runs.join(thread_id, run_id), 0.7)
    latch.release()
    await wait_for_run_status(backend, thread_id, "success")


async def test_a_run_read_under_another_thread_is_absent_or_names_its_own(backend):
    thread_id, other = await backend.chat("Hello"), await backend.new_thread()
    [run] = await backend.sdk.runs.list(thread_id)
    assert (await backend.sdk.runs.get(thread_id, run["run_id"]))["thread_id"] == thread_id
    answer = await backend.http.get(f"/threads/{other}/runs/{run['run_id']}")
    assert answer.status_code == 404 or answer.json()["thread_id"] == thread_id


async def test_a_run_on_an_absent_thread_fails_or_creates_that_thread(backend, fact):
    thread_id, run = uuid4(), {"assistant_id": "chat", "input": say("Hello")}
    answer = await backend.http.post(f"/threads/{thread_id}/runs", json=run)
    creates = fact("A run creates its thread unasked", not await is_gone(backend, thread_id))
    assert answer.is_success == creates
    if creates:
        await backend.sdk.threads.delete(thread_id)


@pytest.mark.parametrize("given", [{"question": "Hi"}, {"question": 7}], ids=["answered", "failed"])
async def test_a_stateless_titler_run_leaves_no_thread(backend, given):
    run = {"assistant_id": keys.TITLER_GRAPH, "input": given}
    answer = await backend.http.post("/runs/wait", json=run)

    assert ("Model title" in answer.text) == (given["question"] == "Hi")
    await eventually(lambda: is_gone(backend, thread_of(answer)))


async def test_an_abandoned_titler_run_names_its_thread_which_goes_or_can_be_deleted(
    backend, latch, fact
):
    given = {"question": f"titler-waits:{latch.name}"}
    run = {"assistant_id": keys.TITLER_GRAPH, "input": given, "on_disconnect": "cancel"}
    async with backend.http.stream("POST", "/runs/wait", json=run) as answer:
        await eventually(latch.is_reached)
    latch.release()

    with suppress(AssertionError):
        await eventually(lambda: is_gone(backend, thread_of(answer)), 10)
    is_left = not await is_gone(backend, thread_of(answer))
    if fact("An abandoned stateless run leaves its thread", is_left):
        await backend.sdk.threads.delete(thread_of(answer))
    assert await is_gone(backend, thread_of(answer))
