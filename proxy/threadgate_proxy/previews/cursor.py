"""A cursor is the place of a page's last row, so pages hold while threads arrive and move."""

import base64
import struct
from datetime import UTC, datetime, timedelta
from uuid import UUID

from threadgate_proxy.errors import Invalid
from threadgate_proxy.index.lists import Place

_LAYOUT = struct.Struct(">?q16s")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def encode(place: Place) -> str:
    microseconds = (datetime.fromisoformat(place.order_at) - _EPOCH) // _MICROSECOND
    packed = _LAYOUT.pack(place.pinned, microseconds, UUID(place.thread_id).bytes)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def decode(cursor: str) -> Place:
    try:
        pinned, microseconds, id_ = _LAYOUT.unpack(base64.b64decode(cursor + "==", b"-_", True))
        order_at = (_EPOCH + microseconds * _MICROSECOND).isoformat(timespec="microseconds")
    except (ValueError, OverflowError, struct.error):
        raise Invalid("That is not a cursor: send `next_cursor` as a page gave it.") from None
    return Place(int(pinned), order_at, str(UUID(bytes=id_)))
