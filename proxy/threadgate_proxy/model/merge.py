"""From what the Runtime says to a thread, and back to what the Runtime should hold."""

from msgspec.structs import replace

from threadgate_contracts import keys
from threadgate_contracts.rules import clean_title
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.limits import MAX_TITLE_LENGTH
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.thread import MISSING, STATE_KEYS, Opening, Snapshot, Thread

MAX_AGENT_LENGTH = 200
# For a patch to arrive, and for clocks that differ.
ARRIVAL_SECONDS = 1


def gone(thread_id: str, before: Thread | None = None) -> Thread:
    """One that was there until now is `MISSING`: it will be asked for again."""
    if before and not before.exists:
        return before
    thread = Thread(thread_id, finished_turn_at=canonical.now())
    if before and before.owner and not before.temporary:
        return replace(thread, runtime_status=MISSING, before_run=before.last_still)
    return thread


def merge(before: Thread | None, snapshot: Snapshot, owner: Owner) -> Thread:
    if not owner:
        return replace(gone(snapshot.thread_id), updated_at=snapshot.updated_at)
    metadata = snapshot.metadata
    if before is None or before.created_at != snapshot.created_at:  # the id may be used again
        before = Thread(snapshot.thread_id)
    elif before.owner != owner:
        before = replace(before, open_turn_at="", job=None)
    finished_turn_at, last_message_id = _last_message(before, snapshot)
    stored = Opening(_text(metadata.get(keys.DERIVED_TITLE)), bool(metadata.get(keys.AWAITS_TOPIC)))
    thread = replace(
        before,
        owner=owner,
        updated_at=snapshot.updated_at,
        created_at=snapshot.created_at,
        runtime_status=snapshot.status,
        metadata=metadata,
        values=snapshot.values and _cleaned(snapshot.values),
        interrupts=snapshot.interrupts or {},
        at_breakpoint=before.at_breakpoint or bool(metadata.get(keys.AT_BREAKPOINT)),
        answered=snapshot.speaker in ("ai", "assistant", "AIMessageChunk", ""),
        ends_with_tool=snapshot.speaker == "tool",
        first_message_id=snapshot.first_message_id,
        last_message_id=last_message_id,
        finished_turn_at=finished_turn_at,
        derived_title=stored.title,
        awaits_topic=stored.awaits_topic,
    )
    thread = with_opening(thread, Opening(before.derived_title, before.awaits_topic))
    return with_opening(thread, snapshot.opening or Opening())


def with_opening(thread: Thread, opening: Opening) -> Thread:
    """A derived title stays what it is, unless it stood in for a topic that has now come."""
    has_come = thread.awaits_topic and not opening.awaits_topic
    if opening.title and (has_come or not thread.derived_title):
        return replace(thread, derived_title=opening.title, awaits_topic=opening.awaits_topic)
    return thread


def with_agent(thread: Thread, assistant_name: str | None) -> Thread:
    """State names the source agent, or else metadata, or else it is the assistant that ran."""

    def named(key: str) -> str | None:
        value = (thread.values or {}).get(key) or thread.metadata.get(key)
        return clean_title(_text(value), MAX_AGENT_LENGTH) or None

    agent_id = named(keys.SOURCE_AGENT_ID) or assistant_of(thread) or thread.graph_id
    # A name that could not be looked up this time stays what it was.
    known = thread.agent_name if assistant_of(thread) and agent_id == thread.agent_id else None
    name = named(keys.SOURCE_AGENT_NAME) or assistant_name or known or thread.graph_id
    return replace(thread, agent_id=agent_id, agent_name=name)


def assistant_of(thread: Thread) -> str | None:
    assistant_id = thread.metadata.get("assistant_id")
    return assistant_id if canonical.is_uuid(assistant_id) else None


def unstored_facts(thread: Thread) -> Json:
    """What only the index knows. Every patch takes it along, since a patch moves `updated_at`."""
    facts = {
        keys.LAST_MESSAGE_AT: thread.finished_turn_at,
        keys.LAST_MESSAGE_ID: thread.last_message_id,
        keys.RECORDED_AT: None,
        keys.DERIVED_TITLE: thread.derived_title or None,
        keys.AWAITS_TOPIC: thread.awaits_topic or None,
        keys.AT_BREAKPOINT: thread.at_breakpoint or None,
    }
    return {key: value for key, value in facts.items() if thread.metadata.get(key) != value}


def facts_for_turn(thread: Thread, turn_at: str) -> Json:
    """Written before the thread is read, so the last message is the one of this moment."""
    return {
        keys.LAST_MESSAGE_AT: max(thread.finished_turn_at, turn_at),
        keys.LAST_MESSAGE_ID: None,
        keys.RECORDED_AT: canonical.now(),
    }


def is_just_recorded(metadata: Json, updated_at: str) -> bool:
    recorded_at = canonical.time(metadata.get(keys.RECORDED_AT))
    return bool(recorded_at and canonical.ago(ARRIVAL_SECONDS, updated_at) <= recorded_at)


def facts_for_reading(thread: Thread) -> Json:
    """They name the answer that was read, so however late they arrive they hide no newer one."""
    return {keys.READ_AT: thread.unread_at} if thread.unread else {}


def facts_for_copy(original: Thread) -> Json:
    """A copy's row has no state to show a title from, so the one shown goes into metadata."""
    metadata: Json = dict.fromkeys((keys.PINNED, keys.ARCHIVED, keys.GENERATION, keys.TEMPORARY))
    title_keys = {"manual": keys.MANUAL_TITLE, "auto": keys.MODEL_TITLE}
    if original.title:
        metadata[title_keys.get(original.title_source or "", keys.DERIVED_TITLE)] = original.title
    metadata |= dict.fromkeys((keys.UNREAD_AT, keys.READ_AT))
    metadata[keys.AWAITS_TOPIC] = original.awaits_topic or None
    metadata[keys.AT_BREAKPOINT] = original.status == "interrupted" or None
    metadata[keys.LAST_MESSAGE_AT] = canonical.now()
    metadata[keys.LAST_MESSAGE_ID] = original.last_message_id
    return metadata


def _last_message(before: Thread, snapshot: Snapshot) -> tuple[str, str | None]:
    """Only a message moves a thread: a known time holds while the last message is the same."""
    metadata, seen = snapshot.metadata, snapshot.last_message_id
    stored_at = canonical.time(metadata.get(keys.LAST_MESSAGE_AT)) or ""
    known = [
        (before.finished_turn_at, before.last_message_id),
        (stored_at, _text(metadata.get(keys.LAST_MESSAGE_ID)) or None),
    ]
    if stored_at > before.finished_turn_at and is_just_recorded(metadata, snapshot.updated_at):
        return stored_at, seen
    if holding := [(time, id_) for time, id_ in known if time and seen in (None, id_)]:
        return max(holding, key=lambda pair: pair[0])
    return before.open_turn_at or snapshot.updated_at, seen


def _cleaned(values: Json) -> Json:
    """A client can put anything in state, and every list would have to read it."""
    ours = values.keys() & STATE_KEYS
    return values | {key: clean_title(_text(values[key]), MAX_TITLE_LENGTH) for key in ours}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
