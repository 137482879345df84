"""The graphs that the demo's Runtime serves: one for each way to add the plugin, and the titler."""

import os
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain.chat_models import init_chat_model
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph

from threadgate_demo.scripted_models import ScriptedAgent, ScriptedTitler
from threadgate_plugin import TitleMiddleware, TitleState, title_graph, title_node

MODEL_NAME = os.environ.get("THREADGATE_DEMO_MODEL")
model = init_chat_model(MODEL_NAME) if MODEL_NAME else ScriptedAgent()
titler = title_graph(MODEL_NAME or ScriptedTitler())


@tool
def send_email(to: str, body: str) -> str:
    """Send an email."""
    return f"This is a demo, so nothing was really sent to {to}."


approval: AgentMiddleware[Any] = HumanInTheLoopMiddleware({"send_email": True})

# A prebuilt agent takes the middleware.
agent = create_agent(
    model,
    [send_email],
    system_prompt="You are a helpful assistant on a phone. Answer briefly, in plain text.",
    middleware=[approval, TitleMiddleware()],
    name="Assistant",
)


# A graph of your own takes the state and the node.
class State(MessagesState, TitleState):
    pass


async def plan(state: State) -> dict[str, list[AIMessage]]:
    prompt = SystemMessage("Turn the user's goal into a short plan, in plain text.")
    return {"messages": [await model.ainvoke([prompt, *state["messages"]])]}


builder = StateGraph(State)
builder.add_node("plan", plan)
builder.add_node("write_title", title_node())
builder.add_edge(START, "plan")
builder.add_edge("plan", "write_title")
builder.add_edge("write_title", END)
planner = builder.compile(name="Planner")
