"""A row as one of the Runtime's thread objects, with no conversation in it."""

from threadgate_contracts import keys
from threadgate_proxy.canonical import Json
from threadgate_proxy.index.row import Row


def thread_object(row: Row) -> Json:
    """Its one message is a stand-in, so that clients that label a row by that show the title."""
    values = None
    if row.title or row.values:
        values = {
            **(row.values or {}),
            keys.TITLE: row.title,
            keys.TITLE_SOURCE: row.title_source,
            "last_message_at": row.order_at,
            keys.SOURCE_AGENT_ID: row.agent_id,
            keys.SOURCE_AGENT_NAME: row.agent_name,
        }
        if row.title:
            values["messages"] = [{"type": "human", "content": row.title}]
    return {
        "thread_id": row.thread_id,
        "created_at": row.created_at,
        # These clients sort and label by it, and a rename must not move a thread.
        "updated_at": row.order_at,
        "state_updated_at": row.order_at,
        "metadata": {k: v for k, v in row.metadata.items() if not k.startswith(keys.PREFIX)},
        "status": row.status,
        "values": values,
        "interrupts": row.interrupts,
    }
