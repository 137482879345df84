"""Graphs whose conversations are hard to page."""

import asyncio
import operator
import re
from typing import Annotated, TypedDict
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph, add_messages

from threadgate_plugin import TitleMiddleware


class Researcher(BaseChatModel):
    """Told `rounds:N`, it calls two tools at a time for N rounds, and then answers.

    The second tool is done first.
    """

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        found = re.search(r"rounds:(\d+)", messages[-1].text)
        left = int(found[1]) if found else 0
        calls = [
            {"id": uuid4().hex, "name": "look_up", "args": {"left": left - 1, "seconds": seconds}}
            for seconds in (0.1, 0)
        ]
        reply = AIMessage("", tool_calls=calls) if left else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


async def look_up(left: int, seconds: float) -> str:
    """Says how many rounds are left."""
    await asyncio.sleep(seconds)
    return f"rounds:{left}"


class OwnKey(TypedDict):
    chat_log: Annotated[list, add_messages]


class NoIds(TypedDict):
    messages: Annotated[list, operator.add]


def answering(state, key):
    builder = StateGraph(state)
    builder.add_node("agent", lambda _: {key: [{"role": "assistant", "content": "Done."}]})
    builder.add_edge(START, "agent")
    return builder.compile()


summarizer = SummarizationMiddleware(
    FakeListChatModel(responses=["They talked."]), trigger=("messages", 9), keep=("messages", 3)
)
summarizing = create_agent(Researcher(), [look_up], middleware=[summarizer, TitleMiddleware()])
own_key = answering(OwnKey, "chat_log")
no_ids = answering(NoIds, "messages")
