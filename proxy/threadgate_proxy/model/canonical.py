"""One spelling for ids and times, so that they compare as text."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, TypeGuard
from uuid import UUID

from threadgate_proxy.model.errors import Invalid

Json = dict[str, Any]

UUID_PATTERN = "-".join(f"[0-9a-f]{{{digits}}}" for digits in (8, 4, 4, 4, 12))
_UUID = re.compile(UUID_PATTERN)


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
    except ValueError, OverflowError:
        return None


def from_seconds(seconds: float) -> str:
    return _format(datetime.fromtimestamp(seconds, UTC))


def to_seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def now() -> str:
    return _format(datetime.now(UTC))


def ago(seconds: float, start: str = "") -> str:
    return _format(datetime.fromisoformat(start or now()) - timedelta(seconds=seconds))


def _format(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")
