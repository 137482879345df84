"""A graph with the plugin and eight steps. Each adds one of the replies that the run was given."""

from langgraph.graph import MessagesState, StateGraph

from threadgate_plugin import TitleState, title_node

STEPS = 8


class State(MessagesState, TitleState): ...


def step(number):
    async def reply(state, config):
        return {"messages": [("ai", config["configurable"]["replies"][number])]}

    return f"step-{number}", reply


nodes = [*map(step, range(STEPS)), ("write_title", title_node())]
steps = StateGraph(State).add_sequence(nodes).set_entry_point("step-0").compile()
