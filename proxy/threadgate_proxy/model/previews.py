"""The two forms in which lists show a thread. The index stores both, ready encoded."""

from typing import Annotated

from msgspec import Meta, Struct, structs

from threadgate_contracts import keys
from threadgate_contracts.precedence import Source
from threadgate_contracts.titler import FAILURE_REASONS, RUNTIME_ERROR
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import (
    Generation,
    GenerationStatus,
    generation_of,
    generation_status,
)

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class Preview(Struct, gc=False):
    """One row of a list. `title` is null only for a thread that no list shows."""

    thread_id: str
    title: str | None
    title_source: Source | None
    created_at: Time
    updated_at: Time
    last_message_at: Time
    source_agent_id: str | None
    source_agent_name: str | None
    status: Annotated[str, Meta(description="idle, busy, interrupted or error.")]
    title_generation_status: GenerationStatus
    pinned: bool
    archived: bool
    unread: bool
    folder: str | None


class PreviewDetail(Preview):
    """A preview with its generation record."""

    title_generated_at: Time | None
    title_generation_error: str | None
    title_prompt_version: str | None
    first_question_message_id: str | None
    first_answer_message_id: str | None


def preview(thread: Thread) -> Preview:
    return Preview(
        thread_id=thread.thread_id,
        title=thread.title,
        title_source=thread.title_source,
        created_at=thread.created_at,
        updated_at=thread.updated_at,
        last_message_at=thread.last_message_at,
        source_agent_id=thread.agent_id,
        source_agent_name=thread.agent_name,
        status=thread.status,
        title_generation_status=generation_status(thread),
        pinned=thread.pinned,
        archived=thread.archived,
        unread=thread.unread,
        folder=thread.folder,
    )


def preview_detail(thread: Thread) -> PreviewDetail:
    record = generation_of(thread) or Generation()
    reason = record.error and FAILURE_REASONS.get(record.error, FAILURE_REASONS[RUNTIME_ERROR])
    return PreviewDetail(
        **structs.asdict(preview(thread)),
        title_generated_at=record.at,
        title_generation_error=reason,
        title_prompt_version=record.prompt,
        first_question_message_id=record.question,
        first_answer_message_id=record.answer,
    )


def search_row(thread: Thread) -> Json:
    """One of the Runtime's thread objects, with no conversation in it."""
    values = None
    if thread.title or thread.values:
        values = {
            **(thread.values or {}),
            keys.TITLE: thread.title,
            keys.TITLE_SOURCE: thread.title_source,
            "last_message_at": thread.last_message_at,
            keys.SOURCE_AGENT_ID: thread.agent_id,
            keys.SOURCE_AGENT_NAME: thread.agent_name,
        }
        if thread.title:  # a stand-in, for clients that label a row by its first message
            values["messages"] = [{"type": "human", "content": thread.title}]
    return {
        "thread_id": thread.thread_id,
        "created_at": thread.created_at,
        # These clients sort and label by it, and a rename must not move a thread.
        "updated_at": thread.last_message_at,
        "state_updated_at": thread.last_message_at,
        "metadata": {k: v for k, v in thread.metadata.items() if not k.startswith(keys.PREFIX)},
        "status": thread.status,
        "values": values,
        "interrupts": thread.interrupts,
    }
