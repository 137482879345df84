"""Search inside messages, through the proxy."""

import asyncio
from random import Random

import pytest
from aiohttp import web

from tests.proxy.callers import in_tenants, status
from tests.proxy.inbox.helpers import both_databases, caught_up, found, matches, start
from tests.proxy.paging import (
    ids,
    in_state,
    message,
    numbered,
    page,
    removal,
    summarized,
    thread_of,
    tool_use,
    transcript,
    write,
)
from tests.support.runtime import Latch, seed
from tests.support.users import eventually, say
from threadgate_proxy.service.text_indexing import TextIndexing

pytestmark = pytest.mark.usefixtures("small_sheets")

# Each word, with what a user may type to find it.
WORDS = {
    "Tromsø": ["tromso", "TROM"],
    "trombone": ["trombone", "TROM"],
    "Straße": ["strasse"],
    "東京都": ["東京", "京都", "都"],
    "京都": ["京都", "都"],
    "Москва": ["москв"],
    "internationalization": ["internationaliz"],
    "internationalisation": ["internationalis"],
    "🍕": ["🍕"],
}
QUERIES = sorted({query for queries in WORDS.values() for query in queries})


async def test_a_turn_is_found_and_its_match_opens(alice):
    thread_id = await alice.chat("A week in Tromsø", graph="plain")

    answer, question = await matches(alice, "tromso WEEK")

    assert question == {
        "thread_id": thread_id,
        "title": "A week in Tromsø",
        "message_id": (await in_state(alice, thread_id))[0]["id"],
        "snippet": "A week in Tromsø",
        "ranges": [[2, 6], [10, 16]],
    }
    [opened] = (await page(alice, thread_id, around=answer["message_id"], limit=1))["messages"]
    assert opened["content"] == answer["snippet"] == "You said: A week in Tromsø"


@pytest.mark.parametrize(
    ("database_url", "dice"), [("sqlite", 1), ("postgres", 2)], indirect=["database_url"]
)
async def test_search_agrees_with_the_transcript_through_edits_and_summaries(alice, dice):
    random, names = Random(dice), (f"m{number}" for number in range(1000))

    def said(id_=None):
        content = "All " + " ".join(random.sample(list(WORDS), 2))
        return message(id_ or next(names), random.choice(["human", "ai"]), content=content)

    def holds(each, query):
        return query == "all" or any(query in WORDS.get(w, ()) for w in each["content"].split())

    thread_id, heads = await thread_of(alice, [said()]), []
    for step in range(20):
        own = [m for m in await in_state(alice, thread_id) if m["content"].startswith("All")]
        changes = {
            "add": [said(), said()],
            "use tools": [*tool_use(next(names), 1), said()],
            "edit": [said(random.choice(own)["id"])],
            "remove": [removal(random.choice(own)["id"]), said()],
            "summarize": summarized(next(names), [own[-1], said()]),
            "fork": [said()],
        }
        name = random.choice(list(changes))
        fork = {"checkpoint_id": random.choice(heads)} if name == "fork" and heads else {}
        heads.append(await write(alice, thread_id, changes[name], **fork))
        if random.random() < 0.3:
            continue  # two changes may be read as one
        shown = [m for m in await transcript(alice, thread_id) if m["content"].startswith("All")]
        for queries in (["all"], random.sample(QUERIES, 1), random.sample(QUERIES, 2)):
            wanted = [(m["id"], m["content"]) for m in shown if all(holds(m, q) for q in queries)]
            got = await matches(alice, " ".join(queries), limit=7)
            pairs = sorted((match["message_id"], match["snippet"]) for match in got)
            assert pairs == sorted(wanted), (step, name, queries)


@both_databases
async def test_pages_are_newest_first_and_only_the_callers(proxy, bob):
    own, at_work = in_tenants(proxy, None, "acme")
    older, newer = await thread_of(own, numbered(9, "a")), await thread_of(own, numbered(4, "b"))
    await thread_of(at_work, numbered(2, "w"))
    await thread_of(bob, numbered(2, "x"))
    await own.post(f"/threads/{newer}/flags", {"archived": True})
    await found(own, "text")  # messages that are read together take one time
    await write(own, older, [message("last")])
    wanted = ids([*numbered(9, "a"), *numbered(4, "b"), message("last")])[::-1]

    assert await found(own, "text of", limit=4) == wanted
    assert await found(at_work, "text") == ["w1", "w0"]
    assert await found(bob, "text a1") == []


