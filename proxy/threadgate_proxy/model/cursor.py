"""A cursor is the place of a page's last row, so pages hold while threads arrive and move."""

import base64
import struct
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec

from threadgate_proxy.model.errors import Invalid

_LAYOUT = struct.Struct(">?q16s")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class NoCursor(Invalid):
    def __init__(self) -> None:
        super().__init__("That is not a cursor: send `next_cursor` as a page gave it.")


class Place(NamedTuple):
    """Where a row stands among previews. Greater places come first."""

    pinned: int
    last_message_at: str
    thread_id: str


def encode(place: Place) -> str:
    microseconds = (datetime.fromisoformat(place.last_message_at) - _EPOCH) // _MICROSECOND
    packed = _LAYOUT.pack(place.pinned, microseconds, UUID(place.thread_id).bytes)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def decode(cursor: str) -> Place:
    try:
        pinned, microseconds, id_ = _LAYOUT.unpack(base64.b64decode(cursor + "==", b"-_", True))
        last_message_at = (_EPOCH + microseconds * _MICROSECOND).isoformat(timespec="microseconds")
    except ValueError, OverflowError, struct.error:
        raise NoCursor from None
    return Place(int(pinned), last_message_at, str(UUID(bytes=id_)))


def packed(place: tuple[object, ...]) -> str:
    """For other lists than that of previews."""
    return base64.urlsafe_b64encode(msgspec.json.encode(place)).decode().rstrip("=")


def unpacked[T](cursor: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=shape)
    except ValueError, msgspec.DecodeError:
        raise NoCursor from None
