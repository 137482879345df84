"""Pages of a thread's messages."""

import asyncio
import base64
import json
import random
import uuid
from urllib.parse import quote

from aiohttp import web

from tests.proxy.paging import (
    caught_up,
    ids,
    in_state,
    message,
    numbered,
    page,
    pages,
    removal,
    status_of,
    summarized,
    thread_of,
    tool_use,
    transcript,
    write,
)
from tests.support.fixtures import one_database
from tests.support.runtime import seed
from tests.support.users import eventually, say

pytestmark = one_database


async def test_the_newest_thirty_come_first_as_the_runtime_has_them(alice, direct):
    thread_id = await thread_of(alice, numbered(70))
    state = await direct.threads.get_state(thread_id)
    messages = state["values"]["messages"]

    newest = await page(alice, thread_id)
    assert newest["checkpoint_id"] == state["checkpoint"]["checkpoint_id"]
    assert (newest["status"], newest["interrupts"], newest["has_more"]) == ("idle", [], False)
    assert await pages(alice, thread_id) == [messages[40:], messages[10:40], messages[:10]]
    assert await pages(alice, thread_id, limit=35) == [messages[35:], messages[:35]]
    assert await pages(alice, thread_id, limit=200) == [messages]


async def test_a_thread_that_never_ran_has_one_empty_page(alice):
    empty = await page(alice, thread_id := await alice.new_thread())
    assert (empty["messages"], empty["next_cursor"], empty["checkpoint_id"]) == ([], None, None)
    assert await status_of(alice, thread_id, after="m0") == 410


async def test_only_the_owner_reads_messages_even_from_memory(alice, bob):
    hers, his = await thread_of(alice, numbered(4)), await thread_of(bob, numbered(4, "his"))
    cursor = (await page(alice, hers, limit=2))["next_cursor"]

    for thread_id in (hers, uuid.uuid4()):
        assert await status_of(bob, thread_id, limit=2) == 404
        assert await status_of(bob, thread_id, "/m1") == 404
    assert await status_of(bob, his, cursor=cursor) == 410


async def test_bad_parameters_are_refused_by_name(alice):
    thread_id = await thread_of(alice, numbered(4))
    cursor = (await page(alice, thread_id, limit=1))["next_cursor"]
    wrong = []
    for query, name in {
        "limit=0": "limit",
        "limit=201": "limit",
        "limit=few": "limit",
        "limit=1&limit=2": "limit",
        "before=m1": "before",
        "after=m1&around=m1": "around",
        f"cursor={cursor}&after=m1": "after",
        f"cursor={cursor}&around=m1": "around",
    }.items():
        response = await alice.http.get(f"/threads/{thread_id}/messages?{query}")
        if response.status_code != 422 or name not in response.json()["detail"]:
            wrong.append((query, response.status_code, response.text))
    assert wrong == []
    assert await status_of(alice, thread_id, cursor="unheard-of") == 422
    for name in ("after", "around"):
        assert await status_of(alice, thread_id, **{name: "unheard-of"}) == 410
    assert await status_of(alice, thread_id, "/unheard-of") == 404


async def test_after_catches_up_and_around_finds_a_message(alice):
    thread_id = await thread_of(alice, messages := numbered(20))
    found = await caught_up(alice, thread_id, "m9", limit=4)
    assert [ids(each) for each in found] == [ids(messages[n : n + 4]) for n in (10, 14, 18)]
    assert await caught_up(alice, thread_id, "m19") == [[]]

    middle = await page(alice, thread_id, around="m9", limit=5)
    assert "m9" in ids(middle["messages"])
    assert (len(middle["messages"]), middle["has_more"]) == (5, True)
    older = await transcript(alice, thread_id, cursor=middle["next_cursor"])
    [newer] = await caught_up(alice, thread_id, middle["messages"][-1]["id"])
    assert ids(older + middle["messages"] + newer) == ids(messages)


async def test_any_text_can_be_a_messages_id(alice):
    odd = ["lc_run--1", "a/b", "å ?#%&=+", "x" * 300, "0"]
    thread_id = await thread_of(alice, [message(id_) for id_ in odd])
    assert ids(await transcript(alice, thread_id, limit=1)) == odd
    for id_ in odd:
        assert ids((await page(alice, thread_id, around=id_, limit=1))["messages"]) == [id_]
        assert (await alice.get(f"/threads/{thread_id}/messages/{quote(id_, '')}"))["id"] == id_


