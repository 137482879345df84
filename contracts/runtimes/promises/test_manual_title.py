"""3. A manual title wins, and a rename always works."""

import pytest

from contracts.runtimes.server import has_middleware
from contracts.runtimes.steps import STATES, contents, resume, thread_in, wait_for_state_title
from tests.support.users import eventually


async def assert_shown(user, thread_id, title):
    [searched] = await user.sdk.threads.search(ids=[thread_id])
    thread, state = (
        await user.sdk.threads.get(thread_id),
        await user.sdk.threads.get_state(thread_id),
    )
    listed = await user.preview(thread_id)
    for place in (listed, searched["values"], thread["values"], state["values"]):
        assert (place["title"], place["title_source"]) == (title, "manual")


@pytest.mark.parametrize("state", STATES)
async def test_a_rename_works_in_every_state_and_lasts_through_the_next_turn(
    alice, backend, latch, state
):
    thread_id = await thread_in(state, alice, latch)
    status = (await backend.sdk.threads.get(thread_id))["status"]
    await alice.rename(thread_id, "Mine")
    await assert_shown(alice, thread_id, "Mine")
    assert (await backend.sdk.threads.get(thread_id))["status"] == status

    latch.release()
    if state == "interrupted":
        await resume(alice, thread_id, "yes")
    elif state != "busy":
        await alice.chat("Go on", thread_id)
    await wait_for_state_title(backend, thread_id, "Mine", "manual")
    await assert_shown(alice, thread_id, "Mine")


@pytest.mark.parametrize("graph", ["plain", "routed"])
async def test_a_rename_works_without_the_plugin_and_revives_nothing(alice, backend, graph):
    thread_id = await alice.chat("Tents", graph=graph)
    await alice.sees(thread_id, title="Model title")
    await alice.rename(thread_id, "Mine")

    async def is_finished():
        return (await backend.sdk.threads.get_state(thread_id))["next"] == []

    await assert_shown(alice, thread_id, "Mine")
    await eventually(is_finished)
    assert await contents(backend, thread_id) == ["Tents", "You said: Tents"]


async def test_a_rename_wins_in_the_list_over_a_graphs_own_title(alice, backend):
    thread_id = await alice.chat("Tents", graph="own_title")
    assert await alice.titles() == ["Named by the graph"]
    await alice.rename(thread_id, "Mine")
    await alice.chat("Again", thread_id, "own_title")
    assert await alice.titles() == ["Mine"]


@pytest.mark.skipif(not has_middleware(), reason="this Runtime's langchain has no middleware")
async def test_a_rename_does_not_revive_a_turn_that_a_guardrail_ended(alice, backend):
    thread_id = await alice.chat("Something forbidden", graph="guarded")
    await alice.rename(thread_id, "Mine")

    await wait_for_state_title(backend, thread_id, "Mine", "manual")
    assert (await backend.sdk.threads.get_state(thread_id))["next"] == []
    assert (await backend.sdk.threads.get(thread_id))["status"] == "idle"


async def test_the_name_stays_through_a_fork(alice, backend):
    thread_id = await alice.chat("One")
    [*_, start] = await alice.sdk.threads.get_history(thread_id, limit=100)
    await alice.rename(thread_id, "Mine")
    await alice.chat("Edited", thread_id, checkpoint=start["checkpoint"])

    assert await contents(alice, thread_id) == ["Edited", "You said: Edited"]
    await assert_shown(alice, thread_id, "Mine")
    await wait_for_state_title(backend, thread_id, "Mine", "manual")


async def test_the_name_stays_through_a_copy_wherever_there_are_copies(alice, offers):
    thread_id = await alice.chat("Tents")
    await alice.rename(thread_id, "Mine")
    has_copies = offers("copy")

    copy = await alice.post(f"/threads/{thread_id}/copy", status=200 if has_copies else 404)
    assert await alice.titles() == ["Mine"] * (1 + has_copies)
    if has_copies:
        await assert_shown(alice, copy["thread_id"], "Mine")


async def test_the_name_stays_through_a_model_title_in_flight_and_a_restart(
    proxy_running, backend, latch
):
    async with proxy_running() as proxy:
        ann = proxy.user("ann")
        thread_id = await ann.chat(f"titler-waits:{latch.name}")
        await eventually(latch.is_reached)
        await ann.rename(thread_id, "Mine")
        latch.release()
        await ann.chat("Again", thread_id)
        await assert_shown(ann, thread_id, "Mine")
    async with proxy_running() as proxy:
        await assert_shown(proxy.user("ann"), thread_id, "Mine")
        await proxy.user("ann").post(f"/threads/{thread_id}/title/regenerate", status=409)


async def test_a_reset_gives_the_name_up_also_through_a_fork(alice, backend):
    thread_id = await alice.chat("Tents")
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    await alice.rename(thread_id, "Mine")
    await alice.chat("Pegs", thread_id)
    named = (await alice.sdk.threads.get_state(thread_id))["checkpoint"]
    await alice.chat("Poles", thread_id)

    assert (await alice.post(f"/threads/{thread_id}/title/reset"))["title"] == "Model title"
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    await alice.chat("Edited", thread_id, checkpoint=named)
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    assert await alice.titles() == ["Model title"]
