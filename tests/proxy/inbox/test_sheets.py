"""The stored texts and their word index, against a plain list of the same texts."""

from itertools import chain
from random import Random
from uuid import uuid4

import pytest

from tests.proxy.inbox.helpers import both_databases, set_step_size
from threadgate_proxy.common import pacing
from threadgate_proxy.model import words
from threadgate_proxy.model.matching import plain
from threadgate_proxy.store import text_search, texts
from threadgate_proxy.store.opening import open_index

NEWEST = (2**62, 0)
# Each word, with what finds it. 京 and 侧 are one to the index where they follow a character.
WORDS = {
    "Tromsø": ["t", "tr", "trom", "tromso"],
    "trombone": ["t", "tr", "trom", "trombone"],
    "tea": ["t", "tea"],
    "Москва": ["м", "москв"],
    "internationalization": ["internationaliz"],
    "internationalisation": ["internationalis"],
    "東京都": ["東", "京", "東京", "京都", "東京都"],
    "東侧": ["東", "東侧"],
    "京都": ["京", "京都"],
    "🍕": ["🍕"],
}
QUERIES = ["rom", "京東", *sorted({query for queries in WORDS.values() for query in queries})]


@pytest.fixture
async def index(database_url, monkeypatch):
    monkeypatch.setattr(pacing, "REST_FACTOR", 0)
    async with open_index(database_url, {"title_max_length": 80}) as index:
        await texts.switch(index, is_on=True)
        yield index


async def add(index, owner, said, thread_id="thread"):
    """Takes `time: text`, and names each message by its time."""
    rows = [
        (at, texts.Text.of(str(at), text, plain(text), is_past=False)) for at, text in said.items()
    ]
    await texts.add(index, thread_id, rows, owner)


async def index_all(index):
    while await texts.index_a_sheet(index):
        pass


async def pages(index, owner, query, limit):
    found, after = [], NEWEST
    while after:
        hits, after = await text_search.find(index, owner, words.words_in(query), after, limit)
        found.append([(int(hit.message_id), hit.text) for hit in hits])
    return found


async def count(index, table):
    return (await index.database.fetch(f"SELECT COUNT(*) FROM {table}"))[0][0]


@both_databases
@pytest.mark.parametrize("most_read", [4000, 10**9])
async def test_pages_hold_every_match_once_and_in_order(index, monkeypatch, most_read):
    limits = {"FIRST_ROUND": 2, "LATER_ROUNDS": 3, "GROUP": 5, "FEW_CANDIDATES": 2}
    for name, value in (limits | {"MAX_READ": most_read}).items():
        monkeypatch.setattr(text_search, name, value)
    set_step_size(monkeypatch, 70)
    random, kept = Random(most_read), {}
    # Roughly in order, as when old threads are read between new turns.
    times = iter(sorted(range(1000), key=lambda at: at + random.choice([0, 0, 0, 30, -300])))

    for step in range(40):
        owner, thread_id = random.choice(["ann", "ann", "bo"]), random.choice([*kept, None])
        change = random.choice(["add", "add", "add", "remove", "move"]) if thread_id else "add"
        if change == "add":
            said = {next(times): " ".join(random.sample(list(WORDS), 2)) for _ in range(6)}
            kept[thread_id := str(uuid4())] = (owner, said)
            await add(index, owner, said, thread_id)
        elif change == "move":
            await texts.move(index, thread_id, await texts.of_thread(index, thread_id), owner)
            kept[thread_id] = (owner, kept[thread_id][1])
        else:
            stored = (await texts.of_thread(index, thread_id))[: random.randint(1, 6)]
            await texts.remove(index, thread_id, stored)
            for each in stored:
                del kept[thread_id][1][int(each.message_id)]
        if random.random() < 0.4:
            await index_all(index)

        queries = random.sample(QUERIES, random.randint(1, 2))
        wanted = [
            (at, text)
            for whose, said in kept.values()
            for at, text in said.items()
            if whose == owner and all(any(q in WORDS[w] for w in text.split()) for q in queries)
        ]
        found = await pages(index, owner, " ".join(queries), random.randint(1, 9))
        assert list(chain(*found)) == sorted(wanted, reverse=True), (step, queries)


@both_databases
async def test_a_rare_word_costs_only_its_own_texts_and_those_in_no_index(index, monkeypatch):
    said = {at: f"Message {at}x 東京" for at in range(755)}
    await add(index, "ann", said)
    await index_all(index)
    read, unpack = [], texts.unpack_folded
    monkeypatch.setattr(texts, "unpack_folded", lambda packed: read.append(1) or unpack(packed))

    for at in (0, 125, 249, 250, 499, 500, 749):
        read.clear()
        assert await pages(index, "ann", f"東京 message {at}x", 20) == [[(at, said[at])]]
        assert len(read) == texts.layout_of(index.database).texts_per_slot + 5


async def test_a_search_that_the_index_cannot_narrow_is_cut_into_short_pages(index, monkeypatch):
    monkeypatch.setattr(text_search, "MAX_READ", 200 * text_search.ROW_SIZE)
    said = {0: "internationalisation"} | dict.fromkeys(range(1, 1000), "internationalization")
    await add(index, "ann", said)
    await index_all(index)

    *short, last = await pages(index, "ann", "internationalisation", 20)

    assert (short[0], last) == ([], [(0, "internationalisation")])


@both_databases
async def test_a_text_that_goes_while_its_sheet_is_indexed_leaves_no_word(
    index, small_sheets, monkeypatch
):
    await add(index, "ann", dict.fromkeys(range(4), "The xylophonist plays"))
    make = texts._pages_of

    async def interrupted(*arguments):
        await texts.remove(index, "thread", await texts.of_thread(index, "thread"))
        return await make(*arguments)

    monkeypatch.setattr(texts, "_pages_of", interrupted)
    await index_all(index)

    assert [await count(index, table) for table in texts.TABLES] == [0, 0, 0]


@both_databases
async def test_erase_takes_all_of_one_owners_and_nothing_else(index, small_sheets):
    await add(index, "bo", {1: "The drummer plays", 2: "On"}, "other")
    await index_all(index)
    before = [await count(index, table) for table in texts.TABLES]
    await add(index, "ann", {3: "The xylophonist plays", 4: "The harpist plays too", 5: "On"})
    await texts.index_a_sheet(index)

    await texts.erase(index, "ann")

    assert [await count(index, table) for table in texts.TABLES] == before