async def test_a_tool_call_stays_with_its_results(alice):
    group = tool_use("call", 5)
    thread_id = await thread_of(alice, [message("ask"), *group, message("answer", "ai")])
    found = [ids(each) for each in await pages(alice, thread_id, limit=1)]
    assert found == [["answer"], ids(group), ["ask"]]
    assert ids((await page(alice, thread_id, after="ask", limit=1))["messages"]) == ids(group)
    assert ids((await page(alice, thread_id, around="call-3", limit=1))["messages"]) == ids(group)
    # A client that saw the call in a stream still gets the rest, and nothing twice.
    assert ids((await page(alice, thread_id, after="call-2"))["messages"]) == [
        *ids(group[4:]),
        "answer",
    ]


async def test_long_text_is_cut_in_a_page_and_whole_on_its_own(alice):
    call, at_limit, over = tool_use("call", 2)
    thread_id = await thread_of(
        alice,
        [
            message("fits", content="😀" * 20_000),
            message("long", content="😀" * 20_001),
            message("blocks", content=[{"type": "text", "text": "é" * 30_000}]),
            call,
            at_limit | {"content": "é" * 2000},
            over | {"content": "é" * 2001},
        ],
    )
    shown = {each["id"]: each for each in await transcript(alice, thread_id)}

    assert [id_ for id_ in shown if shown[id_].get("truncated")] == ["long", "blocks", over["id"]]
    assert shown["long"]["content"] == "😀" * 20_000
    assert shown["blocks"]["content"] == [{"type": "text", "text": "é" * 20_000}]
    assert shown[over["id"]]["content"] == "é" * 2000
    for whole in await in_state(alice, thread_id):
        assert await alice.get(f"/threads/{thread_id}/messages/{whole['id']}") == whole


async def test_inline_files_of_every_form_are_left_out(alice):
    data = base64.b64encode(random.Random(0).randbytes(3000)).decode()
    files = [
        {"type": "image", "base64": data, "mime_type": "image/png"},
        {"type": "image", "mimeType": "image/png", "data": data},
        {"type": "file", "source_type": "base64", "data": data},
        {"type": "image", "source": {"type": "base64", "data": data}},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        {"type": "image_url", "image_url": f"data:image/png;base64,{data}"},
        {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{data}"}},
        {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}},
    ]
    text = {"type": "text", "text": "data: what does this show?"}
    link = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    contents = [[text, block] for block in (*files, link)]
    thread_id = await thread_of(
        alice, [message(f"m{n}", content=c) for n, c in enumerate(contents)]
    )

    *with_files, with_link = await transcript(alice, thread_id)
    assert [each["id"] for each in with_files if data[:40] in json.dumps(each)] == []
    assert all(each["truncated"] and each["content"][0] == text for each in with_files)
    assert (with_link["content"], "truncated" in with_link) == ([text, link], False)


async def test_a_file_of_30_megabytes_leaves_its_page_small(alice):
    data = base64.b64encode(random.Random(0).randbytes(22_500_000)).decode()
    content = [{"type": "text", "text": "Read this"}, {"type": "file", "base64": data}]
    thread_id = await thread_of(alice, [message("file", content=content), message("answer", "ai")])

    response = await alice.http.get(f"/threads/{thread_id}/messages")
    assert ids(response.json()["messages"]) == ["file", "answer"]
    assert len(response.content) < 2000
    whole = await alice.get(f"/threads/{thread_id}/messages/file")
    assert (whole["content"] == content) is True
    await alice.sdk.threads.delete(thread_id)


async def test_a_repeated_page_costs_the_runtime_nothing_and_has_an_etag(spy, spied):
    user = spied.user()
    path = f"/threads/{(thread_id := await thread_of(user, numbered(70)))}/messages"
    first = await user.http.get(path)
    cached = {"If-None-Match": first.headers["ETag"]}
    assert "private" in first.headers["Cache-Control"]
    spy.seen.clear()

    assert (await user.http.get(path)).content == first.content
    assert (await user.http.get(path, headers=cached)).status_code == 304
    assert len(await transcript(user, thread_id)) == 70
    assert spy.seen == []

    await write(user, thread_id, [message("m69", "ai", content="Corrected")])
    changed = await user.http.get(path, headers=cached)
    assert changed.json()["messages"][-1]["content"] == "Corrected"


