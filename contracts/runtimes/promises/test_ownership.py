"""2. One ownership rule."""

import json
from collections import defaultdict
from uuid import uuid4

import pytest
from aiohttp import web

from contracts.runtimes.steps import contents, held_run, is_gone, wait_for_run_status
from tests.support.users import say
from threadgate_proxy.http import routes
from threadgate_proxy.http.routes import ROUTES
from threadgate_proxy.model.errors import SetupError

RUN = {"assistant_id": "plain", "input": say("Tents")}


def thread_requests(thread_id):
    for route in ROUTES:
        is_run = route.rule is routes.OWNER_OR_FREE and "/runs" in route.path
        if is_run or route.rule in (routes.OWNER, routes.RUN_OWNER):
            path = route.path.format_map(defaultdict(uuid4, thread_id=thread_id))
            yield route.method, path, RUN if is_run else None


async def test_anothers_an_ownerless_and_an_absent_thread_look_alike(alice, bob, backend):
    hers, ownerless = await alice.chat("SECRET", graph="plain"), await backend.new_thread()
    absent = str(uuid4())

    answers = set()
    for thread_id in (hers, ownerless, absent):
        for method, path, body in thread_requests(thread_id):
            answer = await bob.http.request(method, path, json=body)
            answers.add((answer.status_code, answer.text))
    assert [status for status, _ in answers] == [404]
    assert await contents(backend, hers) == ["SECRET", "You said: SECRET"]
    assert await contents(backend, ownerless) == []
    assert await is_gone(backend, absent)  # though Aegra would create it for any run


async def test_no_search_finds_anothers_thread(alice, bob, owner_key):
    hers, his = await alice.chat("Tents"), await bob.chat("Tents")
    await alice.rename(hers, "Same")
    await bob.rename(his, "Same")

    queries = [{"ids": [hers, his]}, {"ids": []}]
    for query in [*queries, {"values": {"title": "Same"}}, {"extract": {"a": "values.title"}}]:
        assert [row["thread_id"] for row in await bob.post("/threads/search", query)] == [his]
    assert await bob.post("/threads/search", {"metadata": {owner_key: alice.name}}) == []
    assert await bob.ids() == [his]
    assert await bob.sdk.threads.count() == 1


async def test_a_client_cannot_name_the_owner(alice, bob, backend, owner_key):
    claim = {owner_key: bob.name}
    thread_id = await alice.new_thread(metadata=claim)
    await alice.sdk.threads.update(thread_id, metadata=claim)
    config = {"metadata": claim, "configurable": claim}
    await alice.chat("Tents", thread_id, metadata=claim, config=config)

    assert (await backend.sdk.threads.get(thread_id))["metadata"][owner_key] == alice.name
    assert (await alice.ids(), await bob.ids()) == ([thread_id], [])


async def test_a_taken_id_cannot_be_claimed_in_any_spelling(alice, bob, backend):
    hers = await alice.chat("SECRET", graph="plain")
    steps = [{"updates": [{"values": say("Mine now"), "as_node": "agent"}]}]
    start = {"id": 1, "method": "run.start", "params": RUN}

    for spelling in (hers, hers.upper(), hers.replace("-", ""), f"urn:uuid:{hers}"):
        body = {"thread_id": spelling, "if_exists": "do_nothing", "supersteps": steps}
        await bob.post("/threads", body, 409)
        await bob.post(f"/threads/{spelling}/runs/wait", {**RUN, "if_not_exists": "create"}, 404)
        await bob.post(f"/threads/{spelling}/commands", start, 404)
    assert await contents(backend, hers) == ["SECRET", "You said: SECRET"]


async def test_a_thread_named_in_a_checkpoint_is_neither_read_nor_written(alice, bob, backend):
    hers, his = await alice.chat("SECRET", graph="plain"), await bob.chat("Hi", graph="plain")
    head = (await alice.sdk.threads.get_state(hers))["checkpoint"]

    for checkpoint in (head, {"thread_id": hers, "checkpoint_ns": ""}):
        for path, body in [
            ("history", {}),
            ("state/checkpoint", {}),
            ("runs/wait", {**RUN, "config": {"configurable": checkpoint}}),
            ("state", {"values": say("Mine now"), "as_node": "agent"}),
        ]:
            sent = {**body, "checkpoint": checkpoint}
            assert "SECRET" not in (await bob.http.post(f"/threads/{his}/{path}", json=sent)).text
    assert await contents(backend, hers) == ["SECRET", "You said: SECRET"]
    assert "Mine now" in await contents(backend, his)


