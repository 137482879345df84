"""Which title a thread shows, which it is owed, and how the last try at a model title went."""

from typing import Literal, NamedTuple

import msgspec

from threadgate_contracts import keys
from threadgate_contracts.precedence import (
    Title,
    has_own_title,
    is_given_up,
    shown_title,
    stored_title,
)
from threadgate_contracts.rules import clean_title
from threadgate_contracts.small_talk import is_small_talk
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.limits import MAX_TITLE_LENGTH
from threadgate_proxy.model.thread import Thread

GenerationStatus = Literal["idle", "pending", "running", "succeeded", "failed"]

RESET: Json = {keys.MANUAL_TITLE: None, keys.TITLE_RESET: True}


class Generation(msgspec.Struct, omit_defaults=True):
    """Metadata rides on every streamed token, so names are short and the error is a code."""

    at: str | None = None
    error: str | None = None
    prompt: str | None = None
    question: str | None = None
    answer: str | None = None

    def to_store_on(self, thread: Thread) -> Json:
        """Some Runtimes merge it into the record before it, so that one's fields are cleared."""
        before = msgspec.to_builtins(generation_of(thread)) or {}
        return {keys.GENERATION: dict.fromkeys(before) | msgspec.to_builtins(self)}


class TitleKey(NamedTuple):
    """The metadata key in which the app keeps its own renames. With no name, it does nothing."""

    name: str

    def read(self, metadata: Json) -> Json:
        """The metadata, as if the app's renames had come through the proxy."""
        is_ours_newer = metadata.get(keys.MANUAL_TITLE) and not metadata.get(keys.TITLE_MIRRORED)
        if not self.name or is_ours_newer:
            return metadata
        if title := self.title_in(metadata):
            return {**metadata, keys.MANUAL_TITLE: title}
        return {**metadata, **RESET} if metadata.get(keys.MANUAL_TITLE) else metadata

    def title_in(self, metadata: Json) -> str:
        text = metadata.get(self.name) if self.name else None
        return clean_title(text, MAX_TITLE_LENGTH) if isinstance(text, str) else ""

    def rename(self, title: str | None, before: Json) -> Json:
        """The metadata that sets a manual title, or with None gives it up."""
        ours = {keys.MANUAL_TITLE: title} if title else RESET
        if self.name:
            return {**ours, self.name: title, keys.TITLE_MIRRORED: True}
        return ours | ({keys.TITLE_MIRRORED: None} if before.get(keys.TITLE_MIRRORED) else {})


def title_of(thread: Thread, max_length: int) -> Title | None:
    metadata = {**thread.metadata, keys.DERIVED_TITLE: thread.derived_title}
    return shown_title(metadata, thread.values or {}, max_length)


def generation_of(thread: Thread) -> Generation | None:
    if not (stored := thread.metadata.get(keys.GENERATION)):
        return None
    try:
        generation = msgspec.convert(stored, Generation)
    except msgspec.ValidationError:
        return None
    # A failure that was recorded just after a rename cleared it no longer matters either.
    return None if generation.error and thread.title_source == "manual" else generation


def generation_status(thread: Thread) -> GenerationStatus:
    if thread.job:
        return thread.job
    if generation := generation_of(thread):
        return "failed" if generation.error else "succeeded"
    return "idle"


def takes_model_title(thread: Thread) -> bool:
    """Not over a manual title, nor over one that the graph wrote by its own means."""
    is_taken = thread.title_source == "manual" or has_own_title(
        thread.values or {}, thread.metadata
    )
    return bool(thread.owner) and not is_taken


def is_greeting(thread: Thread) -> bool:
    return thread.awaits_topic and is_small_talk(thread.title or "")


def is_owed_model_title(thread: Thread) -> bool:
    is_answered = thread.listed and thread.answered and thread.runtime_status in ("idle", "busy")
    was_tried = thread.job or thread.metadata.get(keys.GENERATION) or thread.title_source == "auto"
    return is_answered and not was_tried and takes_model_title(thread) and not is_greeting(thread)


def title_beyond_state(thread: Thread) -> Title | None:
    """The title that is shown, if it is not state that gives it, and yet state should hold it."""
    metadata, values = thread.metadata, thread.values or {}
    is_ours = stored_title(metadata, values) or is_given_up(metadata, values)
    return (
        Title(thread.title, thread.title_source)
        if is_ours and thread.title and thread.title_source
        else None
    )


def title_for_state(thread: Thread) -> Title | None:
    """The title that state should hold but does not."""
    values = thread.values or {}
    in_state = values.get(keys.TITLE), values.get(keys.TITLE_SOURCE)
    return None if in_state == (thread.title, thread.title_source) else title_beyond_state(thread)


def head_for(thread: Thread, checkpoint_id: str) -> str | None:
    """Clients continue from the head they cached, which after a title copy would be a fork.

    Checkpoint ids grow with time. The record names the head before the copies, and either the
    turn that they follow or the head after them. None stands for the latest, whichever that is.
    """
    match thread.metadata.get(keys.TITLE_CHECKPOINTS):
        case [str(base), thread.finished_turn_at] if base <= checkpoint_id:
            return checkpoint_id if thread.open_turn_at else None
        case [str(base), head] if canonical.is_uuid(head) and base <= checkpoint_id < head:
            return str(head)
    return checkpoint_id


def record_after_turn(thread: Thread) -> Json:
    """Title copies may no longer be the head, so the record must say where they end."""
    match thread.metadata.get(keys.TITLE_CHECKPOINTS):
        case [str(base), end] if not canonical.is_uuid(end):
            is_known = base < thread.title_copy_id
            return {keys.TITLE_CHECKPOINTS: [base, thread.title_copy_id] if is_known else None}
    return {}


def record_before_copy(thread: Thread, head: str) -> list[str] | None:
    """What `head_for` needs once a title is copied onto this head; None if it has that already."""
    match thread.metadata.get(keys.TITLE_CHECKPOINTS):
        case [_, thread.finished_turn_at]:
            return None
        case [str(base), copied] if copied == head:
            return [base, thread.finished_turn_at]
    return [head, thread.finished_turn_at]
