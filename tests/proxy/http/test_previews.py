"""The list made for phones: paging, ETags, search, flags, changes and events."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from tests.support.runtime import seed
from tests.support.users import eventually, http_client, token_for
from threadgate_contracts import keys
from threadgate_proxy.http.resources import previews
from threadgate_proxy.service import lists
from threadgate_proxy.store import upkeep

TOPICS = """Weekend trip to Oslo,Sourdough starter timing,Quarterly tax dates,Bike brake repair,
Cover letter for analyst job,Python asyncio deadlock,Name this fern,Rent split with flatmates,
Marathon training plan,Birthday gift for Dad,Fix the leaking tap,Spanish past tense,
Compare lightweight tents,Mortgage refinancing,Slow SQL query,Wedding speech draft,
Cat claw trimming,Vegan lasagne recipe,Visa rules for Japan,Guitar chord shapes""".split(",")  # noqa: SIM905


async def named(user, *titles):
    ids = [await user.new_thread() for _ in titles]
    for thread_id, title in zip(ids, titles, strict=True):
        await user.rename(thread_id, title)
    return ids


async def test_an_unchanged_list_is_free_and_private(alice, bob):
    [thread_id] = await named(alice, "One")
    first = await alice.http.get("/previews")
    assert "private" in first.headers["cache-control"]
    condition = {"If-None-Match": first.headers["etag"]}

    await named(bob, "His")
    again = await alice.http.get("/previews", headers=condition)
    assert (again.status_code, again.content) == (304, b"")
    assert (await bob.http.get("/previews", headers=condition)).status_code == 200
    await alice.rename(thread_id, "Two")
    assert (await alice.http.get("/previews", headers=condition)).json()["previews"][0][
        "title"
    ] == "Two"


async def test_twenty_rows_are_at_most_two_kilobytes_on_the_wire(alice, direct):
    chance = random.Random(1)
    assistant_id = (await direct.assistants.search(graph_id="plain"))[0]["assistant_id"]
    seeded = []
    for topic in TOPICS:
        moment = datetime.now(UTC) - timedelta(days=chance.uniform(0, 60))
        metadata = {
            "assistant_id": assistant_id,
            keys.MODEL_TITLE: topic,
            keys.LAST_MESSAGE_AT: moment.isoformat(),
        }
        seeded.append(await seed(direct, alice.name, metadata=metadata))
    for thread_id in seeded:
        await alice.sees(thread_id, source_agent_name="plain")

    response = await alice.http.get("/previews", headers={"Accept-Encoding": "gzip"})
    assert len(response.json()["previews"]) == 20
    assert response.num_bytes_downloaded <= 2000
    plain = await alice.http.get("/previews", headers={"Accept-Encoding": "gzip;q=0"})
    assert "content-encoding" not in plain.headers
    assert plain.json() == response.json()


async def test_pages_hold_while_threads_arrive_and_move(alice):
    ids = await named(alice, *"abcdef")
    first = await alice.get("/previews", limit=3)

    await named(alice, "arrived")
    await alice.chat("Hello", ids[4])
    await alice.sdk.threads.delete(ids[3])
    second = await alice.get("/previews", limit=3, cursor=first["next_cursor"])
    assert [p["title"] for p in first["previews"] + second["previews"]] == list("fedcba")
    assert second["next_cursor"] is None


async def test_search_is_blind_to_case_accents_and_width(alice):
    titles = [
        "Crème BRÛLÉE",
        "Mały łoś",
        "ＡＢＣ１２３",
        "怎么给猫剪指甲",
        "100% sure",
        "a_b",
        "axb!",
        "Straße",
    ]
    await named(alice, *titles, "ΟΔΟΣ", "がっこう", "한국어")
    for query, expected in {
        "creme brulee": ["Crème BRÛLÉE"],
        "BRÛL crè": ["Crème BRÛLÉE"],
        "maly LOS": ["Mały łoś"],
        "abc1": ["ＡＢＣ１２３"],
        "ｓｕｒｅ": ["100% sure"],
        "猫": ["怎么给猫剪指甲"],
        "指甲": ["怎么给猫剪指甲"],
        "%": ["100% sure"],
        "a_b": ["a_b"],
        "!": ["axb!"],
        "strasse": ["Straße"],
        "οδός": ["ΟΔΟΣ"],
        "かっ": [],
        "국": ["한국어"],
        "\\\0'": [],
    }.items():
        assert await alice.titles(q=query) == expected, query


async def test_pin_and_archive_change_no_time(alice):
    oldest, middle, newest = await named(alice, "Oldest", "Middle", "Newest")
    times = {t["thread_id"]: t["updated_at"] for t in await alice.sdk.threads.search()}

    pinned = await alice.post(f"/threads/{oldest}/flags", {"pinned": True})
    await alice.post(f"/threads/{middle}/flags", {"archived": True})
    assert (pinned["pinned"], pinned["last_message_at"]) == (True, times[oldest])
    assert await alice.ids(limit=1) == [oldest, newest]
    assert await alice.ids(archived=True) == [middle]
    assert {t["thread_id"]: t["updated_at"] for t in await alice.sdk.threads.search()} == times

    for thread_id in (oldest, middle):
        await alice.post(f"/threads/{thread_id}/flags", {"pinned": False, "archived": False})
    assert await alice.ids() == [newest, middle, oldest]
    for bad in ({}, {"pinned": "yes"}, {"pinned": None}, {"starred": True}):
        await alice.post(f"/threads/{oldest}/flags", bad, 422)


async def test_the_list_can_be_narrowed_to_one_source_agent(alice):
    ivy = await alice.new_thread(metadata={"source_agent_id": "ivy", "source_agent_name": "Ivy"})
    await asyncio.gather(alice.chat("To Ivy", ivy), alice.chat("To the default"))
    [preview] = await alice.previews(source_agent_id="ivy")
    assert (preview["title"], preview["source_agent_name"]) == ("To Ivy", "Ivy")


@pytest.mark.parametrize("query", ["limit=0", "limit=201", "cursor=x", "archived=maybe"])
async def test_a_bad_query_names_its_cause(alice, query):
    response = await alice.http.get(f"/previews?{query}")
    assert response.status_code == 422
    assert query.partition("=")[0] in response.json()["detail"]


@pytest.mark.parametrize("seed_number", range(3))
async def test_a_client_that_applies_changes_ends_with_the_servers_list(
    alice, bob, direct, seed_number
):
    chance, ids = random.Random(seed_number), await named(alice, *"abcdefg")

    async def act():
        for step in range(50):
            thread_id, action = chance.choice(ids), chance.randrange(7)
            path = f"/threads/{thread_id}"
            if action == 0:
                ids.extend(await named(alice, f"New {step}"))
            elif action == 1:
                await alice.http.delete(path)
            elif action == 2:
                await alice.http.post("/threads", json={"thread_id": thread_id})
            elif action == 3:
                flags = {chance.choice(["pinned", "archived"]): chance.random() < 0.6}
                await alice.http.post(f"{path}/flags", json=flags)
            elif action == 4:
                owner = {keys.OWNER: chance.choice([alice.name, bob.name])}
                await direct.http.client.patch(path, json={"metadata": owner})
                await alice.http.patch(path, json={})
            else:
                await alice.http.post(f"{path}/title", json={"title": f"Name {step}"})

    acting = asyncio.create_task(act())
    page = await alice.get("/previews", limit=2)
    revision, mine = page["revision"], {}
    while mine.update({p["thread_id"]: p for p in page["previews"]}) or page["next_cursor"]:
        page = await alice.get("/previews", limit=2, cursor=page["next_cursor"])

    async def catch_up():
        nonlocal revision
        changes = await alice.get("/previews/changes", since=revision, limit=3)
        mine.update({p["thread_id"]: p for p in changes["previews"]})
        for thread_id in changes["deleted"]:
            mine.pop(thread_id, None)
        revision = changes["revision"]
        return changes["has_more"]

    while not acting.done():
        await catch_up()
        await asyncio.sleep(0.1)
    await acting
    while True:
        while await catch_up():
            pass
        listed = await alice.previews() + await alice.previews(archived=True)
        if (await alice.get("/previews"))["revision"] == revision:
            break
    assert mine == {p["thread_id"]: p for p in listed}


async def test_a_revision_that_is_too_old_means_start_again(
    proxy, alice, bob, start_proxy, tmp_path, monkeypatch
):
    [thread_id] = await named(alice, "Doomed")
    old = (await alice.get("/previews"))["revision"]
    await alice.sdk.threads.delete(thread_id)
    changes = await alice.get("/previews/changes", since=old)
    assert changes["deleted"] == [thread_id]

    monkeypatch.setattr(upkeep, "DELETIONS_KEPT_SECONDS", 0)
    await proxy.parts.sweeper.sweep()
    rebuilt = (await start_proxy(database_url=str(tmp_path / "rebuilt.db"))).user(alice.name)
    for user, since in ((alice, old), (bob, changes["revision"]), (rebuilt, changes["revision"])):
        for path in ("/previews/changes", "/previews/events"):
            assert (await user.http.get(path, params={"since": since})).status_code == 410
    assert (await alice.get("/previews/changes", since=changes["revision"]))["deleted"] == []


async def test_events_tell_another_device_and_resume_without_a_gap(alice, bob):
    first, second = await named(alice, "First", "Second")
    async with alice.events() as stream:
        await named(bob, "Not hers")
        await alice.rename(first, "Renamed")
        last_id, kind, data = await anext(stream)
    assert (kind, data) == ("conversation_renamed", (await alice.previews())[1])

    await alice.rename(first, "Renamed while away")
    await alice.sdk.threads.delete(second)
    await alice.post(f"/threads/{first}/flags", {"pinned": True})
    async with alice.events(**{"Last-Event-ID": last_id}) as stream:
        missed = [(await anext(stream))[1:] for _ in range(3)]
    [now] = await alice.previews()
    assert missed == [
        ("conversation_renamed", now),
        ("conversation_deleted", {"thread_id": second}),
        ("conversation_updated", now),
    ]


async def test_events_have_heartbeats_and_end_with_the_token(proxy, monkeypatch):
    monkeypatch.setattr(lists, "HEARTBEAT_SECONDS", 0.2)
    async with http_client(proxy.url, token_for("brief", seconds=2)) as http, asyncio.timeout(20):
        response = await http.get("/previews/events")
    assert response.content.count(previews.HEARTBEAT) >= 2


async def test_a_reader_that_stalls_is_dropped(proxy, alice, monkeypatch):
    monkeypatch.setattr(previews, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(lists, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(previews, "HEARTBEAT", b":" * 2**20 + b"\n\n")  # fills the socket quickly
    async with (
        aiohttp.ClientSession(proxy.url, headers={"x-api-key": alice.token}) as session,
        session.get("/previews/events"),
    ):
        assert proxy.gateway.open_requests
        await eventually(lambda: not proxy.gateway.open_requests)
