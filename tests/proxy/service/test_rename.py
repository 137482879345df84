"""A manual title wins, a rename always works, and it never disturbs the conversation."""

import asyncio

import pytest
from aiohttp import web

from tests.support.runtime import seed
from tests.support.users import eventually, say
from threadgate_contracts import keys


async def assert_shown(user, thread_id, title):
    expected = {"title": title, "title_source": "manual"}
    [searched] = await user.sdk.threads.search(ids=[thread_id])
    [listed] = [p for p in await user.previews() if p["thread_id"] == thread_id]
    thread = await user.sdk.threads.get(thread_id)
    state = await user.sdk.threads.get_state(thread_id)
    for place in (listed, searched["values"], thread["values"], state["values"]):
        assert expected.items() <= place.items()


async def state_title(direct, thread_id):
    values = (await direct.threads.get_state(thread_id))["values"]
    return values.get("title"), values.get("title_source")


async def wait_for_state_title(direct, thread_id, title):
    async def is_copied():
        return await state_title(direct, thread_id) == (title, "manual")

    await eventually(is_copied)


async def test_the_reply_holds_the_title_as_saved(alice, direct):
    thread_id = await alice.new_thread()
    for given, saved in [
        ("  Trip \n\n to   Oslo ", "Trip to Oslo"),
        ("<think>hm</think>Bike repair", "Bike repair"),
        ('"Dune" notes [draft]', '"Dune" notes [draft]'),
        ("x" * 5000, "x" * 59 + "…"),
    ]:
        expected = {"thread_id": thread_id, "title": saved, "title_source": "manual"}
        assert await alice.rename(thread_id, given) == expected
        assert await alice.rename(thread_id, saved) == expected
        assert (await direct.threads.get(thread_id))["metadata"][keys.MANUAL_TITLE] == saved
        await assert_shown(alice, thread_id, saved)


async def test_a_bad_rename_names_its_cause_and_changes_nothing(alice):
    thread_id = await alice.new_thread()
    await alice.rename(thread_id, "Old")
    for content, status, cause in [
        ('{"title": " \\u200b "}', 422, "empty"),
        ('{"title": "<think>only this</think>"}', 422, "empty"),
        ('{"title": "' + "x" * 200_001 + '"}', 422, "limit"),
        ('{"title": 7}', 422, "Expected `str`"),
        ('{"title": "New", "title_source": "auto"}', 422, "title_source"),
        ("{}", 422, "title"),
        ('["New"]', 422, "object"),
        ('{"title": "New"', 400, "JSON"),
        ('{"title": "\\ud800"}', 400, "JSON"),
        (b'{"title": "\xff"}', 400, "JSON"),
    ]:
        response = await alice.http.post(f"/threads/{thread_id}/title", content=content)
        assert response.status_code == status, content
        assert cause in response.json()["detail"]
    assert await alice.titles() == ["Old"]


async def test_only_post_renames(alice):
    thread_id = await alice.new_thread()
    for method in ("PATCH", "PUT", "GET", "DELETE"):
        response = await alice.http.request(
            method,
            f"/threads/{thread_id}/title",
            json={"title": "New"},
            headers={"X-HTTP-Method-Override": "POST"},
        )
        assert (response.status_code, response.headers["allow"]) == (405, "POST")
    assert await alice.titles() == []


async def test_an_idle_thread_gets_the_title_in_the_runtimes_own_state(alice, direct):
    thread_id = await alice.chat("Hello")
    await alice.rename(thread_id, "Mine")

    assert await state_title(direct, thread_id) == ("Mine", "manual")
    assert (await direct.threads.get(thread_id))["status"] == "idle"
    checkpoints = len(await direct.threads.get_history(thread_id))
    await alice.rename(thread_id, "Mine")
    assert len(await direct.threads.get_history(thread_id)) == checkpoints


async def test_an_empty_thread_keeps_its_name_through_its_first_turn(alice, direct):
    thread_id = await alice.new_thread(graph_id="chat")
    await alice.rename(thread_id, "Named first")
    await assert_shown(alice, thread_id, "Named first")
    assert (await direct.threads.get_state(thread_id))["next"] == []

    await alice.chat("Hello", thread_id)
    assert await state_title(direct, thread_id) == ("Named first", "manual")


