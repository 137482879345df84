import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    after_agent,
    before_model,
)
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.plugin.graphs import QUESTION, THREAD, Scripted, title
from threadgate_contracts import keys
from threadgate_contracts.messages import derive_title
from threadgate_plugin import TitleMiddleware


class ToolUser(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def weigh() -> str:
    """Weighs the tents."""
    return "TOOL OUTPUT"


def agent(*middleware):
    call = AIMessage("", tool_calls=[{"name": "weigh", "args": {}, "id": "c"}])
    model = ToolUser(messages=iter([call, "Take the lighter one"]))
    return create_agent(model, [weigh], middleware=middleware, checkpointer=InMemorySaver())


def test_titles_after_a_tool_loop(run):
    assert title(run(agent(TitleMiddleware()), QUESTION)) == ("Compare tents", "default")


def test_an_inline_model_sees_the_answer_and_no_tool_output(run):
    model = Scripted()
    assert title(run(agent(TitleMiddleware(model)), QUESTION)) == ("ZEBRA", "auto")
    assert "Take the lighter one" in str(model.prompts)
    assert "TOOL OUTPUT" not in str(model.prompts)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [({}, ("Compare tents", "default")), ({keys.MANUAL_TITLE: "Named"}, ("Named", "manual"))],
)
def test_a_first_turn_that_paused_for_approval(run, metadata, expected):
    graph = agent(TitleMiddleware(), HumanInTheLoopMiddleware({"weigh": True}))
    assert title(run(graph, QUESTION)) == (None, None)
    approve = Command(resume={"decisions": [{"type": "approve"}]})
    assert title(run(graph, approve, metadata=metadata)) == expected


def test_a_summary_does_not_change_the_title(run):
    summariser = SummarizationMiddleware(
        Scripted(reply="The user asked about stoves."),
        trigger=("messages", 3),
        keep=("messages", 1),
    )
    middleware = [TitleMiddleware(), summariser]
    graph = create_agent(Scripted(), middleware=middleware, checkpointer=InMemorySaver())
    run(graph, QUESTION)
    values = run(graph, {"messages": "And mats?"})
    assert title(values) == ("Compare tents", "default")
    assert derive_title(values["messages"]) == "Stoves"


def test_a_turn_that_a_guardrail_ended(run):
    @before_model(can_jump_to=["end"])
    def guardrail(state, runtime):
        return {"jump_to": "end"}

    assert run(agent(TitleMiddleware(), guardrail), QUESTION)["title"] == "Compare tents"


def test_listed_first_it_is_the_last_node_and_respects_another_titler(run):
    @after_agent
    def own_title(state, runtime):
        return {"title": "Mine"}

    graph = agent(TitleMiddleware(), own_title)
    assert title(run(graph, QUESTION)) == ("Mine", None)
    node = "TitleMiddleware.after_agent"
    edges = [(e.target, e.conditional) for e in graph.get_graph().edges if e.source == node]
    assert edges == [("__end__", False)]
    graph.update_state(THREAD, {"title": "Named", "title_source": "manual"}, as_node=node)
    assert graph.get_state(THREAD).next == ()
