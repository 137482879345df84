"""The finished generation record, as metadata holds it and as clients see it."""

from typing import Literal

import msgspec

from threadgate_contracts import keys
from threadgate_proxy.index.row import Row

Status = Literal["idle", "pending", "running", "succeeded", "failed"]


class Record(msgspec.Struct, omit_defaults=True):
    """Metadata rides on every streamed token, so names are short and the error is a code."""

    at: str | None = None
    error: str | None = None
    prompt: str | None = None
    question: str | None = None
    answer: str | None = None


def record_of(row: Row) -> Record | None:
    stored = row.metadata.get(keys.GENERATION)
    if not stored:
        return None
    try:
        record = msgspec.convert(stored, Record)
    except msgspec.ValidationError:
        return None
    # A failure that was recorded just after a rename cleared it no longer matters either.
    return None if record.error and row.title_source == "manual" else record


def status_of(row: Row) -> Status:
    if row.job:
        return row.job
    record = record_of(row)
    if record is None:
        return "idle"
    return "failed" if record.error else "succeeded"
