"""Pure rules: from what the Runtime says to a row, and back to what the Runtime should hold."""

from msgspec.structs import replace

from threadgate_contracts import keys
from threadgate_contracts.rules import clean_title
from threadgate_proxy import canonical
from threadgate_proxy.canonical import Json
from threadgate_proxy.index.row import Row
from threadgate_proxy.runtime.reader import STATE_KEYS, Snapshot
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.settings import MAX_TITLE_INPUT, MAX_TITLE_LENGTH

MAX_AGENT_LENGTH = 200


def owner_of(thread: Thread, owner_key: str) -> str:
    owner = (thread.metadata or {}).get(owner_key)
    return owner if canonical.is_user(owner) and canonical.is_uuid(thread.thread_id) else ""


def gone(thread_id: str) -> Row:
    return Row(thread_id, settled_at=canonical.now())


def merge(before: Row | None, snapshot: Snapshot, owner_key: str) -> Row:
    thread = snapshot.thread
    owner = owner_of(thread, owner_key)
    if not owner:
        return replace(gone(thread.thread_id), stamp=thread.updated_at)
    if before is None or before.created_at != thread.created_at:
        before = Row(thread.thread_id)  # the id may have been used before
    metadata = thread.metadata or {}
    stored = metadata.get(keys.DERIVED_TITLE)
    settled_at, last_message_id = _order(before, snapshot)
    is_same_owner = before.owner == owner
    return Row(
        thread_id=thread.thread_id,
        owner=owner,
        stamp=thread.updated_at,
        created_at=thread.created_at,
        runtime_status=thread.status or "idle",
        metadata=metadata,
        values=snapshot.values and _bounded(snapshot.values),
        interrupts=thread.interrupts or {},
        answered=snapshot.answered,
        last_message_id=last_message_id,
        settled_at=settled_at,
        lifted_at=before.lifted_at if is_same_owner else "",
        job=before.job if is_same_owner else None,
        derived_title=(
            stored
            if stored and isinstance(stored, str)
            else before.derived_title or snapshot.derived_title or ""
        ),
    )


def _bounded(values: Json) -> Json:
    """A client can put anything in state, and every list would have to read it."""
    texts = {key: values[key] for key in STATE_KEYS if key in values}
    return values | {
        key: clean_title(text[:MAX_TITLE_INPUT], MAX_TITLE_LENGTH) if isinstance(text, str) else ""
        for key, text in texts.items()
    }


def _order(before: Row, snapshot: Snapshot) -> tuple[str, str | None]:
    """Only a message moves a thread: a known time holds while the last message is the same."""
    metadata = snapshot.thread.metadata or {}
    stored_id = metadata.get(keys.LAST_MESSAGE_ID)
    known = [
        (before.settled_at, before.last_message_id),
        (
            canonical.time(metadata.get(keys.LAST_MESSAGE_AT)) or "",
            stored_id if isinstance(stored_id, str) else None,
        ),
    ]
    seen = snapshot.last_message_id
    holding = [(time, id_) for time, id_ in known if time and seen in (None, id_)]
    if holding:
        return max(holding, key=lambda pair: pair[0])
    return before.lifted_at or snapshot.thread.updated_at, seen


def unstored_facts(row: Row) -> Json:
    """What only the index knows. Every patch takes it along, since a patch moves `updated_at`."""
    facts = {
        keys.LAST_MESSAGE_AT: row.settled_at,
        keys.LAST_MESSAGE_ID: row.last_message_id,
        keys.DERIVED_TITLE: row.derived_title or None,
    }
    if row.metadata.get(keys.LAST_MESSAGE_ID) != row.last_message_id:
        facts[keys.TITLE_CHECKPOINTS] = None  # they are no longer the head
    return {key: value for key, value in facts.items() if row.metadata.get(key) != value}


def named_agent(row: Row) -> tuple[str | None, str | None]:
    """The source agent's id and name as far as state, or else metadata, gives them."""

    def named(key: str) -> str | None:
        value = (row.values or {}).get(key) or row.metadata.get(key)
        return clean_title(value, MAX_AGENT_LENGTH) or None if isinstance(value, str) else None

    return named(keys.SOURCE_AGENT_ID), named(keys.SOURCE_AGENT_NAME)
