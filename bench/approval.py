"""A graph that pauses for an approval of any size and depth."""

from typing import TypedDict

from langgraph.graph import StateGraph
from langgraph.types import interrupt


class Order(TypedDict, total=False):
    messages: list
    file_bytes: int
    depth: int


def ask(order):
    question = {"file": "x" * order.get("file_bytes", 0)}
    for _ in range(order.get("depth", 0)):
        question = {"inside": question}
    interrupt(question)


approval = StateGraph(Order).add_node(ask).set_entry_point("ask").compile()
