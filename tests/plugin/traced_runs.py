"""A program for an environment that traces by default. Each run's question names its case."""

import asyncio

from langchain.agents import create_agent
from langchain_core.tracers.langchain import LangChainTracer, wait_for_all_tracers
from langsmith import Client, traceable, tracing_context

from tests.plugin.graphs import Scripted, chat
from threadgate_plugin import TitleMiddleware, title_graph, title_node

hiding = Client(hide_inputs=True, hide_outputs=True)


def converse(case, config=None):
    model = Scripted(reply="Tents", name=f"model-of-{case}")
    agent = create_agent(Scripted(), middleware=[TitleMiddleware(model)])
    question = {"messages": [("user", f"Compare question-of-{case}")]}
    for graph in (chat(title_node(model)).compile(), agent):
        assert graph.invoke(question, config)["title"] == "Tents"
        assert asyncio.run(graph.ainvoke(question, config))["title"] == "Tents"


def title(case, **options):
    graph = title_graph(Scripted(reply="Tents"), **options)
    request = {"question": f"Compare question-of-{case}"}
    assert graph.invoke(request)["title"] == "Tents"
    assert asyncio.run(graph.ainvoke(request))["title"] == "Tents"


@traceable
def opt_out_within_a_trace():
    with tracing_context(enabled=False):
        converse("nested-opt-out")


with tracing_context(enabled=False):
    converse("opt-out")
    title("asked-titler-opt-out", trace=True)
opt_out_within_a_trace()
with tracing_context(client=hiding):
    converse("hiding-context")
converse("hiding-callback", {"callbacks": [LangChainTracer(client=hiding)]})
title("titler")
with tracing_context(project_name="chosen-project"):
    title("asked-titler", trace=True)
    converse("project")

hiding.flush()
wait_for_all_tracers()
