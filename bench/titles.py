"""What titles cost a conversation, and how soon they show."""

import asyncio
import statistics
import time

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import StateGraph

from bench import data
from bench.hop import LISTS
from bench.lists import CROWD
from bench.load import milliseconds, wrk
from bench.results import under
from tests.support.runtime import TITLER, Latch, seed
from tests.support.users import eventually, say
from threadgate_plugin import TitleState, title_node


class State(TitleState):
    messages: list


async def node(stage):
    messages = [kind(data.words(30)) for _ in range(5000) for kind in (HumanMessage, AIMessage)]

    async def empty(state):
        return {}

    graphs = [
        StateGraph(State).add_node("last", last).set_entry_point("last").compile()
        for last in (empty, title_node())
    ]
    rounds = [
        [await milliseconds(graph.ainvoke({"messages": messages})) for graph in graphs]
        for _ in range(300)
    ]
    base, ours = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{ours:.2f} against {base:.2f} ms a run"
    yield under(
        "The title node on 10,000 messages, over an empty node", ours - base, 1, " ms", detail
    )


async def _turn(http, thread_id, graph, text):
    """Milliseconds until the headers, and from the first event to the end.

    The time between is the dev Runtime's wait to pick a run up, which is anything up to a second.
    """
    started, run = time.perf_counter(), {"assistant_id": graph, "input": say(text)}
    async with http.stream("POST", f"/threads/{thread_id}/runs/stream", json=run) as response:
        first_byte, chunks = time.perf_counter(), response.aiter_raw()
        await anext(chunks)
        first_event = time.perf_counter()
        async for _ in chunks:
            pass
    return (first_byte - started) * 1e3, (time.perf_counter() - first_event) * 1e3


async def titles(stage):
    runtime = stage.runtime(TITLER)
    await data.fill_index(database_url := stage.sqlite(), dict.fromkeys(CROWD, 20))
    proxy = stage.proxy(runtime, database_url)
    user, direct = stage.user(proxy), stage.direct(runtime)
    plain, titled, listed, direct_byte, our_byte = ([] for _ in range(5))
    for _ in range(15):
        straight = (await direct.threads.create())["thread_id"]
        plain.append((await _turn(direct.http.client, straight, "plain", "Hello"))[1])
        thread_id, model = await user.new_thread(), Latch(runtime)
        titled.append((await _turn(user.http, thread_id, "chat", f"titler-waits:{model.name}"))[1])
        await eventually(model.is_reached)
        await asyncio.sleep(2)
        model.release()
        listed.append(await milliseconds(user.sees(thread_id, title_source="auto")))
        await asyncio.sleep(0.3)
        direct_byte.append((await _turn(direct.http.client, straight, "plain", "More"))[0])
        our_byte.append((await _turn(user.http, thread_id, "chat", "More"))[0])
        await asyncio.sleep(0.3)
    for work, ours, base, target in [
        ("Added to a run's first byte, after the first turn", our_byte, direct_byte, 5),
        ("Added to the first turn's end by plugin, proxy and a 2 s title model", titled, plain, 10),
    ]:
        ours, base = statistics.median(ours), statistics.median(base)
        yield under(work, ours - base, target, " ms", f"{ours:.1f} against {base:.1f} ms")
    detail = f"slowest of {len(listed)}: {max(listed):.0f} ms"
    yield under(
        "From the model's answer to the listed title", statistics.median(listed), 250, " ms", detail
    )

    for number in range(300):
        owner = f"backlog-{number // 10}"
        thread_id = await seed(direct, owner, data.conversation(), graph="chat")
        await stage.user(proxy, owner).post(f"/threads/{thread_id}/title/regenerate", status=202)
    load = await wrk(proxy.url, LISTS, connections=4, seconds=10)
    last = await stage.user(proxy, owner).preview(thread_id)
    assert last["title_generation_status"] == "pending"
    yield under("List p99 during a backlog of 300 titles", load.p99_ms, 50, " ms")
