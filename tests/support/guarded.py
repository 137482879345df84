"""An agent whose guardrail can end a turn before the model is called. Needs langchain 1."""

from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage

from threadgate_plugin import TitleMiddleware


@before_model(can_jump_to=["end"])
def guardrail(state, runtime):
    if "forbidden" in str(state["messages"][-1].content):
        return {"messages": [AIMessage("I cannot help with that.")], "jump_to": "end"}
    return None


guarded = create_agent(
    FakeListChatModel(responses=["Certainly."]), middleware=[guardrail, TitleMiddleware()]
)
