"""Graphs as teams already have them: without the plugin, and not all with a list of messages."""

import json
from typing import TypedDict

from langchain_core.messages import AIMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph


class Exchange(TypedDict):
    question: str
    answer: str


def one_step(state, node):
    return StateGraph(state).add_node("agent", node).add_edge(START, "agent").compile()


def tell(state, config):
    shown = {k: v for k, v in config["configurable"].items() if type(v) in (str, list, dict)}
    public = {key: value for key, value in shown.items() if not key.startswith("__")}
    return {"messages": [AIMessage(json.dumps(public, default=str))]}


@entrypoint()
def functional(given: dict) -> dict:
    return {"messages": [*given["messages"], {"type": "ai", "content": "An answer."}]}


mirror = one_step(MessagesState, tell)
exchange = one_step(Exchange, lambda state: {"answer": "About six kilowatts."})
briefing = one_step(MessagesState, lambda state: {"messages": [AIMessage("Rain is due at noon")]})
