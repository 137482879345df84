"""The model call, as the inline node and the titler graph make it."""

import asyncio
import time

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphInterrupt

from tests.plugin.graphs import QUESTION, Scripted, Streaming, chat, saved, title
from threadgate_contracts.titler import FAILURE_REASONS, TitlerInput, TitlerOutput
from threadgate_plugin import DEFAULT_PROMPT, TitlePrompt, title_graph, title_node

REQUEST = {"question": "Compare tents", "answer": "The light one", "max_length": 60, "timeout": 5}
FAILURES = [
    (Scripted(reply=RuntimeError("bad key sk-SECRET")), "model_error"),
    (Scripted(reply=TimeoutError("sk-SECRET")), "timeout"),
    (Scripted(reply="<think>Let me"), "unusable_title"),
    (Scripted(reply=""), "unusable_title"),
    (Scripted(reply='{"tit'), "unusable_title"),
    ("no-such-provider:sk-SECRET", "model_error"),
]


def test_inline_asks_once_and_stores_no_message(run):
    model = Scripted(reply=[{"type": "reasoning", "reasoning": "hm"}, 'Title: "ZEBRA"'])
    graph = saved(chat(title_node(model)))
    run(graph, QUESTION)
    values = run(graph, QUESTION)
    assert title(values) == ("ZEBRA", "auto")
    assert len(model.prompts) == 1
    assert "ZEBRA" not in str(values["messages"])


def test_the_model_sees_text_and_no_image(run):
    model = Scripted()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,PIXELS"}}
    run(chat(title_node(model)).compile(), {"messages": [HumanMessage([image, "怎么给猫剪指甲"])]})
    prompt = str(model.prompts)
    assert "怎么给猫剪指甲" in prompt
    assert "Take the lighter one" in prompt
    assert "language" in prompt
    assert "PIXELS" not in prompt


@pytest.mark.parametrize(("model", "code"), FAILURES)
def test_a_failure_is_a_code_and_inline_falls_back(run, caplog, model, code):
    output = run(title_graph(model), REQUEST)
    assert output == {"title": "", "prompt_version": DEFAULT_PROMPT.version, "error": code}
    assert code in FAILURE_REASONS
    assert title(run(chat(title_node(model)).compile(), QUESTION)) == ("Compare tents", "default")
    assert "SECRET" not in caplog.text


def test_the_deadline(run):
    model = Scripted(delay=20)
    start = time.monotonic()
    values = run(chat(title_node(model, timeout=0.05)).compile(), QUESTION)
    assert title(values) == ("Compare tents", "default")
    assert run(title_graph(model), {**REQUEST, "timeout": 0.05})["error"] == "timeout"
    assert time.monotonic() - start < 10


async def test_cancelling_the_run_cancels_the_model():
    started, ended = asyncio.Event(), asyncio.Event()

    async def model(messages):
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            ended.set()

    graph = chat(title_node(RunnableLambda(model), timeout=60)).compile()
    task = asyncio.create_task(graph.ainvoke(QUESTION))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await asyncio.wait_for(ended.wait(), 5)


def test_an_interrupt_is_not_swallowed(run):
    def model(messages):
        raise GraphInterrupt

    with pytest.raises(GraphInterrupt):
        run(title_node(RunnableLambda(model)), QUESTION)


async def test_the_models_tokens_reach_no_stream():
    graph = chat(title_node(Streaming(reply="Tents\nZEBRA"))).compile()
    modes = ["messages", "updates", "values", "custom", "debug"]
    streams = [
        list(graph.stream(QUESTION, stream_mode=modes, subgraphs=True)),
        [part async for part in graph.astream(QUESTION, stream_mode=modes, subgraphs=True)],
        [event async for event in graph.astream_events(QUESTION, version="v2")],
    ]
    for stream in map(str, streams):
        assert "'title': 'Tents'" in stream
        assert "ZEBRA" not in stream


def test_the_titler_keeps_its_wire_contract(run):
    graph = title_graph(Scripted(reply="**Tents compared**"))
    output = run(graph, {**REQUEST, "max_length": 6})
    assert output == {"title": "Tents…", "prompt_version": DEFAULT_PROMPT.version, "error": None}
    assert set(graph.get_input_jsonschema()["properties"]) == set(TitlerInput.__annotations__)
    assert set(graph.get_output_jsonschema()["properties"]) == set(TitlerOutput.__annotations__)


def test_the_titler_spends_nothing_on_an_empty_excerpt_and_bounds_a_long_one(run):
    model = Scripted()
    assert run(title_graph(model), {"question": ""})["error"] == "unusable_title"
    assert model.prompts == []
    run(title_graph(model), {"question": "x" * 100_000, "answer": "y" * 100_000})
    assert len(str(model.prompts)) < 12_000


def test_a_model_name_is_loaded_once_on_first_use(run, monkeypatch):
    loaded = []

    def init_chat_model(name):
        loaded.append(name)
        return Scripted()

    monkeypatch.setattr("langchain.chat_models.init_chat_model", init_chat_model)
    graph = title_graph("provider:small")
    assert loaded == []
    assert [run(graph, REQUEST)["title"] for _ in range(2)] == ["ZEBRA", "ZEBRA"]
    assert loaded == ["provider:small"]


def test_the_prompt_is_replaceable_and_versioned(run):
    model = Scripted()

    def version(prompt):
        return run(title_graph(model, prompt=prompt), REQUEST)["prompt_version"]

    assert version(TitlePrompt('Reply {"title": …} within {max_length}', "json-2")) == "json-2"
    assert model.prompts[0][0].content == 'Reply {"title": …} within 60'
    assert version("Be brief") == version("Be brief") != version("Be witty")
