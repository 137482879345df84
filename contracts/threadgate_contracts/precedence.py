"""Which of a thread's titles is shown.

The first usable of:

1. the manual one in metadata;
2. one in state whose source is neither `default` nor `auto`;
3. the model's, in metadata;
4. any other in state;
5. the derived one, in metadata.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from threadgate_contracts import keys
from threadgate_contracts.rules import DEFAULT_MAX_LENGTH, clean_title

Source = Literal["default", "auto", "manual"]


class Title(NamedTuple):
    text: str
    source: Source


def shown_title(
    metadata: Mapping[str, object],
    values: Mapping[str, object],
    max_length: int = DEFAULT_MAX_LENGTH,
) -> Title | None:
    """The title to show for a thread with this metadata and these state values."""
    source: Source = "default" if values.get(keys.TITLE_SOURCE) == "default" else "auto"
    return (
        stored_title(metadata, values, max_length)
        or _own_title(values, max_length)
        or _usable(values.get(keys.TITLE), source, max_length)
        or _usable(metadata.get(keys.DERIVED_TITLE), "default", max_length)
    )


def stored_title(
    metadata: Mapping[str, object],
    values: Mapping[str, object],
    max_length: int = DEFAULT_MAX_LENGTH,
) -> Title | None:
    """The shown title if it is metadata's manual or model one, which belongs in state too."""
    if manual := _usable(metadata.get(keys.MANUAL_TITLE), "manual", max_length):
        return manual
    if has_own_title(values):
        return None
    return _usable(metadata.get(keys.MODEL_TITLE), "auto", max_length)


def has_own_title(values: Mapping[str, object]) -> bool:
    """Whether state holds a title that a model's must not replace."""
    return _own_title(values, DEFAULT_MAX_LENGTH) is not None


def _own_title(values: Mapping[str, object], max_length: int) -> Title | None:
    source = values.get(keys.TITLE_SOURCE)
    if source in ("default", "auto"):
        return None
    return _usable(values.get(keys.TITLE), "manual" if source == "manual" else "auto", max_length)


def _usable(candidate: object, source: Source, max_length: int) -> Title | None:
    text = clean_title(candidate, max_length) if isinstance(candidate, str) else ""
    return Title(text, source) if text else None