async def test_a_busy_thread_shows_the_name_at_once_and_state_follows(alice, direct, latch):
    thread_id = await alice.new_thread()
    turn = asyncio.create_task(alice.chat(f"hold:{latch.name}", thread_id))
    await eventually(latch.is_reached)

    await alice.rename(thread_id, "While busy")
    await assert_shown(alice, thread_id, "While busy")
    latch.release()
    await turn
    await assert_shown(alice, thread_id, "While busy")
    await wait_for_state_title(direct, thread_id, "While busy")


@pytest.mark.parametrize(("decision", "outcome"), [("yes", "ran"), ("no", "did not run")])
async def test_a_pending_approval_survives(alice, direct, decision, outcome):
    thread_id = await alice.chat("approve the payment")
    before = await direct.threads.get_state(thread_id)

    await alice.rename(thread_id, "While paused")
    await assert_shown(alice, thread_id, "While paused")
    assert await direct.threads.get_state(thread_id) == before
    resume = {before["interrupts"][0]["id"]: decision}
    values = await alice.sdk.runs.wait(thread_id, "chat", command={"resume": resume})
    assert [m["content"] for m in values["messages"][1:]] == [f"The tool {outcome}."]
    assert values["title"] == "While paused"


async def test_a_failed_thread_keeps_its_error(alice, direct):
    thread_id = await alice.chat("fail now")
    before = await direct.threads.get_state(thread_id)
    assert before["tasks"][0]["error"]

    await alice.rename(thread_id, "After failing")
    await assert_shown(alice, thread_id, "After failing")
    assert await direct.threads.get_state(thread_id) == before
    assert (await direct.threads.get(thread_id))["status"] == "error"


@pytest.mark.parametrize("graph", ["guarded", "routed"])
async def test_a_finished_thread_stays_finished(alice, direct, graph):
    thread_id = await alice.chat("something forbidden", graph=graph)
    messages = (await direct.threads.get_state(thread_id))["values"]["messages"]

    for title in ("Refused", "Refused again"):
        await alice.rename(thread_id, title)
        await assert_shown(alice, thread_id, title)
        state = await direct.threads.get_state(thread_id)
        assert (state["next"], state["values"]["messages"]) == ([], messages)
        assert (await direct.threads.get(thread_id))["status"] == "idle"


async def test_a_graph_without_the_plugin_gets_no_checkpoint(alice, direct):
    thread_id = await alice.chat("Hello", graph="plain")
    before = await direct.threads.get_state(thread_id)

    await alice.rename(thread_id, "Mine")
    await assert_shown(alice, thread_id, "Mine")
    assert await direct.threads.get_state(thread_id) == before


async def test_a_graphs_own_title_is_listed_and_left_alone_in_state(alice):
    thread_id = await alice.chat("Hello", graph="own_title")
    await alice.sees(thread_id, title="Named by the graph", title_source="auto")

    await alice.rename(thread_id, "Mine")
    assert await alice.titles() == ["Mine"]
    assert await state_title(alice.sdk, thread_id) == ("Named by the graph", None)
    await alice.sdk.threads.update_state(thread_id, {"title": "By state"})
    assert await alice.titles() == ["By state"]
    assert await state_title(alice.sdk, thread_id) == ("By state", None)


async def test_a_graph_that_cannot_be_described_can_be_renamed_and_opened(spy, spied):
    async def undescribed(request, seen):
        return web.Response(status=422) if seen.path.endswith(("/graph", "/schemas")) else None

    spy.intercept = undescribed
    user = spied.user()
    titled, own = await user.chat("Hello"), await user.chat("Hello", graph="own_title")
    for thread_id in (titled, own):
        await user.rename(thread_id, "Mine")
    await assert_shown(user, titled, "Mine")
    assert await state_title(user.sdk, own) == ("Named by the graph", None)


@pytest.mark.parametrize("way", ["checkpoint", "checkpoint_id"])
async def test_a_message_from_the_head_cached_before_a_rename_does_not_fork(
    proxy_running, direct, tmp_path, way
):
    async with proxy_running() as proxy:
        user = proxy.user()
        thread_id = await user.chat("Hello")
        cached = (await user.sdk.threads.get_state(thread_id))["checkpoint"]
        await user.rename(thread_id, "First name")
        await user.rename(thread_id, "Second name")

    async with proxy_running(database_url=str(tmp_path / "rebuilt.db")) as proxy:
        user = proxy.user(user.name)
        named = {way: cached if way == "checkpoint" else cached["checkpoint_id"]}
        await user.chat("More", thread_id, **named)
        await assert_shown(user, thread_id, "Second name")
    history = await direct.threads.get_history(thread_id, limit=100)
    parents = [state["parent_checkpoint_id"] for state in history]
    assert len(parents) == len(set(parents))
    assert len(history[0]["values"]["messages"]) == 4


