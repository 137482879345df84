"""What the proxy's own routes take and give. The OpenAPI document is made from these types."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, structs

from threadgate_contracts.precedence import Source
from threadgate_contracts.titler import FAILURE_REASONS, RUNTIME_ERROR
from threadgate_proxy.index.row import Row
from threadgate_proxy.titles.record import Record, Status, record_of, status_of

MAX_PREVIEWS = 200

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
Limit = Annotated[int, Meta(ge=1, le=MAX_PREVIEWS)]
Revision = Annotated[str, Meta(description="Opaque. Stands for the caller's whole list at a time.")]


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
    title_generation_status: Status
    pinned: bool
    archived: bool


class PreviewDetail(Preview):
    """A preview with its generation record."""

    title_generated_at: Time | None
    title_generation_error: str | None
    title_prompt_version: str | None
    first_question_message_id: str | None
    first_answer_message_id: str | None


class PageQuery(Struct):
    limit: Limit = 20
    cursor: Annotated[str, Meta(description="`next_cursor` of the page before.")] = ""
    q: Annotated[str, Meta(max_length=200, description="Words that the title must hold.")] = ""
    archived: Annotated[bool, Meta(description="List the archived threads instead.")] = False
    source_agent_id: str = ""


class Page(Struct):
    """Pinned threads first, then by the time of the last message."""

    previews: list[Preview]
    next_cursor: str | None
    revision: Revision


class ChangesQuery(Struct):
    since: Revision
    limit: Limit = MAX_PREVIEWS


class Changes(Struct):
    """Put `previews` in, take `deleted` out, and ask again from `revision` while `has_more`."""

    previews: list[Preview]
    deleted: list[str]
    revision: Revision
    has_more: bool


class EventsQuery(Struct):
    since: Annotated[str, Meta(description="A revision; `Last-Event-ID` goes before it.")] = ""


class TitleBody(Struct, forbid_unknown_fields=True):
    title: str


class Renamed(Struct):
    thread_id: str
    title: str
    title_source: Literal["manual"]


class Flags(Struct, forbid_unknown_fields=True):
    """Either or both."""

    pinned: bool | UnsetType = UNSET
    archived: bool | UnsetType = UNSET


class Problem(Struct):
    detail: str


def preview(row: Row) -> Preview:
    return Preview(
        row.thread_id,
        row.title,
        row.title_source,
        row.created_at,
        row.stamp,
        row.order_at,
        row.agent_id,
        row.agent_name,
        row.status,
        status_of(row),
        row.pinned,
        row.archived,
    )


def preview_detail(row: Row) -> PreviewDetail:
    record = record_of(row) or Record()
    reason = record.error and FAILURE_REASONS.get(record.error, FAILURE_REASONS[RUNTIME_ERROR])
    fields: dict[str, Any] = structs.asdict(preview(row))
    return PreviewDetail(
        **fields,
        title_generated_at=record.at,
        title_generation_error=reason,
        title_prompt_version=record.prompt,
        first_question_message_id=record.question,
        first_answer_message_id=record.answer,
    )
