"""A thread as a row: its facts, and what is made of them so that a page is a join of bytes."""

from hashlib import blake2b
from pathlib import Path

from msgspec import json

from threadgate_contracts import rules
from threadgate_proxy.model import matching, previews, titles
from threadgate_proxy.model import thread as thread_module
from threadgate_proxy.model.thread import Thread

decode = json.Decoder(Thread).decode

# Names the code that makes a row. An owner's rows from other code are made again before a list.
_SOURCES = [__file__, *(m.__file__ for m in (matching, previews, rules, thread_module, titles))]
ENCODING = blake2b(b"".join(Path(str(s)).read_bytes() for s in _SOURCES), digest_size=8).hexdigest()


def columns(thread: Thread) -> dict[str, object]:
    search_row = previews.search_row(thread)
    facets = [matching.facet(thread.agent_id), *matching.facets(search_row["metadata"])]
    return {
        "thread_id": thread.thread_id,
        "owner": thread.owner,
        "updated_at": thread.updated_at,
        "created_at": thread.created_at,
        "last_message_at": thread.last_message_at,
        "status": thread.status,
        "temporary": int(thread.temporary),
        "listed": int(thread.listed),
        "pinned": int(thread.pinned),
        "archived": int(thread.archived),
        "unread": int(thread.unread),
        "folder": matching.folder_key(thread.folder),
        "folded_title": matching.fold(thread.title or "", beside=thread.owner),
        "facets": " ".join(facets),
        "preview": json.encode(previews.preview(thread)),
        "search_row": json.encode(search_row),
        "facts": json.encode(thread),
    }


_NAMES = list(columns(Thread("")))
SAVE = f"""
    INSERT INTO threads ({", ".join(_NAMES)})
    VALUES ({", ".join(f"${number}" for number in range(1, len(_NAMES) + 1))})
    ON CONFLICT (thread_id) DO UPDATE SET {", ".join(f"{n} = excluded.{n}" for n in _NAMES[1:])}
"""
