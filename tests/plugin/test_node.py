import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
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


def say(text, **fields):
    return {"messages": [HumanMessage(text, **fields)]}


@pytest.mark.parametrize("opener", ["hi", "/plan"])
def test_a_placeholder_gives_way_to_the_first_topic(run, opener):
    graph = saved(chat(title_node()))
    assert title(run(graph, say(opener))) == (opener, "default")
    assert title(run(graph, say("are you there?"))) == (opener, "default")
    assert title(run(graph, QUESTION)) == DERIVED
    assert title(run(graph, say("And stoves"))) == DERIVED


@pytest.mark.parametrize(("reply", "expected"), [("Tents", ("Tents", "auto")), ("", DERIVED)])
def test_the_model_is_asked_once_and_not_about_the_greeting(run, reply, expected):
    model = Scripted(reply=reply)
    graph = saved(chat(title_node(model)))
    for text in ("Howdy", "Compare tents", "And stoves"):
        values = run(graph, say(text))
    assert title(values) == expected
    [prompt] = model.prompts
    assert "Compare tents" in prompt[-1].content
    assert "Howdy" not in prompt[-1].content


def test_the_assistants_opening_gives_way_to_the_users_topic(run):
    opening = "Which gear are you after?"
    graph = saved(chat(title_node(), respond=lambda state: {"messages": [AIMessage(opening)]}))
    assert title(run(graph, {"messages": []})) == (opening, "default")
    assert title(run(graph, QUESTION)) == DERIVED


def test_follows_an_edit_of_the_only_message_in_place(run):
    graph = saved(chat(title_node()))
    run(graph, say("Fix my tap", id="q"))
    assert title(run(graph, say("Compare tents", id="q"))) == DERIVED


def test_follows_an_edit_of_the_only_message_by_a_fork(run):
    graph = saved(chat(title_node()))
    run(graph, say("Fix my tap"))
    start = list(graph.get_state_history(THREAD))[-1].config
    assert title(run(graph, QUESTION, **start)) == DERIVED


def test_a_graph_that_keeps_only_its_latest_turn_keeps_its_title(run):
    def forgetful(state):
        dropped = [RemoveMessage(message.id) for message in state["messages"][:-1]]
        return {"messages": [*dropped, AIMessage("Noted")]}

    graph = saved(chat(title_node(), respond=forgetful))
    run(graph, QUESTION)
    assert title(run(graph, say("And which stove is light?"))) == DERIVED


@pytest.mark.parametrize("later", [[], ["And stoves"]])
def test_a_title_made_of_a_messages_first_characters_stays(run, later):
    asked = "You are a mountain guide with many winters behind you. Compare tents."
    stored = {"title": asked[:59] + "…", "title_source": "default"}
    model = Scripted()
    messages = [asked, AIMessage("Take the lighter one"), *later]
    values = run(chat(title_node(model)).compile(), {"messages": messages, **stored})
    assert title(values) == title(stored)
    assert model.prompts == []


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({}, DERIVED),
        ({keys.MODEL_TITLE: "Model"}, ("Model", "auto")),
        ({keys.MANUAL_TITLE: "Again"}, ("Again", "manual")),
    ],
)
def test_a_fork_does_not_revive_a_title_that_was_reset(run, metadata, expected):
    model = Scripted()
    graph = saved(chat(title_node(model)))
    run(graph, QUESTION, metadata={keys.MANUAL_TITLE: "Named"})
    named = graph.get_state(THREAD).config
    metadata = {**metadata, keys.TITLE_RESET: True}
    assert title(run(graph, say("And stoves"), metadata=metadata)) == expected
    assert title(run(graph, say("And mats"), **named, metadata=metadata)) == expected
    assert model.prompts == []


def test_a_graph_with_no_messages(run):
    @dataclass(slots=True)
    class Form:
        question: str
        answer: str = ""
        title: str | None = None
        title_source: str | None = None

    model = Scripted()
    for node, expected in [(title_node(), DERIVED), (title_node(model), ("ZEBRA", "auto"))]:
        graph = chat(node, Form, lambda state: {"answer": "The light one"}).compile()
        assert title(run(graph, {"question": "Compare tents"})) == expected
    assert "The light one" in str(model.prompts)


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


def test_reads_only_the_ends_of_a_long_conversation():
    class Unread:
        @property
        def type(self):
            pytest.fail("The middle of the conversation was read")

    turn = [HumanMessage("Compare tents"), *answer(None)["messages"]]
    assert title(title_node().invoke({"messages": turn + [Unread()] * 10_000 + turn})) == DERIVED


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
