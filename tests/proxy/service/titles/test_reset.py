"""Giving up a manual title."""

import uuid

import pytest

from tests.proxy.service.titles.helpers import (
    model_inputs,
    reaches_state,
    shared_runtime,
    title_in_state,
)
from tests.support.fixtures import imported, one_database

pytestmark = [shared_runtime, one_database]

NO_MODEL = "Porto titler-down:ever"


async def reset(user, thread_id, status=200):
    return await user.post(f"/threads/{thread_id}/title/reset", status=status)


@pytest.mark.parametrize(
    ("question", "title", "source"),
    [("Trip titler-says:Porto", "Porto", "auto"), (NO_MODEL, NO_MODEL, "default")],
)
async def test_a_reset_holds_through_forks_and_a_rebuild(
    proxy_running, direct, tmp_path, question, title, source
):
    async with proxy_running() as proxy:
        user = proxy.user()
        thread_id = await user.chat(question)
        await user.sees(thread_id, title=title)
        await user.rename(thread_id, "Mine")
        await user.chat("More", thread_id)
        named = await direct.threads.get_state(thread_id)
        assert named["values"]["title"] == "Mine"
        await user.chat("Yet more", thread_id)

        preview = await reset(user, thread_id)
        assert (preview["title"], preview["title_source"]) == (title, source)
        assert await title_in_state(user.sdk, thread_id) == (title, source)
        assert await user.titles(q="mine") == []

        await user.chat("A fork", thread_id, checkpoint=named["checkpoint"])
        await user.sees(thread_id, title=title, title_source=source, status="idle")
        await reaches_state(direct, thread_id, title, source)

    # A fork with no run, behind the proxy's back, puts the manual title in state again.
    await direct.threads.update_state(
        thread_id, {"mood": "calm"}, as_node="write_title", checkpoint=named["checkpoint"]
    )
    assert await title_in_state(direct, thread_id) == ("Mine", "manual")
    async with proxy_running(database_url=f"sqlite:///{tmp_path}/rebuilt.db") as proxy:
        await imported(proxy)
        await proxy.user(user.name).sees(thread_id, title=title, title_source=source)


async def test_a_rename_after_a_reset_counts(alice, direct):
    thread_id = await alice.chat(NO_MODEL)
    await alice.rename(thread_id, "Mine")
    await reset(alice, thread_id)
    await alice.rename(thread_id, "Mine again")
    await alice.chat("More", thread_id)
    await alice.sees(thread_id, title="Mine again", title_source="manual")
    await reaches_state(direct, thread_id, "Mine again", "manual")


async def test_a_thread_named_from_the_start_gets_its_model_title_after_a_reset(spy, spied):
    user = spied.user()
    await user.rename(thread_id := await user.new_thread(), "Mine")
    await user.chat("Trip titler-says:Porto", thread_id)
    await reset(user, thread_id)
    await user.sees(thread_id, title="Porto", title_source="auto")
    await reset(user, thread_id)
    await user.sees(thread_id, title="Porto", title_generation_status="succeeded")
    assert len(model_inputs(spy)) == 1


async def test_a_reset_leaves_an_approval_waiting(alice):
    thread_id = await alice.chat("Please approve titler-down:ever")
    await alice.rename(thread_id, "Mine")
    preview = await reset(alice, thread_id)
    assert (preview["status"], preview["title_source"]) == ("interrupted", "default")
    await alice.sdk.runs.wait(thread_id, "chat", command={"resume": "yes"})
    assert await alice.last_answer(thread_id) == "The tool ran."


async def test_only_the_owner_resets(alice, bob):
    await alice.rename(thread_id := await alice.new_thread(), "Mine")
    await reset(bob, thread_id, 404)
    await reset(alice, uuid.uuid4(), 404)
    assert await alice.titles() == ["Mine"]
    assert (await reset(alice, thread_id))["title_source"] != "manual"
