"""One spelling for ids, users and times, so that they compare as text."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, TypeGuard
from uuid import UUID

from threadgate_proxy.errors import Invalid

Json = dict[str, Any]

MAX_USER_LENGTH = 255
_USER = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff]{{1,{MAX_USER_LENGTH}}}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_user(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_USER.fullmatch(value)) and not value.isspace()


def is_uuid(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_UUID.fullmatch(value))


def uuid(value: object, name: str) -> str:
    """The Runtime takes other spellings too, and finds the same row but other checkpoints."""
    if is_uuid(value):
        return value
    try:
        return str(UUID(value if isinstance(value, str) else ""))
    except ValueError:
        raise Invalid(f"{name} must be a UUID.") from None


def time(value: object) -> str | None:
    """An ISO time in UTC and of fixed width, or None if `value` is no time."""
    try:
        moment = datetime.fromisoformat(value if isinstance(value, str) else "")
        return _format(moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None


def now() -> str:
    return _format(datetime.now(UTC))


def earlier(moment: str, seconds: float) -> str:
    return _format(datetime.fromisoformat(moment) - timedelta(seconds=seconds))


def _format(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")