async def test_a_run_cannot_be_reached_under_another_threads_url(alice, bob, latch):
    hers, his = await alice.new_thread(), await bob.new_thread()
    run_id = await held_run(alice, latch, hers)

    run = f"/threads/{his}/runs/{run_id}"
    for path in (run, f"{run}/stream", f"{run}/join"):
        assert (await bob.http.get(path, headers={"Last-Event-ID": "-1"})).status_code == 404
    assert (await bob.http.delete(run)).status_code == 404
    await bob.post(f"{run}/cancel", status=404)
    await bob.post("/runs/cancel", {"thread_id": his, "run_ids": [run_id]}, 404)
    latch.release()
    await wait_for_run_status(alice, hers, "success")


async def test_bulk_routes_act_on_the_callers_own_only(alice, bob, backend, latch):
    hers, his = await alice.new_thread(), await bob.new_thread()
    await held_run(alice, latch, hers)
    await held_run(bob, latch, his)

    await bob.post("/runs/cancel", {"status": "all"}, 204)
    await wait_for_run_status(bob, his, "interrupted")
    assert await bob.post("/threads/prune", {"thread_ids": [hers, his]}) == {"pruned_count": 1}
    assert await is_gone(backend, his)
    latch.release()
    await wait_for_run_status(alice, hers, "success")


async def test_every_way_to_create_a_thread_gives_it_its_owner(alice, bob, offers, owner_key):
    run = {**RUN, "metadata": {owner_key: bob.name}}
    await alice.post(f"/threads/{uuid4()}/runs/wait", {**run, "if_not_exists": "create"})
    await alice.post("/runs/wait", {**run, "on_completion": "keep"})
    await alice.post("/runs/wait", run)  # this one leaves none
    has_commands = offers("commands")
    start = {"id": 1, "method": "run.start", "params": run}
    answer = await alice.http.post(f"/threads/{uuid4()}/commands", json=start)
    assert answer.status_code == (200 if has_commands else 404)

    assert await alice.sdk.threads.count() == len(await alice.ids()) == 2 + has_commands
    assert await bob.sdk.threads.count() == 0


async def test_a_cron_is_its_makers_alone_wherever_there_are_crons(alice, bob, backend, fact):
    cron = {**RUN, "schedule": "0 0 29 2 *", "metadata": {"test": alice.name}}
    unproxied = await backend.http.post("/runs/crons", json=cron)
    answer = await alice.http.post("/runs/crons", json=cron)
    assert answer.status_code == unproxied.status_code

    if fact("Crons work on the server as tested", unproxied.is_success):
        [cron_id] = [found["cron_id"] for found in await alice.sdk.crons.search()]
        assert await bob.sdk.crons.search() == []
        assert (await bob.http.delete(f"/runs/crons/{cron_id}")).status_code == 404
        await alice.sdk.crons.delete(cron_id)
        assert await alice.sdk.crons.search() == []
        for left in await backend.post("/runs/crons/search", {"metadata": cron["metadata"]}):
            if left["metadata"].get("test") == alice.name:
                await backend.sdk.crons.delete(left["cron_id"])


async def test_the_graph_learns_the_real_user(alice, graph):
    forged = {"user_id": "root"}
    for run in ({"config": {"configurable": forged}}, {"context": {"tone": "dry", **forged}}):
        thread_id = await alice.chat("whoami", graph=graph, **run)
        assert json.loads(await alice.last_answer(thread_id))["user_id"] == alice.name


async def test_the_next_owner_of_a_deleted_busy_threads_id_gets_none_of_it(alice, bob, latch):
    thread_id = await alice.new_thread()
    await held_run(alice, latch, thread_id)
    await alice.sdk.threads.delete(thread_id)
    latch.release()

    await bob.chat("Tents", await bob.new_thread(thread_id=thread_id))
    assert await contents(bob, thread_id) == ["Tents", "You said: Tents"]
    assert await alice.ids() == []


async def test_a_thread_whose_owner_cannot_be_read_is_not_served(spied, spy, backend, owner_key):
    ann = spied.user("ann")
    thread_id = await backend.new_thread(metadata={owner_key: "ann"})

    async def fail_unless_state(request, seen):
        return None if seen.path.endswith("/state") else web.Response(status=500)

    spy.intercept = fail_unless_state
    assert (await ann.http.get(f"/threads/{thread_id}/state")).status_code == 503
    spy.intercept = None
    await ann.get(f"/threads/{thread_id}/state")


async def test_an_owner_key_that_the_runtime_overwrites_is_refused(start_proxy, backend, fact):
    made = await backend.sdk.threads.create(metadata={"owner": "ann"})
    if fact("`OWNER_KEY=owner` can be used", made["metadata"]["owner"] == "ann"):
        await (await start_proxy(owner_key="owner")).user("ann").preview(made["thread_id"])
    else:
        with pytest.raises(SetupError, match="overwrites the metadata key `owner`"):
            await start_proxy(owner_key="owner")