async def test_the_name_stays_through_an_edit_of_the_first_message(alice, direct, latch):
    thread_id = await alice.chat("Hello")
    await alice.rename(thread_id, "Mine")
    root = (await alice.sdk.threads.get_history(thread_id, limit=100))[-1]["checkpoint"]

    edit = asyncio.create_task(alice.chat(f"hold:{latch.name}", thread_id, checkpoint=root))
    await eventually(latch.is_reached)
    await assert_shown(alice, thread_id, "Mine")
    latch.release()
    await edit
    assert await alice.last_answer(thread_id) == f"You said: hold:{latch.name}"
    assert await state_title(direct, thread_id) == ("Mine", "manual")


async def test_only_a_message_moves_a_thread(alice, direct):
    seeded = await seed(direct, alice.name, "Seeded", graph="chat")
    older, newer = await alice.chat("Older"), await alice.chat("Newer")
    for thread_id in (seeded, older, newer):
        await alice.sees(thread_id, status="idle")
    times = [p["last_message_at"] for p in await alice.previews()]

    for thread_id in (seeded, older):
        await alice.rename(thread_id, "Renamed")
        await alice.sdk.threads.update(thread_id, metadata={"folder": "work"})
        await alice.sdk.threads.update_state(thread_id, {"mood": "glad"}, as_node="write_title")
    assert await alice.ids() == [newer, older, seeded]
    assert [p["last_message_at"] for p in await alice.previews()] == times
    await alice.chat("Again", older)
    assert await alice.ids() == [older, newer, seeded]


async def test_a_state_write_of_only_the_title_is_a_rename(alice, direct):
    thread_id = await alice.chat("approve it")
    before = await direct.threads.get_state(thread_id)

    reply = await alice.sdk.threads.update_state(thread_id, {"title": " By  state "})
    assert reply["checkpoint"]["checkpoint_id"] == before["checkpoint"]["checkpoint_id"]
    await assert_shown(alice, thread_id, "By state")
    assert await direct.threads.get_state(thread_id) == before


async def test_a_client_cannot_forge_a_title_or_its_source(alice, direct):
    forged = {keys.MANUAL_TITLE: "Forged", keys.PINNED: True}
    thread_id = await alice.new_thread(metadata=forged)
    await alice.sdk.threads.update(thread_id, metadata=forged)
    await alice.sdk.runs.wait(
        thread_id,
        "chat",
        input={**say("Hello"), "title_source": "manual"},
        metadata=forged,
        config={"metadata": forged, "configurable": forged},
    )
    await alice.sdk.threads.update_state(thread_id, {"title_source": "manual", "mood": "sly"})

    assert await state_title(direct, thread_id) == ("Hello", "default")
    await alice.sees(thread_id, title="Hello", title_source="default", pinned=False)


async def test_a_copy_keeps_owner_and_title_and_loses_its_flags(alice):
    original, other = await alice.chat("Hello"), await alice.chat("Other")
    await alice.rename(original, "Mine")
    await alice.post(f"/threads/{original}/flags", {"archived": True, "pinned": True})

    copy = (await alice.post(f"/threads/{original}/copy"))["thread_id"]
    assert await alice.ids() == [copy, other]
    await assert_shown(alice, copy, "Mine")
    assert await alice.last_answer(copy) == "You said: Hello"
    await alice.rename(copy, "The copy")
    assert await alice.titles(archived=True) == ["Mine"]


async def test_renames_that_race_with_messages_lose_neither(alice, direct):
    thread_id = await alice.chat("First")
    for number in range(3):
        renames = [alice.rename(thread_id, f"Name {number}") for _ in range(4)]
        await asyncio.gather(*renames, alice.chat(f"Message {number}", thread_id))

    await wait_for_state_title(direct, thread_id, "Name 2")
    assert len((await direct.threads.get_state(thread_id))["values"]["messages"]) == 8
