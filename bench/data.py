"""Seeded, made-up conversations, and indexes filled without a Runtime."""

import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from bench.prose import chance, prose, words
from threadgate_contracts import keys
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.store import revisions
from threadgate_proxy.store.database import Notes
from threadgate_proxy.store.opening import open_index

ASSISTANT_ID = str(uuid.UUID(int=chance.getrandbits(128)))


def conversation(turns=10):
    """Four messages a turn, with a tool result. Ten turns are about 65 KB in the Runtime."""
    messages = []
    for turn in range(turns):
        call = {"id": f"call-{turn}", "name": "search", "args": {"query": words(4)}}
        messages += [
            {"type": "human", "content": prose(120)},
            {"type": "ai", "content": "", "tool_calls": [call]},
            {"type": "tool", "tool_call_id": call["id"], "content": prose(4400)},
            {"type": "ai", "content": prose(1200)},
        ]
    return messages


def made_up_row(owner):
    """As a thread is after a chat and a model title."""
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=chance.uniform(0, 300))
    created_at, last_at, updated_at = (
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
        keys.GENERATION: {"at": updated_at, "prompt": "2", "question": first_id, "answer": last_id},
    }
    return Thread(
        thread_id,
        owner,
        updated_at,
        created_at,
        metadata=metadata,
        values={keys.TITLE: title, keys.TITLE_SOURCE: "auto"},
        agent_id=ASSISTANT_ID,
        agent_name="chat",
        answered=True,
        last_message_id=last_id,
        finished_turn_at=last_at,
        derived_title=derived,
    )


def index_at(database_url, **settings):
    return open_index(database_url, Settings(**settings).index_shape)


async def fill_index(database_url, thread_counts):
    """Takes `user: count`. Returns each user's first thread ids."""
    owners = [owner for owner, count in thread_counts.items() for _ in range(count)]
    chance.shuffle(owners)
    ids = {owner: [] for owner in thread_counts}
    async with index_at(database_url) as index:
        for start in range(0, len(owners), 2000):
            async with index.editing() as edit:
                for row in map(made_up_row, owners[start : start + 2000]):
                    edit.put(row)
                    ids[row.owner] += [row.thread_id] * (len(ids[row.owner]) < 20)
        for owner in thread_counts:
            await revisions.mark_complete(index, owner)
        await index.save_note(Notes.SWEPT_AT, "inf")  # a sweep would drop these rows
    return ids


def copy_owners(sqlite_path, suffixes):
    """Copies every owner's rows to `owner + suffix`, far faster than they could be made."""
    changed = {"owner": "owner || :suffix", "thread_id": "thread_id || :suffix"}
    with closing(sqlite3.connect(sqlite_path)) as index:
        index.executescript("PRAGMA cache_size = -500000; PRAGMA journal_mode = OFF")
        for table in ("threads", "owners"):
            names = [column[1] for column in index.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(changed.get(name, name) for name in names)
            [(last,)] = index.execute(f"SELECT MAX(rowid) FROM {table}")
            copy = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE rowid <= {last}"
            index.executemany(copy, [{"suffix": suffix} for suffix in suffixes])
        index.commit()


def is_imported(sqlite_path):
    with closing(sqlite3.connect(sqlite_path)) as index:
        query = "SELECT 1 FROM notes WHERE name = ?"
        return bool(index.execute(query, [Notes.SWEPT_AT]).fetchall())