@both_databases
async def test_a_query_is_text(alice):
    await thread_of(
        alice, [message("m", content="NOT near\0 100% or <b>it's</b>"), message("n", content="?!")]
    )
    for query in ('"not', "NOT near", "near*", "or -not", "(100%", "it's:*", "^b & !or", "or\0\\"):
        assert await found(alice, query) == ["m"], query
    for query in ("", " ", "%", "_", "*", "'", "n%r", "n_ar", "near OR far", "z", "\u0301"):
        assert await found(alice, query) == [], query
    for bad in ({}, {"q": "x" * 201}, {"q": "x", "limit": 0}, {"q": "x", "folder": "Work"}):
        assert await status(alice, "/messages/search", params=bad) == 422
    assert await status(alice, "/messages/search", params={"q": "x", "cursor": "x"}) in (400, 422)


async def test_an_edited_question_and_a_regenerated_answer_replace_the_old(alice):
    thread_id = await alice.chat("First", graph="plain")
    head = (await alice.sdk.threads.get_state(thread_id))["checkpoint"]
    asked = {"messages": [message("asked", content="About walruses")]}
    await alice.sdk.runs.wait(thread_id, "plain", input=asked)
    assert len(await found(alice, "walrus")) == 2

    asked["messages"][0]["content"] = "About seals"
    await alice.sdk.runs.wait(thread_id, "plain", input=asked, checkpoint=head)

    assert await found(alice, "about", "snippet") == ["You said: About seals", "About seals"]


async def test_a_turn_past_the_proxy_is_found(alice, direct):
    thread_id = await alice.chat("First", graph="plain")
    await direct.runs.wait(thread_id, "plain", input=say("About walruses"))
    await caught_up(alice, direct, thread_id)

    assert await found(alice, "walrus", "thread_id") == [thread_id] * 2


@both_databases
async def test_a_thread_made_with_supersteps_and_its_copy_wait_for_no_budget(alice, monkeypatch):
    monkeypatch.setattr(TextIndexing, "_next_in_background", lambda _: asyncio.sleep(0))
    update = {"values": {"messages": [message("m", content="About walruses")]}, "as_node": "agent"}

    made = await alice.sdk.threads.create(graph_id="plain", supersteps=[{"updates": [update]}])
    assert await found(alice, "walrus", "thread_id") == [made["thread_id"]]

    copy = await alice.post(f"/threads/{made['thread_id']}/copy", {})
    assert set(await found(alice, "walrus", "thread_id")) == {made["thread_id"], copy["thread_id"]}


async def test_a_turn_is_found_while_the_next_one_runs(alice, runtime, latch):
    thread_id, held = await alice.new_thread(), Latch(runtime)
    first = asyncio.create_task(alice.chat(f"About walruses hold:{held.name}", thread_id, "plain"))
    await eventually(held.is_reached)
    await start(alice.sdk, thread_id, f"hold:{latch.name}")
    held.release()
    await first

    await eventually(lambda: found(alice, "said walrus"))


async def test_a_turn_on_a_long_thread_costs_what_it_added(alice, spy):
    long = [message(f"m{n}", content="word " * 1000) for n in range(100)]
    thread_id = await thread_of(alice, long)
    assert len(await found(alice, "word", limit=200)) == 100
    spy.seen.clear()

    await alice.chat("About walruses", thread_id, "plain", stream_mode="updates")

    assert len(await found(alice, "walrus")) == 2
    assert sum(seen.answer_bytes for seen in spy.seen if thread_id in str(seen)) < 50_000


async def test_an_answer_is_partial_until_old_threads_are_read_and_one_bad_one_stops_no_other(
    start_proxy, spy, direct, owner_key
):
    async def fail(request, seen):
        return web.Response(status=500) if seen.path == f"/threads/{bad}/state" else None

    good, bad = [await seed(direct, None, "Old", metadata={owner_key: "ann"}) for _ in range(2)]
    spy.intercept = fail
    ann = (await start_proxy(runtime_url=spy.url)).user("ann")

    async def has_matches():
        return (answer := await ann.get("/messages/search", q="old"))["matches"] and answer

    answer = await eventually(has_matches)
    assert ([match["thread_id"] for match in answer["matches"]], answer["partial"]) == (
        [good],
        True,
    )
    spy.intercept = None
    assert await found(ann, "old", "thread_id") == [bad, good]


async def test_a_deleted_threads_text_is_not_found_under_its_id_again(alice, bob):
    async def is_forgotten():
        return not await found(alice, "secret")

    for next_owner in (alice, bob):
        thread_id = await thread_of(alice, [message("m", content="A secret")])
        assert await found(alice, "secret") == ["m"]

        await alice.sdk.threads.delete(thread_id)
        await next_owner.rename(await next_owner.new_thread(thread_id=thread_id), "Again")

        assert (await bob.get("/messages/search", q="secret"))["matches"] == []
        await eventually(is_forgotten)
