"""Threads and their metadata, where the proxy keeps its facts."""

import asyncio
from uuid import uuid4

import pytest

from contracts.runtimes.steps import STATES, contents, held_run, history, thread_in
from threadgate_contracts import keys
from threadgate_proxy.model import canonical


async def test_of_racing_creators_one_wins_and_the_others_get_409(backend):
    thread_id = str(uuid4())
    bodies = [
        {"thread_id": thread_id, "if_exists": "raise", "metadata": {"n": n}} for n in range(8)
    ]
    answers = await asyncio.gather(*(backend.http.post("/threads", json=body) for body in bodies))

    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [200] + [409] * 7
    assert (await backend.sdk.threads.get(thread_id))["metadata"]["n"] == statuses.index(200)


async def test_an_absent_thread_is_404_and_a_patch_does_not_create_it(backend):
    path = f"/threads/{uuid4()}"
    assert (await backend.http.patch(path, json={"metadata": {"a": 1}})).status_code == 404
    assert (await backend.http.get(path)).status_code == 404
    assert (await backend.http.delete(path)).status_code == 404


async def test_a_patch_merges_by_key_and_null_clears_one(backend, fact):
    thread_id = await backend.new_thread(metadata={"kept": 1, "nested": {"a": 1}, "cleared": 1})
    await backend.sdk.threads.update(thread_id, metadata={"nested": {"b": 2}, "cleared": None})

    metadata = (await backend.sdk.threads.get(thread_id))["metadata"]
    assert (metadata["kept"], metadata["nested"]["b"], metadata.get("cleared")) == (1, 2, None)
    fact("A patch merges nested metadata", "a" in metadata["nested"])


async def test_racing_patches_of_different_keys_all_last(backend):
    thread_id = await backend.new_thread()
    names = [f"key{number}" for number in range(8)]
    await asyncio.gather(*(backend.sdk.threads.update(thread_id, metadata={n: 1}) for n in names))
    assert set(names) <= (await backend.sdk.threads.get(thread_id))["metadata"].keys()


@pytest.mark.parametrize("state", STATES)
async def test_a_patch_works_in_every_state_and_moves_only_updated_at(backend, latch, state):
    thread_id = await thread_in(state, backend, latch)
    before, checkpoints = (
        await backend.sdk.threads.get(thread_id),
        await history(backend, thread_id),
    )
    await backend.sdk.threads.update(thread_id, metadata={"name": "Mine"})

    after = await backend.sdk.threads.get(thread_id)
    assert after["metadata"]["name"] == "Mine"
    assert canonical.time(after["updated_at"]) > canonical.time(before["updated_at"])
    assert after["status"] == {"empty": "idle", "failed": "error"}.get(state, state)
    assert after["created_at"] == before["created_at"]
    assert after.get("interrupts") == before.get("interrupts")
    if state != "busy":
        assert await history(backend, thread_id) == checkpoints


async def test_a_run_names_its_graph_and_keeps_what_was_patched_meanwhile(backend, latch):
    thread_id = await backend.new_thread(metadata={keys.OWNER: "ann"})
    run_id = await held_run(backend, latch, thread_id)
    await backend.sdk.threads.update(thread_id, metadata={keys.MANUAL_TITLE: "Mine"})
    latch.release()
    await backend.sdk.runs.join(thread_id, run_id)

    metadata = (await backend.sdk.threads.get(thread_id))["metadata"]
    assert (metadata[keys.OWNER], metadata[keys.MANUAL_TITLE]) == ("ann", "Mine")
    assert metadata["graph_id"] == "chat"
    assert (await backend.sdk.assistants.get(metadata["assistant_id"]))["graph_id"] == "chat"


async def test_a_copy_inherits_metadata_and_state_wherever_there_are_copies(backend):
    thread_id = await backend.chat("Hello", await backend.new_thread(metadata={keys.OWNER: "ann"}))
    answer = await backend.http.post(f"/threads/{thread_id}/copy")
    if answer.status_code != 404:
        assert answer.json()["metadata"][keys.OWNER] == "ann"
        assert await contents(backend, answer.json()["thread_id"]) == ["Hello", "You said: Hello"]


async def test_a_thread_deleted_after_its_run_was_cancelled_does_not_come_back(backend, latch):
    thread_id = await backend.new_thread()
    run_id = await held_run(backend, latch, thread_id)
    await backend.sdk.runs.cancel(thread_id, run_id, wait=True)
    await backend.sdk.threads.delete(thread_id)
    latch.release()

    await backend.chat("Hello", await backend.new_thread(thread_id=thread_id))
    assert await contents(backend, thread_id) == ["Hello", "You said: Hello"]


async def test_checkpoints_that_outlive_their_thread_show_under_its_id(backend, fact):
    """So one read of a new thread's state tells whether its id is free of them."""
    thread_id = await backend.chat("Hello")
    await backend.sdk.threads.delete(thread_id)
    await backend.new_thread(thread_id=thread_id, metadata={"graph_id": "chat"})

    left = await contents(backend, thread_id)
    fact("Checkpoints go with their thread at once", not left)
    await backend.chat("Again", thread_id)
    assert (await contents(backend, thread_id))[:-2] in ([], left)
