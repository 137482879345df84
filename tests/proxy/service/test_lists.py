"""`/threads/search`, `/threads/count` and `/previews`, against a real Runtime."""

import asyncio
import json
import uuid

import pytest
from aiohttp import web

from tests.support.fixtures import imported
from tests.support.runtime import conversation, seed
from tests.support.users import eventually, say, sse_events
from threadgate_contracts import keys
from threadgate_proxy.model import canonical


def new_name():
    return f"user-{uuid.uuid4().hex[:8]}"


async def test_a_chat_is_listed_with_its_title_and_no_history(alice, direct):
    thread_id = await alice.chat("Plan a trip to Oslo")
    await alice.sees(thread_id, status="idle")

    [thread] = await alice.sdk.threads.search()
    [preview] = await alice.previews()
    real = await direct.threads.get(thread_id)
    assert real["metadata"][keys.OWNER] == alice.name
    assert real["values"]["title"] == "Plan a trip to Oslo"
    assert thread["values"] == {
        "title": "Plan a trip to Oslo",
        "title_source": "default",
        "last_message_at": preview["last_message_at"],
        "source_agent_id": real["metadata"]["assistant_id"],
        "source_agent_name": "chat",
        "messages": [{"type": "human", "content": "Plan a trip to Oslo"}],
    }
    assert thread["updated_at"] == preview["last_message_at"]
    assert thread["status"] == preview["status"] == "idle"
    assert set(thread["metadata"]) == {"graph_id", "assistant_id"}
    assert preview["title_generation_status"] == "idle"
    assert preview["updated_at"] == canonical.time(real["updated_at"])


async def test_twenty_heavy_threads_make_a_light_list_that_is_read_once(direct, spy, start_proxy):
    name = new_name()
    ids = [await seed(direct, name, conversation(f"Topic {n}", "x" * 2**20)) for n in range(20)]
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=600)
    user = proxy.user(name)

    response = await user.http.post("/threads/search", json={"limit": 20})
    assert len(response.json()) == 20
    assert len(response.content) < 20_000
    await imported(proxy)
    searches = [seen for seen in spy.seen if not seen.path.startswith("/assistants")]
    assert not [seen for seen in searches if any(id_ in seen.path for id_ in ids)]
    whole = [seen for seen in searches if "values" in seen.body.get("select", ())]
    assert not any(set(seen.body["ids"]) & set(ids) for seen in whole)
    assert max(seen.answer_bytes for seen in searches) < 2**20

    spy.seen.clear()
    await user.sdk.threads.search(limit=20)
    assert await user.titles() == [f"Topic {n}" for n in reversed(range(20))]
    assert await user.sdk.threads.count() == 20
    assert spy.seen == []

    await proxy.parts.sweeper.sweep()
    assert not any(set(seen.body.get("ids", ())) & set(ids) for seen in spy.seen)
    for thread_id in ids:
        await direct.threads.delete(thread_id)


async def test_a_thread_with_no_usable_title_is_only_in_search(alice, direct):
    empty = await alice.new_thread()
    blank = await seed(direct, alice.name, [{"type": "human", "content": " <think>hm</think> "}])
    titled = await seed(direct, alice.name, "Has a title")

    async def all_are_in():
        return await alice.sdk.threads.count() == 3

    await eventually(all_are_in)

    assert await alice.ids() == [titled]
    found = {thread["thread_id"]: thread for thread in await alice.sdk.threads.search()}
    assert found.keys() == {empty, blank, titled}
    assert found[empty]["values"] is None
    assert (await alice.preview(empty))["title"] is None


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"threads": rows}])
async def test_both_shapes_of_a_search_answer_are_read(aiohttp_raw_server, start_proxy, wrap):
    row = {
        "thread_id": str(uuid.uuid4()),
        "created_at": "2026-01-01T00:00:00Z",
        "updated_at": "2026-01-02T00:00:00Z",
        "metadata": {keys.OWNER: "ann"},
        "status": "idle",
        "values": {"messages": conversation("From a scripted upstream")},
    }

    async def upstream(request):
        if request.path == "/threads/search":
            return web.json_response(wrap([row]))
        if request.path == f"/threads/{row['thread_id']}":
            return web.json_response(row)
        return web.json_response({"detail": "Not Found"}, status=404)

    server = await aiohttp_raw_server(upstream)
    proxy = await start_proxy(runtime_url=str(server.make_url("")))
    assert await proxy.user("ann").titles() == ["From a scripted upstream"]


