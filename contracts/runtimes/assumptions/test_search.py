"""Thread search, by which the index is filled and kept current."""

from uuid import uuid4

import pytest

from contracts.runtimes.steps import contents, held_run, written_thread
from tests.support.runtime import conversation
from threadgate_proxy.model import canonical
from threadgate_proxy.runtime import catalog
from threadgate_proxy.runtime.reader import MAX_EXTRACT_PATHS
from threadgate_proxy.runtime.search import LISTING_FIELDS, MAX_PAGE


@pytest.fixture
def group():
    """Metadata that tells a test's threads from the others on the Runtime."""
    return {"group": uuid4().hex}


@pytest.fixture
def found(backend, group):
    async def ids(**query):
        threads = await backend.sdk.threads.search(metadata=group, **query)
        return [thread["thread_id"] for thread in threads]

    return ids


async def updated_at(backend, group):
    [thread] = await backend.sdk.threads.search(metadata=group)
    return canonical.time(thread["updated_at"])


async def test_search_filters_by_metadata_and_pages_in_order_of_creation(backend, group, found):
    await backend.new_thread(metadata={"group": "another"})
    made = [await backend.new_thread(metadata=group) for _ in range(5)]
    await backend.sdk.threads.update(made[0], metadata={"a": 1})

    order = {"sort_by": "created_at", "sort_order": "asc"}
    assert await found(**order, limit=MAX_PAGE) == made
    assert await found(**order, limit=2, offset=2) == made[2:4]
    assert await found(**order, offset=5) == []


async def test_search_puts_the_last_changed_thread_first(backend, group, found):
    first, second, third = [await backend.new_thread(metadata=group) for _ in range(3)]
    await backend.sdk.threads.update(second, metadata={"a": 1})
    await backend.chat("Hello", first)
    assert await found(sort_by="updated_at", sort_order="desc") == [first, second, third]


async def test_search_finds_busy_threads_and_a_runs_end_moves_updated_at(
    backend, group, found, latch
):
    thread_id = await backend.new_thread(metadata=group)
    run_id = await held_run(backend, latch, thread_id)
    assert await found(status="busy") == [thread_id]
    while_busy = await updated_at(backend, group)

    latch.release()
    await backend.sdk.runs.join(thread_id, run_id)
    assert await found(status="busy") == []
    assert await updated_at(backend, group) > while_busy


async def test_select_is_honoured_with_ids_or_ignored_or_refused_with_422(backend, group, fact):
    wanted, _ = [await backend.new_thread(metadata=group) for _ in range(2)]
    query = {"metadata": group, "select": LISTING_FIELDS, "ids": [wanted]}
    answer = await backend.http.post("/threads/search", json=query)

    if answer.status_code == 422:
        fact("`select`", "refused")
    elif "status" in answer.json()[0]:
        fact("`select`", "ignored")
    else:
        fact("`select`", True)
        assert [row["thread_id"] for row in answer.json()] == [wanted]
        assert answer.json()[0].keys() == set(LISTING_FIELDS)


async def test_extract_is_ignored_or_reads_ten_paths_from_either_end(backend, group, fact):
    await written_thread(backend, conversation("Hello"), **group)
    paths = {"first": "values.messages[0].content", "last": "values.messages[-1].type"}
    absent = {f"p{n}": f"values.messages[{n}]" for n in range(len(paths), MAX_EXTRACT_PATHS)}
    [row] = await backend.post("/threads/search", {"metadata": group, "extract": paths | absent})

    fact("`extract`", "extracted" in row or "ignored")
    if "extracted" in row:
        assert row["extracted"] == {"first": "Hello", "last": "ai", **dict.fromkeys(absent)}


async def test_a_row_holds_the_state_or_has_no_values_key_at_all(backend, group, fact):
    thread_id = await backend.chat("Hello", await backend.new_thread(metadata=group))
    [searched] = await backend.sdk.threads.search(metadata=group)
    read = await backend.sdk.threads.get(thread_id)

    assert fact("`values` in rows", "values" in searched) == ("values" in read)
    if "values" in searched:
        said = [message["content"] for message in searched["values"]["messages"]]
        assert said == await contents(backend, thread_id)


async def test_a_state_write_never_moves_updated_at_back(backend, group, fact):
    thread_id = await written_thread(backend, conversation("Hello"), **group)
    before = await updated_at(backend, group)
    more = {"messages": conversation("More")}
    await backend.sdk.threads.update_state(thread_id, more, as_node="agent")

    after = await updated_at(backend, group)
    assert after >= before
    fact("A state write moves `updated_at`", after > before)


async def test_assistant_search_takes_the_page_that_the_proxy_asks_for(backend):
    everything = await backend.sdk.assistants.search(limit=catalog.PAGE)
    assert (
        len(await backend.sdk.assistants.search(limit=catalog.PAGE, offset=1))
        == len(everything) - 1
    )
