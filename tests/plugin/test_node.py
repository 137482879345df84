import subprocess
import sys
import time
import timeit
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from pydantic import BaseModel

from tests.plugin.graphs import QUESTION, THREAD, Scripted, State, answer, chat, saved, title
from threadgate_contracts import keys
from threadgate_plugin import TitleState, title_node

DERIVED = ("Compare tents", "default")


def test_titles_the_first_turn_only(run):
    graph = saved(chat(title_node()))
    assert title(run(graph, QUESTION)) == DERIVED
    assert title(run(graph, {"messages": [("user", "And stoves")]})) == DERIVED


def test_an_untitled_thread_has_no_title_keys(run):
    graph = chat(title_node(), respond=lambda state: None).compile()
    assert run(graph, {"messages": []}) == {"messages": []}


@pytest.mark.parametrize("source", ["manual", "auto", "default", "imported", None])
def test_keeps_a_title_that_is_in_state(run, source):
    model = Scripted()
    graph = chat(title_node(model)).compile()
    values = run(graph, {**QUESTION, "title": "Mine", "title_source": source})
    assert title(values) == ("Mine", source)
    assert model.prompts == []


@pytest.mark.parametrize(
    ("metadata", "source", "expected"),
    [
        ({keys.MANUAL_TITLE: "Named", keys.MODEL_TITLE: "Model"}, "manual", ("Named", "manual")),
        ({keys.MANUAL_TITLE: None, keys.MODEL_TITLE: "Model"}, "default", ("Model", "auto")),
        ({keys.MODEL_TITLE: "Model"}, "manual", ("Old", "manual")),
        ({keys.MODEL_TITLE: "Model"}, None, ("Old", None)),
    ],
)
def test_copies_the_title_passed_with_the_run(run, metadata, source, expected):
    graph = chat(title_node()).compile()
    values = run(graph, {**QUESTION, "title": "Old", "title_source": source}, metadata=metadata)
    assert title(values) == expected


def test_writes_nothing_when_state_agrees():
    state = {**QUESTION, "title": "Named", "title_source": "manual"}
    assert title_node().invoke(state, {"metadata": {keys.MANUAL_TITLE: "Named"}}) is None


def test_a_name_survives_a_fork_from_before_it(run):
    graph = saved(chat(title_node()))
    run(graph, QUESTION)
    start = list(graph.get_state_history(THREAD))[-2].config
    values = run(graph, None, **start, metadata={keys.MANUAL_TITLE: "Named"})
    assert title(values) == ("Named", "manual")


def test_waits_while_a_tool_call_is_open(run):
    call = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "c"}])
    graph = chat(title_node(), respond=lambda state: {"messages": [call]}).compile()
    assert title(run(graph, QUESTION)) == (None, None)


def test_another_messages_key(run):
    class Chat(TitleState):
        history: Annotated[list, add_messages]

    graph = chat(title_node(messages_key="history"), Chat, lambda state: None).compile()
    assert title(run(graph, {"history": "Compare tents"})) == DERIVED
    assert "messages" not in graph.channels


def test_pydantic_state(run):
    class Chat(BaseModel):
        messages: Annotated[list, add_messages]
        title: str = ""
        title_source: str = ""

    assert title(run(chat(title_node(), Chat).compile(), QUESTION)) == DERIVED


def test_narrow_input_and_output_schemas(run):
    graph = saved(chat(title_node(), input_schema=MessagesState, output_schema=MessagesState))
    assert set(run(graph, QUESTION)) == {"messages"}
    assert title(graph.get_state(THREAD).values) == DERIVED


def test_a_graph_without_the_channels_still_runs(run):
    graph = chat(title_node(), MessagesState).compile()
    assert set(run(graph, QUESTION)) == {"messages"}


def test_parallel_branches_and_subgraphs_may_each_write(run):
    builder = StateGraph(State)
    for name in ("left", "right"):
        builder.add_node(name, chat(title_node()).compile()).add_edge(START, name)
    graph = builder.compile()
    assert title(run(graph, QUESTION)) == DERIVED
    assert title(run(graph, QUESTION, metadata={keys.MANUAL_TITLE: "Named"})) == ("Named", "manual")


def test_unreadable_state_does_not_fail_the_run(run, caplog):
    class Broken:
        @property
        def type(self):
            raise RuntimeError

    class Chat(TitleState):
        messages: list

    graph = chat(title_node(), Chat, lambda state: None).compile()
    assert title(run(graph, {"messages": [Broken()]})) == (None, None)
    assert "Could not read the conversation" in caplog.text


@pytest.mark.parametrize(("setting", "expected"), [("8", "Compare…"), ("many", "Compare tents")])
def test_the_length_setting(run, monkeypatch, setting, expected):
    monkeypatch.setenv("THREADGATE_TITLE_MAX_LENGTH", setting)
    assert run(chat(title_node()).compile(), QUESTION)["title"] == expected


def test_ten_thousand_messages_cost_under_a_millisecond():
    node = title_node()
    state = {"messages": [HumanMessage("Compare tents"), *answer(None)["messages"] * 9_999]}
    assert title(node.invoke(state)) == DERIVED
    seconds = timeit.repeat(lambda: node.invoke(state), timer=time.process_time, number=20)
    assert min(seconds) / 20 < 0.001


def test_only_the_middleware_needs_langchain():
    script = (
        "import sys; sys.modules['langchain'] = None\n"
        "from threadgate_plugin import title_node\n"
        "print(title_node().invoke({'messages': 'Hi'})['title'])\n"
        "from threadgate_plugin import TitleMiddleware"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "Hi\n"
    assert "TitleMiddleware needs langchain>=1.0" in result.stderr