async def test_own_threads_among_foreign_ones_come_once_in_full_pages(direct, start_proxy):
    name, stranger, own, made = new_name(), new_name(), set(), []
    for number in range(620):
        is_own = number % 5 == 0 and len(own) < 120
        titled = {keys.DERIVED_TITLE: f"Thread {number}"}
        made.append(await seed(direct, name if is_own else stranger, metadata=titled))
        own |= {made[-1]} if is_own else set()
    user = (await start_proxy()).user(name)

    pages = [await user.sdk.threads.search(limit=25, offset=n) for n in range(0, 125, 25)]
    assert [len(page) for page in pages] == [25, 25, 25, 25, 20]
    searched = [thread["thread_id"] for page in pages for thread in page]
    assert sorted(searched) == sorted(own)

    pages = [await user.get("/previews", limit=50)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(await user.get("/previews", limit=50, cursor=cursor))
    assert [len(page["previews"]) for page in pages] == [50, 50, 20]
    assert [p["thread_id"] for page in pages for p in page["previews"]] == searched
    assert await user.sdk.threads.count() == 120
    for thread_id in made:
        await direct.threads.delete(thread_id)


async def test_threads_without_the_plugin_are_titled_from_their_first_user_message(alice, direct):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    system = {"type": "system", "content": "Be brief."}
    old = await seed(direct, alice.name, [system, *conversation("From before the plugin")])
    picture = await seed(direct, alice.name, conversation([image], "A rusty hinge"))
    fresh = await alice.chat("On a plain graph", graph="plain")

    await alice.sees(old, title="From before the plugin", title_source="default")
    await alice.sees(picture, title="A rusty hinge")
    await alice.sees(fresh, title="On a plain graph", source_agent_name="plain")


CANCELS = {
    "one": lambda runs, thread_id, run_id: runs.cancel(thread_id, run_id),
    "by ids": lambda runs, id_, run_id: runs.cancel_many(thread_id=id_, run_ids=[run_id]),
    "by status": lambda runs, *_: runs.cancel_many(status="pending"),
    "deleted": lambda runs, thread_id, run_id: runs.delete(thread_id, run_id),
    "replaced": lambda runs, thread_id, _: runs.wait(
        thread_id, "chat", input=say("Boots"), multitask_strategy="interrupt"
    ),
}


@pytest.mark.parametrize("way", CANCELS)
async def test_a_queued_run_that_is_cancelled_ends_though_its_join_goes_on(spied, spy, way):
    async def never_end(request, seen):
        if seen.path == next((s.path for s in spy.seen if s.path.endswith("/join")), None):
            await asyncio.Event().wait()

    user, spy.intercept = spied.user(), never_end
    thread_id = await user.new_thread()
    run = await user.sdk.runs.create(thread_id, "chat", input=say("Tents"), after_seconds=60)
    await eventually(lambda: any(seen.path.endswith("/join") for seen in spy.seen))

    await CANCELS[way](user.sdk.runs, thread_id, run["run_id"])

    await user.sees(thread_id, status="idle")


async def test_deleting_a_thread_does_not_wait_for_its_queued_runs_join(spied, spy, monkeypatch):
    async def never_end(request, seen):
        if seen.path.endswith("/join"):
            await asyncio.Event().wait()

    monkeypatch.setattr("threadgate_proxy.service.deletion.ARRIVAL_SECONDS", 600)
    user, spy.intercept = spied.user(), never_end
    thread_id = await user.new_thread()
    await user.sdk.runs.create(thread_id, "chat", input=say("Tents"), after_seconds=60)
    await eventually(lambda: any(seen.path.endswith("/join") for seen in spy.seen))

    await asyncio.wait_for(user.sdk.threads.delete(thread_id), 20)


async def test_a_cancelled_first_run_is_listed_by_its_message(alice, direct):
    thread_id = await alice.new_thread()
    run = await alice.sdk.runs.create(
        thread_id, "chat", input=say("Compare tents"), after_seconds=60
    )
    [preview] = await alice.previews()
    assert (preview["title"], preview["status"]) == ("Compare tents", "busy")

    await alice.sdk.runs.cancel(thread_id, run["run_id"])
    await alice.sees(thread_id, title="Compare tents", status="idle", seconds=5)
    assert (await direct.threads.get(thread_id))["metadata"][keys.DERIVED_TITLE] == "Compare tents"


async def test_a_refused_run_leaves_no_trace(alice):
    older, newer = await alice.chat("Older"), await alice.chat("Newer")
    for thread_id in (older, newer):
        await alice.sees(thread_id, status="idle")
    empty, before = await alice.new_thread(), await alice.previews()

    bad = {"assistant_id": "chat", "input": say("Refused"), "stream_mode": "nonsense"}
    for thread_id in (older, empty, uuid.uuid4()):
        await alice.post(f"/threads/{thread_id}/runs", {**bad, "if_not_exists": "create"}, 422)
    assert await alice.previews() == before
    assert await alice.ids() == [newer, older]
    assert await alice.sdk.threads.count() == 3


async def test_deleting_the_index_brings_back_the_same_list(proxy_running, direct, tmp_path):
    name = new_name()
    oldest = await seed(direct, name, "Seeded first")
    await seed(direct, name, "Seeded second")
    async with proxy_running() as proxy:
        user = proxy.user(name)
        first, second = await user.chat("One"), await user.chat("Two", graph="plain")
        await user.new_thread()
        await user.chat("One again", first)
        for thread_id in (first, second):
            await user.sees(thread_id, status="idle")
        await user.rename(oldest, "Renamed")
        await user.rename(second, "Also renamed")
        await user.sdk.threads.update(second, metadata={"folder": "work"})
        await user.sdk.threads.copy(first)
        await user.post(f"/threads/{oldest}/flags", {"pinned": True})
        before = await user.previews(), await user.sdk.threads.search()
    assert [p["title"] for p in before[0]] == [
        "Renamed",
        "One",
        "One",
        "Also renamed",
        "Seeded second",
    ]

    async with proxy_running(database_url=str(tmp_path / "fresh.db")) as proxy:
        user = proxy.user(name)
        assert (await user.previews(), await user.sdk.threads.search()) == before


async def test_search_filters_and_sorts_as_the_runtime_does(alice, direct):
    seeded = []
    for number in range(6):
        metadata = {"n": number % 2, "deep": {"on": number < 3, "x": 1}, "tags": [number % 3]}
        seeded.append(await seed(direct, alice.name, f"T{number}", metadata=metadata))
    paused = await alice.chat("approve this")
    for thread_id in seeded:
        await alice.sees(thread_id)
    await alice.sees(paused, status="interrupted")

    for query in [
        {"metadata": {"n": 1}},
        {"metadata": {"n": "1"}},
        {"metadata": {"n": 1.0, "deep": {"on": True}}},
        {"metadata": {"tags": [2]}},
        {"metadata": {"graph_id": "chat"}},
        {"status": "interrupted"},
        {"ids": [seeded[-1], paused]},
        {"sort_by": "created_at", "sort_order": "asc", "limit": 3, "offset": 2},
        {"sort_by": "thread_id", "sort_order": "desc"},
    ]:
        own = {**query, "metadata": {**query.get("metadata", {}), keys.OWNER: alice.name}}
        expected = [thread["thread_id"] for thread in await direct.threads.search(**own)]
        assert [t["thread_id"] for t in await alice.sdk.threads.search(**query)] == expected, query
    assert await alice.sdk.threads.count(metadata={"n": 0}) == 3
    assert await alice.sdk.threads.count(metadata={"tags": [0]}) == 2
    [inbox] = await alice.sdk.threads.search(status="interrupted")
    assert inbox["interrupts"] == (await direct.threads.get(paused))["interrupts"] != {}
    paging = await alice.http.post("/threads/search", json={"limit": 3, "offset": 3})
    assert paging.headers["x-pagination-next"] == "6"


async def test_what_the_index_cannot_answer_is_asked_of_the_runtime(alice, bob, direct):
    await seed(direct, bob.name, "Not hers", graph="chat", mood="glad")
    await alice.new_thread()
    glad = await seed(direct, alice.name, "Glad", graph="chat", mood="glad")
    await alice.sees(await seed(direct, alice.name, "Sad", graph="chat", mood="sad"))
    await alice.sees(glad)
    await alice.rename(glad, "Very glad")

    [found] = await alice.sdk.threads.search(values={"mood": "glad"})
    assert found["values"]["title"] == "Very glad"
    assert "An answer." not in json.dumps(found)
    assert await alice.sdk.threads.count(values={"mood": "glad"}) == 1
    extract = {"mood": "values.mood", "name": "values.title"}
    found = await alice.sdk.threads.search(select=["thread_id", "config"], extract=extract, limit=2)
    assert found[1] == {
        "thread_id": glad,
        "config": {},
        "extracted": {"mood": "glad", "name": "Very glad"},
    }


async def test_select_and_settings_shape_the_values(direct, start_proxy):
    name = new_name()
    await seed(
        direct, name, "Moody", graph="chat", mood="glad", metadata={"source_agent_name": "Ivy"}
    )
    listed = "a,b,c,d,mood"  # more than one `extract` takes
    user = (await start_proxy(list_values=listed, stand_in_message=False)).user(name)

    [thread] = await user.sdk.threads.search()
    assert thread["values"]["mood"] == "glad"
    assert thread["values"]["source_agent_name"] == "Ivy"
    assert "messages" not in thread["values"]
    [thread] = await user.sdk.threads.search(select=["thread_id", "status"])
    assert thread.keys() == {"thread_id", "status"}


async def test_each_known_client_can_draw_its_list(alice):
    await alice.sees(await alice.chat("approve the plan"), status="interrupted")
    await alice.new_thread()

    [row] = await alice.post("/threads/search", {"metadata": {"graph_id": "chat"}, "limit": 100})
    assert row["values"]["messages"][0]["content"] == "approve the plan"  # agent-chat-ui
    query = {"limit": 20, "offset": 0, "sort_by": "updated_at", "status": "interrupted"}
    [row] = await alice.post("/threads/search", query)
    assert row["values"]["messages"][0]["type"] == "human"  # deep-agents-ui
    assert [i["value"] for task in row["interrupts"].values() for i in task] == ["May I?"]  # inbox
    query = {"select": ["thread_id", "updated_at", "values", "metadata"]}
    _, row = await alice.post("/threads/search", query)
    assert row["values"]["title"] == "approve the plan"  # DeerFlow
    assert "messages" not in row["values"]
    for row in await alice.post("/threads/search", {"limit": 10, "offset": 0}):  # Dart
        assert all(row[key] for key in ("thread_id", "created_at", "updated_at", "status"))
        assert isinstance(row["metadata"], dict)


async def test_a_list_right_after_a_run_shows_the_turn_on_any_replica(spy, spied, start_proxy):
    async def slow_bookkeeping(request, seen):
        if request.method == "PATCH":
            await asyncio.sleep(0.3)

    spy.intercept = slow_bookkeeping
    here = spied.user()
    there = (await start_proxy()).user(here.name)

    thread_id = await here.chat("approve it")
    assert [p["status"] for p in await there.previews()] == ["interrupted"]
    run = await here.sdk.runs.create(thread_id, "chat", command={"resume": "yes"})
    await there.sdk.runs.join(thread_id, run["run_id"])
    assert [p["status"] for p in await there.previews()] == ["idle"]


async def test_a_list_right_after_the_last_event_of_a_run_shows_the_turn(spy, spied):
    async def slow_watcher(request, seen):
        if seen.path.endswith("/runs"):
            await asyncio.sleep(0.03)

    spy.intercept = slow_watcher
    user = spied.user()
    path = f"/threads/{await user.new_thread()}"
    start = {"assistant_id": "chat", "input": say("Hello")}
    await user.post(f"{path}/commands", {"id": 1, "method": "run.start", "params": start})
    async with user.http.stream(
        "POST", f"{path}/stream/events", json={"channels": ["lifecycle"]}
    ) as stream:
        async for _, _, event in sse_events(stream):
            if event["params"]["data"]["event"] == "completed":
                break
        assert [p["status"] for p in await user.previews()] == ["idle"]


async def test_a_run_that_outlives_its_client_is_recorded(spied, latch, direct):
    user = spied.user()
    thread_id = await user.new_thread()
    run = {"assistant_id": "chat", "input": say(f"hold:{latch.name}"), "on_disconnect": "continue"}
    async with user.http.stream("POST", f"/threads/{thread_id}/runs/stream", json=run):
        await eventually(latch.is_reached)
    lifted = await user.sees(thread_id, status="busy")

    latch.release()
    await user.sees(thread_id, status="idle", last_message_at=lifted["last_message_at"])
    stored = (await direct.threads.get(thread_id))["metadata"][keys.LAST_MESSAGE_AT]
    assert stored == lifted["last_message_at"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"limit": 1001}, "limit"),
        ({"offset": -1}, "offset"),
        ({"sort_by": "title"}, "sort_by"),
        ({"select": ["secrets"]}, "select"),
        ({"ids": ["nope"]}, "ids"),
    ],
)
async def test_a_bad_search_names_its_cause(alice, body, cause):
    assert cause in (await alice.post("/threads/search", body, 422))["detail"]
