"""Seeded, made-up conversations, and indexes filled without a Runtime."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from threadgate_contracts import keys
from threadgate_proxy.index import revisions
from threadgate_proxy.index.index import open_index
from threadgate_proxy.index.row import Row
from threadgate_proxy.settings import Settings
from threadgate_proxy.sync.sweep import SWEPT_AT

chance = random.Random(2027)
WORDS = [
    "".join(chance.choice("bcdfghklmnprstvw") + chance.choice("aeiou") for _ in range(length))
    for length in chance.choices([1, 2, 3, 4], k=5000)
]
ASSISTANT_ID = str(uuid.UUID(int=chance.getrandbits(128)))


def words(count):
    return " ".join(chance.choices(WORDS, k=count)).capitalize()


def conversation(turns=10):
    """Four messages a turn, with a tool result. Ten turns are about 67 KB in the Runtime."""
    messages = []
    for turn in range(turns):
        call = {"id": f"call-{turn}", "name": "search", "args": {"query": words(4)}}
        messages += [
            {"type": "human", "content": words(20)},
            {"type": "ai", "content": "", "tool_calls": [call]},
            {"type": "tool", "tool_call_id": call["id"], "content": words(760)},
            {"type": "ai", "content": words(200)},
        ]
    return messages


def made_up_row(owner):
    """As a thread is after a chat and a model title."""
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=chance.uniform(0, 300))
    created_at, last_at, stamp = (
        (created + timedelta(seconds=seconds)).isoformat(timespec="microseconds")
        for seconds in sorted(chance.uniform(0, 9000) for _ in range(3))
    )
    thread_id, last_id, first_id = (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(3))
    title, derived = words(4), words(8)
    metadata = {
        "graph_id": "chat",
        "assistant_id": ASSISTANT_ID,
        keys.OWNER: owner,
        keys.LAST_MESSAGE_AT: last_at,
        keys.LAST_MESSAGE_ID: last_id,
        keys.DERIVED_TITLE: derived,
        keys.MODEL_TITLE: title,
        keys.GENERATION: {"at": stamp, "prompt": "2", "question": first_id, "answer": last_id},
    }
    return Row(
        thread_id,
        owner,
        stamp,
        created_at,
        metadata=metadata,
        values={keys.TITLE: title, keys.TITLE_SOURCE: "auto"},
        agent_id=ASSISTANT_ID,
        agent_name="chat",
        answered=True,
        last_message_id=last_id,
        settled_at=last_at,
        derived_title=derived,
    )


async def fill_index(database_url, thread_counts):
    """Takes `user: count`. Returns each user's first thread ids."""
    owners = [owner for owner, count in thread_counts.items() for _ in range(count)]
    chance.shuffle(owners)
    ids = {owner: [] for owner in thread_counts}
    async with open_index(Settings(_env_file=None, database_url=database_url)) as index:
        for start in range(0, len(owners), 2000):
            async with index.editing() as edit:
                for row in map(made_up_row, owners[start : start + 2000]):
                    edit.put(row)
                    ids[row.owner] += [row.thread_id] * (len(ids[row.owner]) < 20)
        for owner in thread_counts:
            await revisions.mark_complete(index, owner)
        await index.save_note(SWEPT_AT, "inf")  # a sweep would drop these rows
    return ids
