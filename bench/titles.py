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
from bench.prose import chance, prose
from bench.results import under
from tests.support.runtime import TITLER, Latch, seed
from tests.support.users import eventually, say
from threadgate_contracts.messages import derive_title
from threadgate_plugin import TitleState, title_node


class State(TitleState):
    messages: list


PARTS = [
    *["Hi there! ", "You are a {}. ", "Can you please explain {}? ", "I have a {}, and it fails. "],
    *["{}. ", "Напиши статью про {}. ", "请帮我写{}。", "\n- {}\n", "\n```\nx = f('{}')\n```\n"],
    "\n2031-05-01T10:00:01Z WARN {}\n",
]
HOSTILE = [
    *["a", "a ", "a\n", "?", "hi. ", "please ", "why? ", "猫。", "Привет, ", "e\u0301", "👩\u200d"],
    *["🇳", " \u200b", "<think ", "<think>", "<a_b>x</a_b>", "```\n", "![a](", "[a](http:"],
    *[
        "aB3" * 8 + " ",
        "password: x1 ",
        "-----BEGIN KEY-----",
        "x = 1\n",
        "Write a cat, and a dog: ",
    ],
]


def _cpu_ms(message):
    started = time.thread_time()
    derive_title(message)
    return (time.thread_time() - started) * 1e3


def _deriving():
    """Each message counts with the best of three passes over all of them."""
    long = [
        "".join(part.format(prose(60)) for part in chance.choices(PARTS, k=chance.randint(5, 200)))
        for _ in range(500)
    ]
    units = [*HOSTILE, *("".join(chance.choices(HOSTILE, k=20)) for _ in range(100))]
    hostile = [unit * (200_000 // len(unit)) for unit in units]
    for kind, messages in (
        ("long messages", long),
        ("hostile messages of 200,000 characters", hostile),
    ):
        passes = [list(map(_cpu_ms, messages)) for _ in range(3)]
        times = list(map(min, *passes, strict=False))
        p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
        detail = f"median {statistics.median(times):.2f} ms, slowest {max(times):.2f} ms"
        yield under(f"CPU to derive a title, p99 of {len(times)} {kind}", p99, 1, " ms", detail)


async def _node():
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
    return under(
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
    for result in _deriving():
        yield result
    yield await _node()
    runtime = stage.runtime(TITLER)
    await data.fill_index(database_url := stage.sqlite(), dict.fromkeys(CROWD, 20))
    proxy = stage.proxy(runtime, database_url)
    user, direct = stage.user(proxy), stage.direct(runtime)
    plain, titled, listed, direct_byte, our_byte = ([] for _ in range(5))
    for _ in range(9):
        straight = (await direct.threads.create())["thread_id"]
        plain.append((await _turn(direct.http.client, straight, "plain", "Hello"))[1])
        thread_id, model = await user.new_thread(), Latch(runtime)
        titled.append((await _turn(user.http, thread_id, "chat", f"titler-waits:{model.name}"))[1])
        await eventually(model.is_reached)
        await asyncio.sleep(0.5)
        model.release()
        listed.append(await milliseconds(user.sees(thread_id, title_source="auto")))
        await asyncio.sleep(0.3)
        direct_byte.append((await _turn(direct.http.client, straight, "plain", "More"))[0])
        our_byte.append((await _turn(user.http, thread_id, "chat", "More"))[0])
        await asyncio.sleep(0.3)
    for work, ours, base, target in [
        ("Added to a run's first byte, after the first turn", our_byte, direct_byte, 5),
        (
            "Added to the first turn's end by plugin, proxy and a slow title model",
            titled,
            plain,
            10,
        ),
    ]:
        ours, base = statistics.median(ours), statistics.median(base)
        yield under(work, ours - base, target, " ms", f"{ours:.1f} against {base:.1f} ms")
    detail = f"slowest of {len(listed)}: {max(listed):.0f} ms"
    yield under(
        "From the model's answer to the listed title", statistics.median(listed), 250, " ms", detail
    )

    backlog = [
        (user, await seed(direct, user.name, data.conversation(), graph="chat"))
        for user in [stage.user(proxy) for _ in range(30)] * 10
    ]
    await asyncio.gather(
        *(user.post(f"/threads/{id_}/title/regenerate", status=202) for user, id_ in backlog)
    )
    load = await wrk(proxy.url, LISTS, connections=4, seconds=5)
    previews = [await user.preview(thread_id) for user, thread_id in backlog[-30:]]
    assert any(preview["title_generation_status"] == "pending" for preview in previews)
    yield under("List p99 during a backlog of 300 titles", load.p99_ms, 50, " ms")
