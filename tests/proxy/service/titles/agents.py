"""Graphs that the shared Runtime lacks. Each `bare` one is its namesake with no plugin."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, StateGraph
from typing_extensions import TypedDict

from threadgate_plugin import TitleMiddleware, TitleState, title_node


class Echo(BaseChatModel):
    @property
    def _llm_type(self):
        return "echo"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = AIMessage(f"You said: {messages[-1].text}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def send_mail(text: str) -> str:
    """Needs approval."""
    return "Sent."


def make_agent(*first):
    summary = SummarizationMiddleware(Echo(), trigger=("messages", 100))
    approval = HumanInTheLoopMiddleware({"send_mail": True})
    return create_agent(Echo(), [send_mail], middleware=[*first, summary, approval])


class Exchange(TypedDict, total=False):
    question: str
    answer: str


class TitledExchange(Exchange, TitleState):
    pass


def make_exchange(state, *last):
    builder = StateGraph(state)
    nodes = [("reply", lambda state: {"answer": "About 330 metres."}), *last]
    builder.add_sequence(nodes).add_edge(START, "reply").add_edge(nodes[-1][0], END)
    return builder.compile()


agent = make_agent(TitleMiddleware())
bare_agent = make_agent()
exchange = make_exchange(TitledExchange, ("write_title", title_node()))
bare_exchange = make_exchange(Exchange)
