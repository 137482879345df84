"""A graph that puts threads straight into the dev Runtime's memory.

Its API looks through every thread to make one, so 100,000 would take hours that way.
"""

import uuid
from datetime import UTC, datetime
from typing import TypedDict

from langgraph.graph import StateGraph
from langgraph_runtime_inmem.database import GLOBAL_STORE


class Order(TypedDict):
    count: int


def fill(order):
    for number in range(order["count"]):
        now = datetime.now(UTC)
        messages = [
            {"id": str(uuid.uuid4()), "type": speaker, "content": f"Message of thread {number}"}
            for speaker in ("human", "ai")
        ]
        GLOBAL_STORE["threads"].append(
            {
                "thread_id": uuid.uuid4(),
                "created_at": now,
                "updated_at": now,
                "metadata": {"graph_id": "plain", "threadgate_owner": f"old-{number % 1000}"},
                "status": "idle",
                "config": {},
                "values": {"messages": messages},
            }
        )
    return {}


filler = StateGraph(Order).add_node(fill).set_entry_point("fill").compile()
