"""4. Titles never disturb the conversation."""

import pytest

from contracts.runtimes.steps import (
    contents,
    history,
    is_gone,
    resume,
    wait_for_state_title,
    written_thread,
)
from tests.support.runtime import conversation
from tests.support.users import eventually, say

MODES = ["values", "updates", "messages-tuple", "custom", "debug"]


async def test_a_slow_model_delays_no_turn_and_its_title_comes_later(alice, backend, latch):
    thread_id = await alice.chat(f"titler-waits:{latch.name}")
    await eventually(latch.is_reached)
    await alice.chat("Again", thread_id)
    assert await alice.last_answer(thread_id) == "You said: Again"
    before = await alice.sees(thread_id, title_source="default", title_generation_status="running")

    latch.release()
    after = await alice.sees(thread_id, title="Model title", title_generation_status="succeeded")
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    assert after["last_message_at"] == before["last_message_at"]
    assert len(await backend.sdk.runs.list(thread_id)) == 2


async def test_the_models_words_are_in_no_stream_and_no_message(alice, backend):
    thread_id = await alice.new_thread()
    stream = alice.sdk.runs.stream(thread_id, "chat", input=say("Tents"), stream_mode=MODES)
    events = str([event async for event in stream])
    assert "You said: Tents" in events
    assert "Model title" not in events

    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    assert await contents(alice, thread_id) == ["Tents", "You said: Tents"]


async def test_a_failing_model_fails_no_turn_and_recovers_unaided(start_proxy, latch):
    ann = (await start_proxy(title_retry_seconds=0.5)).user()
    thread_id = await ann.chat(f"titler-down:{latch.name}")

    async def error():
        return (await ann.preview(thread_id))["title_generation_error"]

    assert "sk-not-for-users" not in await eventually(error)
    assert (await ann.sdk.threads.get(thread_id))["status"] == "idle"
    latch.release()
    await ann.sees(thread_id, 60, title="Model title", title_generation_status="succeeded")


@pytest.mark.parametrize(("answer", "outcome"), [("yes", "ran"), ("no", "did not run")])
async def test_no_title_touches_a_pending_approval(alice, backend, latch, answer, outcome):
    thread_id = await alice.chat(f"titler-waits:{latch.name}")
    await eventually(latch.is_reached)
    await alice.chat("Please approve", thread_id)
    paused = await backend.sdk.threads.get_state(thread_id)

    latch.release()
    await alice.sees(thread_id, title="Model title", title_generation_status="succeeded")
    await alice.rename(thread_id, "Mine")
    state = await backend.sdk.threads.get_state(thread_id)
    assert (state["checkpoint"], state["tasks"]) == (paused["checkpoint"], paused["tasks"])
    await resume(alice, thread_id, answer)
    assert (await contents(alice, thread_id))[2:] == ["Please approve", f"The tool {outcome}."]


@pytest.mark.parametrize("field", ["checkpoint", "checkpoint_id"])
async def test_a_message_sent_from_the_head_before_the_titles_makes_no_branch(
    alice, backend, latch, field
):
    thread_id = await alice.chat(f"titler-waits:{latch.name}")
    cached = (await alice.sdk.threads.get_state(thread_id))["checkpoint"]
    latch.release()
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    await alice.rename(thread_id, "Mine")
    await alice.chat("Again", thread_id, **{field: cached.get(field, cached)})

    ids, parents = zip(*await history(backend, thread_id), strict=True)
    assert parents[1:] == ids[:-1]
    assert len(await contents(alice, thread_id)) == 4
    await wait_for_state_title(backend, thread_id, "Mine", "manual")


async def test_no_title_moves_a_thread(alice, backend, owner_key):
    found = await written_thread(backend, conversation("Found"), **{owner_key: alice.name})
    await alice.sees(found)
    older, newer = await alice.chat("Tents"), await alice.chat("Stoves")
    await wait_for_state_title(backend, older, "Model title", "auto")
    await alice.rename(older, "Mine")
    await alice.rename(found, "Mine")

    assert await alice.ids() == [newer, older, found]
    assert [row["thread_id"] for row in await alice.sdk.threads.search()] == [newer, older, found]


async def test_a_thread_deleted_while_its_title_is_made_leaves_nothing(alice, backend, latch):
    thread_id = await alice.chat(f"titler-waits:{latch.name}")
    await eventually(latch.is_reached)
    [titling] = [
        thread["thread_id"]
        for thread in await backend.sdk.threads.search(status="busy", limit=100)
        if latch.name in (await backend.http.get(f"/threads/{thread['thread_id']}/runs")).text
    ]
    await alice.sdk.threads.delete(thread_id)

    await eventually(lambda: is_gone(backend, titling), 30)  # it holds the user's words
    assert await is_gone(backend, thread_id)
    assert await alice.ids() == []
