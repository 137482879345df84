"""Scripted models and small graphs, for use in process and inside a Runtime."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph

from threadgate_plugin import TitleState

THREAD = {"configurable": {"thread_id": "1"}}
QUESTION = {"messages": [("user", "Compare tents")]}


class Scripted(BaseChatModel):
    """Says `reply`, or raises it, and keeps the prompts it was sent."""

    reply: object = "ZEBRA"
    prompts: list = []  # noqa: RUF012 (Pydantic copies it)

    @property
    def _llm_type(self):
        return "scripted"

    def _result(self):
        if isinstance(self.reply, BaseException):
            raise self.reply
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.reply))])

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.prompts.append(messages)
        return self._result()

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        self.prompts.append(messages)
        return self._result()


class Streaming(Scripted):
    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        yield ChatGenerationChunk(message=AIMessageChunk(self.reply))


class State(MessagesState, TitleState):
    pass


def answer(state):
    return {"messages": [AIMessage("Take the lighter one")]}


def chat(node, state=State, respond=answer, **schemas):
    builder = StateGraph(state, **schemas)
    builder.add_node("respond", respond).add_node("write_title", node)
    builder.add_edge(START, "respond").add_edge("respond", "write_title")
    return builder.add_edge("write_title", END)


def saved(builder):
    return builder.compile(checkpointer=InMemorySaver())


def title(values):
    return values.get("title"), values.get("title_source")
