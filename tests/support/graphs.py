"""The graphs of the Runtime under test. A user's message says what they do.

| The message holds | The agent                                                  |
|-------------------|------------------------------------------------------------|
| `hold:NAME`       | waits until the file NAME exists in the Runtime's folder   |
| `approve`         | pauses for approval, then runs its tool or does not        |
| `file:N`          | puts a file of N bytes into that approval                  |
| `nest:N`          | wraps that approval in N objects                           |
| `fail`            | raises                                                     |
| `whoami`          | answers with its `configurable`, as JSON                   |
| `bytes:N`         | answers with N bytes                                       |
| `tool-result:ID`  | ends its turn on a tool's result, with no answer after it  |
| `ticks:N`         | streams N custom events, 50 ms apart                       |

| The question holds  | The title model                                          |
|---------------------|----------------------------------------------------------|
| `titler-waits:NAME` | makes NAME.started, then waits until NAME exists         |
| `titler-down:NAME`  | raises until NAME exists                                 |
| `titler-says:WORD`  | answers WORD                                             |
"""

import asyncio
import json
import re
from dataclasses import dataclass
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from threadgate_plugin import TitleState, title_graph, title_node


def argument(name, text):
    found = re.findall(rf"{name}:([\w-]+)", text)
    return found[-1] if found else None


async def exists(name):
    return await asyncio.to_thread(Path(name).exists)


async def wait_for_file(name):
    while not await exists(name):
        await asyncio.sleep(0.02)


def question(text):
    asked = "May I?"
    if size := argument("file", text):
        asked = {"question": asked, "file": "x" * int(size)}
    for _ in range(int(argument("nest", text) or 0)):
        asked = {"inner": asked}
    return asked


async def answer(state, config):
    text = str(state["messages"][-1].content)[:500]
    if name := argument("hold", text):
        await asyncio.to_thread(Path(f"{name}.started").touch)
        await wait_for_file(name)
    for number in range(int(argument("ticks", text) or 0)):
        get_stream_writer()({"tick": number})
        await asyncio.sleep(0.05)
    if "fail" in text:
        raise ValueError("The agent failed on purpose.")
    reply = f"You said: {text[:80]}"
    if "approve" in text:
        reply = "The tool ran." if interrupt(question(text)) == "yes" else "The tool did not run."
    if "whoami" in text:
        shown = {k: v for k, v in config["configurable"].items() if type(v) is str}
        shown["context_thread_id"] = getattr(get_runtime().context, "thread_id", None)
        reply = json.dumps({**shown, "context_tone": getattr(get_runtime().context, "tone", None)})
    if size := argument("bytes", text):
        reply = "x" * int(size)
    if call_id := argument("tool-result", text):
        call = AIMessage("", tool_calls=[{"id": call_id, "name": "look_up", "args": {}}])
        return {"messages": [call, ToolMessage(reply, tool_call_id=call_id)]}
    return {"messages": [AIMessage(reply)]}


class Titled(MessagesState, TitleState):
    mood: str


class OwnTitle(MessagesState):
    title: str


@dataclass
class Context:
    tone: str = "plain"
    thread_id: str | None = None


class Connection:
    pass


@dataclass
class OpaqueContext(Context):
    """Has no JSON schema."""

    connection: Connection | None = None


def line(state, *nodes, **options):
    builder = StateGraph(state, **options)
    builder.add_sequence([("agent", answer), *nodes])
    builder.add_edge(START, "agent")
    builder.add_edge(nodes[-1][0] if nodes else "agent", END)
    return builder.compile()


def looping():
    """Its router declares no targets, so `agent` is drawn as if it always ended the turn."""
    builder = StateGraph(Titled)
    builder.add_node("agent", answer)
    builder.add_edge(START, "agent")
    builder.add_conditional_edges("agent", lambda state: "agent" if state.get("title") else END)
    return builder.compile()


class TitleModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        raise NotImplementedError

    async def _agenerate(self, messages, stop=None, run_manager=None, **options):
        text = str(messages[-1].content)
        if name := argument("titler-waits", text):
            await asyncio.to_thread(Path(f"{name}.started").touch)
            await wait_for_file(name)
        if (name := argument("titler-down", text)) and not await exists(name):
            raise ConnectionError(f"401 for key sk-not-for-users, prompt {text}")
        title = argument("titler-says", text) or "Model title"
        return ChatResult(generations=[ChatGeneration(message=AIMessage(title))])


chat = line(Titled, ("write_title", title_node()))
contextual = line(Titled, ("write_title", title_node()), context_schema=Context)
opaque = line(MessagesState, context_schema=OpaqueContext)
plain = line(MessagesState)
own_title = line(OwnTitle, ("name_it", lambda state: {"title": "Named by the graph"}))
routed = looping()
titler = title_graph(TitleModel())