async def test_a_page_right_after_a_stream_holds_that_turn(spied):
    user = spied.user()
    thread_id = await user.new_thread()
    for text in ("One", "Two"):
        await page(user, thread_id)
        await user.chat(text, thread_id)
        newest = await page(user, thread_id, limit=2)
        assert [each["content"] for each in newest["messages"]] == [text, f"You said: {text}"]
        assert newest["status"] == "idle"


async def test_a_page_follows_a_run_to_its_approval_and_on(alice, latch):
    thread_id = await thread_of(alice, numbered(6))
    cursor = (await page(alice, thread_id, limit=2))["next_cursor"]
    turn = asyncio.create_task(alice.chat(f"hold:{latch.name} approve", thread_id))
    await eventually(latch.is_reached)

    async def shows_the_question():
        busy = await page(alice, thread_id, after="m5")
        return (busy["status"], len(busy["messages"])) == ("busy", 1)

    await eventually(shows_the_question)
    assert ids(await transcript(alice, thread_id, cursor=cursor)) == ids(numbered(4))
    latch.release()
    await turn
    paused = await page(alice, thread_id)
    assert paused["status"] == "interrupted"
    assert [(each["value"], bool(each["id"])) for each in paused["interrupts"]] == [
        ("May I?", True)
    ]

    await alice.sdk.runs.wait(thread_id, "chat", command={"resume": "yes"})
    done = await page(alice, thread_id)
    assert (done["messages"][-1]["content"], done["interrupts"]) == ("The tool ran.", [])


async def test_a_result_waits_for_a_task_of_its_step_that_is_paused(spy, spied, direct):
    async def add_a_finished_task(request, seen):
        if seen.path != f"/threads/{thread_id}/state":
            return None
        state, result = await direct.threads.get_state(thread_id), [message("quick", "ai")]
        state["values"]["messages"] += result
        state["tasks"].append({"name": "other", "result": {"messages": result}})
        return web.json_response(state)

    user = spied.user()
    thread_id = await user.chat("Please approve", graph="plain")
    spy.intercept = add_a_finished_task

    paused = await page(user, thread_id)

    assert [each["content"] for each in paused["messages"]] == ["Please approve"]
    assert [each["value"] for each in paused["interrupts"]] == ["May I?"]


async def test_a_regeneration_and_an_edit_switch_the_branch(alice):
    thread_id = await thread_of(alice, numbered(2))
    await alice.chat("First try", thread_id, graph="plain")
    _, asked, _, before = [s["checkpoint"] for s in await alice.sdk.threads.get_history(thread_id)]
    *_, question, answer = await transcript(alice, thread_id)
    cursor = (await page(alice, thread_id, limit=1))["next_cursor"]

    await alice.sdk.runs.wait(thread_id, "plain", checkpoint=asked)
    [[regenerated]] = await caught_up(alice, thread_id, question["id"])
    assert regenerated["id"] != answer["id"]
    assert await status_of(alice, thread_id, after=answer["id"]) == 410

    await alice.sdk.runs.wait(thread_id, "plain", input=say("Edited"), checkpoint=before)
    texts = [each["content"] for each in await transcript(alice, thread_id)]
    assert texts == ["Text of m0", "Text of m1", "Edited", "You said: Edited"]
    for gone in ({"after": question["id"]}, {"around": question["id"]}, {"cursor": cursor}):
        assert await status_of(alice, thread_id, **gone) == 410
    assert await status_of(alice, thread_id, f"/{question['id']}") == 404


async def test_a_write_behind_the_proxys_back_shows_after_a_poll(alice, direct):
    thread_id = await thread_of(alice, numbered(2))
    await page(alice, thread_id)
    await direct.threads.update_state(thread_id, {"messages": [removal("m0")]}, as_node="agent")

    async def is_removed():
        return ids(await transcript(alice, thread_id)) == ["m1"]

    await eventually(is_removed)


