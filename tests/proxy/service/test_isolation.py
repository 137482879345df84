"""One ownership rule, on every way to reach or create a thread."""

import asyncio
import uuid

from tests.proxy.bodies import RUN, START
from tests.support.runtime import seed
from tests.support.users import eventually, say
from threadgate_contracts import keys


async def test_foreign_ownerless_and_absent_threads_look_alike(alice, bob, direct):
    foreign, ownerless = await bob.chat("Private"), await seed(direct, None, "Nobody's")
    await bob.sees(foreign, status="idle")
    before = [await direct.threads.get(id_) for id_ in (foreign, ownerless)]

    for method, tail, body in [
        ("GET", "", None),
        ("GET", "/state", None),
        ("POST", "/runs/wait", RUN),
        ("POST", "/title", {"title": "Taken"}),
        ("DELETE", "", None),
    ]:
        answers = {
            (response.status_code, response.text)
            for id_ in (foreign, ownerless, uuid.uuid4())
            for response in [await alice.http.request(method, f"/threads/{id_}{tail}", json=body)]
        }
        assert answers == {(404, '{"detail":"Thread not found.","code":"not_found"}')}
    assert await alice.previews() == []
    for query in ({}, {"ids": []}, {"ids": [foreign]}, {"metadata": {keys.OWNER: bob.name}}):
        assert await alice.post("/threads/search", query) == []
        assert await alice.post("/threads/count", query) == 0
    assert [await direct.threads.get(id_) for id_ in (foreign, ownerless)] == before


async def test_an_existing_thread_cannot_be_claimed(alice, bob, direct):
    steps = [{"updates": [{"values": say("Planted"), "as_node": "agent"}]}]
    for thread_id in (await bob.chat("Private"), await seed(direct, None, "Nobody's")):
        before = await direct.threads.get_state(thread_id)
        for spelling in (
            thread_id,
            thread_id.upper(),
            thread_id.replace("-", ""),
            f"{{{thread_id}}}",
        ):
            new = {"thread_id": spelling, "if_exists": "do_nothing", "supersteps": steps}
            assert "Private" not in str(await alice.post("/threads", new, 409))
            await alice.post(f"/threads/{spelling}/runs", {**RUN, "if_not_exists": "create"}, 404)
            await alice.post(f"/threads/{spelling}/commands", START, 404)
        assert await direct.threads.get_state(thread_id) == before


async def test_a_thread_is_owned_from_birth_however_it_is_made(alice, bob, direct):
    forged = {keys.OWNER: bob.name}
    run = {**RUN, "metadata": forged, "config": {"metadata": forged}}
    steps = [{"updates": [{"values": say("Hello"), "as_node": "agent"}]}]
    await alice.post("/threads", {"metadata": {**forged, "graph_id": "plain"}, "supersteps": steps})
    await alice.post(f"/threads/{uuid.uuid4()}/runs", {**run, "if_not_exists": "create"})
    await alice.post(f"/threads/{uuid.uuid4()}/commands", {**START, "params": run})
    await alice.post("/runs", {**run, "on_completion": "keep"})
    await alice.post("/runs/batch", [{**run, "on_completion": "keep"}])
    await alice.post("/runs/wait", {**run, "on_completion": "keep"})
    await alice.sdk.threads.update((await alice.ids())[0], metadata=forged)

    assert await alice.sdk.threads.count() == 6
    assert await direct.threads.count(metadata={keys.OWNER: alice.name}) == 6
    assert await direct.threads.count(metadata=forged) == 0


async def test_a_stateless_run_can_be_joined_by_its_owner_but_is_never_listed(alice, bob, latch):
    run = await alice.post("/runs", {**RUN, "input": say(f"hold:{latch.name}")})
    await eventually(latch.is_reached)
    path = f"/threads/{run['thread_id']}/runs/{run['run_id']}"

    assert (await alice.get(path))["status"] == "running"
    assert (await bob.http.get(path)).status_code == 404
    assert await alice.sdk.threads.search() == []


async def test_of_racing_creators_one_wins(proxy, direct):
    users, thread_id = [proxy.user() for _ in range(6)], str(uuid.uuid4())
    create = {"thread_id": thread_id, "if_exists": "do_nothing"}
    run = {**RUN, "if_not_exists": "create"}
    answers = await asyncio.gather(
        *(user.http.post("/threads", json=create) for user in users[:3]),
        *(user.http.post(f"/threads/{thread_id}/runs", json=run) for user in users[3:]),
    )

    [winner] = [user for user, answer in zip(users, answers, strict=True) if answer.is_success]
    assert (await direct.threads.get(thread_id))["metadata"][keys.OWNER] == winner.name
    assert (await winner.post("/threads", create))["thread_id"] == thread_id


async def test_a_deleted_busy_thread_does_not_come_back(alice, bob, latch):
    thread_id = await alice.chat("A secret")
    await alice.sdk.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await alice.sdk.runs.create(thread_id, "chat", input=say("Queued"))
    await eventually(latch.is_reached)

    await alice.sdk.threads.delete(thread_id)
    latch.release()
    await bob.chat("Fresh", await bob.new_thread(thread_id=thread_id))
    assert "secret" not in str(await bob.sdk.threads.get_history(thread_id, limit=100))
    assert (await alice.titles(), await bob.titles()) == ([], ["Fresh"])


async def test_a_delete_waits_for_a_run_that_is_on_its_way(spy, spied, direct):
    user, is_on_its_way, may_arrive = spied.user(), asyncio.Event(), asyncio.Event()
    thread_id = await user.new_thread()

    async def slow_upload(request, seen):
        if request.method == "POST" and seen.path.endswith("/runs"):
            is_on_its_way.set()
            await may_arrive.wait()

    spy.intercept = slow_upload
    run = {**RUN, "if_not_exists": "create"}
    sending = asyncio.create_task(user.post(f"/threads/{thread_id}/runs", run))
    await is_on_its_way.wait()
    deleting = asyncio.create_task(user.sdk.threads.delete(thread_id))

    async def both_are_admitted():
        return len(await spied.parts.index.database.fetch("SELECT 1 FROM admissions")) == 2

    await eventually(both_are_admitted)
    # A delete that did not wait would be through by then. One that waits passes at any speed.
    done, _ = await asyncio.wait([deleting], timeout=0.3)
    may_arrive.set()
    await asyncio.gather(sending, deleting)
    assert not done
    assert await direct.threads.search(ids=[thread_id]) == []


async def test_prune_and_bulk_cancel_touch_only_the_callers_own(alice, bob, direct):
    hers, his = await alice.new_thread(), await bob.new_thread()
    runs = {
        thread_id: (await user.sdk.runs.create(thread_id, **RUN, after_seconds=60))["run_id"]
        for user, thread_id in ((alice, hers), (bob, his))
    }

    await alice.post("/runs/cancel", {"thread_id": his, "run_ids": [runs[his]]}, 404)
    await alice.post("/runs/cancel", {"thread_id": hers, "run_ids": [runs[his]]}, 404)
    assert (await alice.http.get(f"/threads/{hers}/runs/{runs[his]}/stream")).status_code == 404
    await alice.post("/runs/cancel", {"status": "pending"}, 204)
    assert (await direct.runs.get(hers, runs[hers]))["status"] == "interrupted"
    assert await alice.post("/threads/prune", {"thread_ids": [hers, his]}) == {"pruned_count": 1}
    assert await alice.sdk.threads.count() == 0
    assert (await direct.runs.get(his, runs[his]))["status"] == "pending"
    await bob.sdk.threads.delete(his)
