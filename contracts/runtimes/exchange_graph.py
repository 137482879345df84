"""A graph with no messages."""

from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict


class Exchange(TypedDict, total=False):
    question: str
    answer: str


def reply(state):
    return {"answer": "About 330 metres."}


graph = StateGraph(Exchange).add_node(reply).add_edge(START, "reply").compile()
