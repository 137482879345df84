"""5. The Runtime holds every fact; the index is a copy."""

import pytest
from aiohttp import web

from contracts.runtimes.steps import held_run, wait_for_state_title, written_thread
from tests.support.runtime import conversation
from threadgate_contracts import keys


async def listed(user):
    """Less `updated_at`, which is the Runtime's and may move as the proxy stops."""
    previews = await user.previews() + await user.previews(archived="true")
    return [{**preview, "updated_at": None} for preview in previews]


async def test_a_new_index_gives_the_same_list(proxy_running, backend, latch, owner_key, tmp_path):
    found = await written_thread(backend, conversation("Found"), **{owner_key: "ann"})
    async with proxy_running() as proxy:
        ann = proxy.user("ann")
        titled, plain = await ann.chat("Tents"), await ann.chat("Plain", graph="plain")
        await ann.chat("Please approve")
        await ann.chat("Please fail")
        cancelled, empty = await ann.new_thread(), await ann.new_thread()
        await ann.sdk.runs.cancel(cancelled, await held_run(ann, latch, cancelled), wait=True)
        await wait_for_state_title(backend, titled, "Model title", "auto")
        for thread_id in (titled, plain):
            await ann.sees(thread_id, title_generation_status="succeeded")
        for thread_id in (empty, found):
            await ann.rename(thread_id, "Mine")
        await ann.post(f"/threads/{titled}/flags", {"pinned": True})
        await ann.post(f"/threads/{plain}/flags", {"archived": True})
        before = await listed(ann)

    async with proxy_running(database_url=f"sqlite:///{tmp_path}/new.db") as proxy:
        assert len(before) == 7
        assert await listed(proxy.user("ann")) == before


async def test_a_write_is_acknowledged_only_once_the_runtime_has_it(spied, spy, backend):
    ann = spied.user()
    thread_id = await ann.new_thread()
    await ann.rename(thread_id, "Kept")
    assert (await backend.sdk.threads.get(thread_id))["metadata"][keys.MANUAL_TITLE] == "Kept"

    async def fail(request, seen):
        return web.Response(status=503)

    spy.intercept = fail
    await ann.post(f"/threads/{thread_id}/title", {"title": "Lost"}, 503)
    assert await ann.titles() == ["Kept"]


@pytest.mark.parametrize("change", ["deletion", "new owner"])
async def test_one_sweep_finds_what_was_taken_away_behind_the_proxy(
    spied, backend, owner_key, change
):
    ann, bob = spied.user(), spied.user()
    kept, taken = await ann.new_thread(), await ann.new_thread()
    await ann.rename(kept, "Kept")
    await ann.rename(taken, "Taken")
    if change == "deletion":
        await backend.sdk.threads.delete(taken)
    else:
        await backend.sdk.threads.update(taken, metadata={owner_key: bob.name})
    assert await ann.titles() == ["Taken", "Kept"]

    await spied.parts.sweeper.sweep()
    assert await ann.titles() == ["Kept"]
    assert (await ann.http.get(f"/threads/{taken}/state")).status_code == 404
    assert await bob.titles() == ([] if change == "deletion" else ["Taken"])


async def test_a_404_from_the_runtime_removes_the_row_at_once(spied, backend):
    ann = spied.user()
    thread_id = await ann.new_thread()
    await ann.rename(thread_id, "Mine")
    await backend.sdk.threads.delete(thread_id)

    assert (await ann.http.get(f"/threads/{thread_id}")).status_code == 404
    assert await ann.titles() == []