async def test_a_write_through_one_replica_shows_at_once_on_another(start_proxy, shared_url):
    one, other = [await start_proxy(database_url=shared_url, sync_seconds=600) for _ in range(2)]
    writer = one.user()
    reader = other.user(writer.name)
    thread_id = await thread_of(writer, numbered(3))
    assert len(await transcript(reader, thread_id)) == 3

    await write(writer, thread_id, [removal("m1")])
    assert ids(await transcript(reader, thread_id)) == ["m0", "m2"]
    await writer.sdk.threads.delete(thread_id)
    await eventually(lambda: not other.parts.messages._held)
    assert await status_of(reader, thread_id) == 404


async def test_a_failed_read_is_an_error_and_is_not_remembered(spy, spied):
    user = spied.user()
    thread_id = await thread_of(user, messages := numbered(6))
    await write(user, thread_id, summarized("summary", messages[4:]))

    for is_broken in (
        lambda path: path.endswith("/state"),
        lambda path: not path.endswith("/state"),
    ):

        async def failing(request, seen, is_broken=is_broken):
            is_read = "/state" in seen.path or "/history" in seen.path
            return web.Response(status=503) if is_read and is_broken(seen.path) else None

        spy.intercept = failing
        assert await status_of(user, thread_id) >= 500
    spy.intercept = None
    assert ids(await transcript(user, thread_id)) == ids(messages)


async def test_paging_passes_a_summary_that_its_checkpoint_does_not_hold_yet(spy, spied):
    user = spied.user()
    thread_id = await thread_of(user, messages := numbered(4))
    await write(user, thread_id, summarized("summary", messages[2:]))

    async def not_saved_yet(request, seen):
        if not seen.path.endswith("/state"):
            return None
        async with spy.send_on(request, seen) as answer:
            state = await answer.json()
        return web.json_response(state | {"checkpoint": state["parent_checkpoint"]})

    spy.intercept = not_saved_yet
    assert ids(await transcript(user, thread_id, limit=3)) == ids(messages)


async def test_the_summary_stands_in_for_messages_whose_checkpoints_are_pruned(spy, spied):
    user = spied.user()
    thread_id = await thread_of(user, (messages := numbered(8))[:4])
    oldest = await write(user, thread_id, summarized("first", messages[2:4]))
    await write(user, thread_id, messages[4:])
    await write(user, thread_id, summarized("second", messages[6:]))

    async def pruning(request, seen):
        """The dev server cannot prune. It answers an unknown checkpoint with an empty state."""
        if "/state" not in seen.path and "/history" not in seen.path:
            return None
        async with spy.send_on(request, seen) as answer:
            found = await answer.json()
        if isinstance(found, list):
            return web.json_response([s for s in found if s["checkpoint_id"] >= oldest])
        empty = {"values": {}, "metadata": None, "created_at": None, "parent_checkpoint": None}
        return web.json_response(found if found["checkpoint_id"] >= oldest else found | empty)

    spy.intercept = pruning
    assert ids(await transcript(user, thread_id, limit=2)) == ["first", *ids(messages[2:])]
    assert await status_of(user, thread_id, around="m0") == 410


async def test_a_deleted_thread_leaves_nothing_in_memory(start_proxy, direct):
    proxy = await start_proxy(sync_seconds=0.2, sweep_seconds=1)
    user = proxy.user()
    kept, deleted, pruned, vanished = [await thread_of(user, numbered(2)) for _ in range(4)]
    for thread_id in (kept, deleted, pruned, vanished):
        await page(user, thread_id)
    assert set(proxy.parts.messages._held) == {kept, deleted, pruned, vanished}

    await user.sdk.threads.delete(deleted)
    await user.post("/threads/prune", {"thread_ids": [pruned], "strategy": "delete"})
    await eventually(lambda: set(proxy.parts.messages._held) == {kept, vanished})
    await direct.threads.delete(vanished)
    await eventually(lambda: set(proxy.parts.messages._held) == {kept})

    await user.new_thread(thread_id=deleted)
    assert (await page(user, deleted))["messages"] == []


async def test_memory_is_bounded_and_a_thread_too_large_for_it_still_pages(start_proxy, direct):
    proxy = await start_proxy(messages_megabytes=1)
    user = proxy.user()

    for count in (*[30] * 6, 150):
        messages = [each | {"content": f"{each['id']:.<10000}"} for each in numbered(count)]
        thread_id = await seed(direct, user.name, messages)
        assert ids(await transcript(user, thread_id, limit=60)) == ids(messages)
        assert len(proxy.parts.messages._held) <= 3
