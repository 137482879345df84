"""Which of a thread's titles is shown.

The first usable of:

1. the manual one in metadata;
2. one in state whose source is neither `default` nor `auto`;
3. the model's, in metadata;
4. any other in state;
5. the derived one, in metadata.

Once the user has reset the title, a manual one in state counts for nothing, since a fork may
bring it back.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from threadgate_contracts import keys
from threadgate_contracts.reasoning import without_reasoning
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
    values = {} if is_given_up(metadata, values) else values
    source: Source = "default" if values.get(keys.TITLE_SOURCE) == "default" else "auto"
    return (
        stored_title(metadata, values, max_length)
        or _own_title(values, max_length)
        or _in_state(values, source, max_length)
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
    if has_own_title(values, metadata):
        return None
    return _usable(metadata.get(keys.MODEL_TITLE), "auto", max_length)


def has_own_title(
    values: Mapping[str, object], metadata: Mapping[str, object] | None = None
) -> bool:
    """Whether state holds a title that a model's must not replace."""
    return not is_given_up(metadata or {}, values) and bool(_own_title(values, DEFAULT_MAX_LENGTH))


def is_given_up(metadata: Mapping[str, object], values: Mapping[str, object]) -> bool:
    """Whether state holds a manual title from before a reset, and no rename has followed."""
    return (
        metadata.get(keys.TITLE_RESET) is True
        and values.get(keys.TITLE_SOURCE) == "manual"
        and not _usable(metadata.get(keys.MANUAL_TITLE), "manual", DEFAULT_MAX_LENGTH)
    )


def _own_title(values: Mapping[str, object], max_length: int) -> Title | None:
    source = values.get(keys.TITLE_SOURCE)
    if source in ("default", "auto"):
        return None
    return _in_state(values, "manual" if source == "manual" else "auto", max_length)


def _in_state(values: Mapping[str, object], source: Source, max_length: int) -> Title | None:
    title = values.get(keys.TITLE)
    if source == "auto" and isinstance(title, str):
        # A graph that titles itself may have stored its model's reply as it came.
        title = without_reasoning(title)
    return _usable(title, source, max_length)


def _usable(candidate: object, source: Source, max_length: int) -> Title | None:
    text = clean_title(candidate, max_length) if isinstance(candidate, str) else ""
    return Title(text, source) if text else None
