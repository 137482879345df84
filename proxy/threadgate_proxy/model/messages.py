"""One message, as a page shows it."""

import re
from typing import Any

from threadgate_proxy.model.canonical import Json

TOOL_CHARACTERS = 2000
TEXT_CHARACTERS = 20_000
INLINE_FILE = re.compile(r"data:[\w/+.;=-]{0,200};base64,[\w+/=…]*")
_FILE_BLOCKS = ("image", "file", "audio", "video", "document", "media", "base64", "input_audio")
_NAMES = ("id", "type", "role", "name", "tool_call_id", "mime_type", "status")


def is_tool_result(message: object) -> bool:
    return isinstance(message, dict) and "tool" in (message.get("type"), message.get("role"))


def is_summary(message: object) -> bool:
    extra = message.get("additional_kwargs") if isinstance(message, dict) else None
    return isinstance(extra, dict) and extra.get("lc_source") == "summarization"


def for_page(message: Any, *, is_cut: bool = False) -> Any:
    """Each of its fields gets so much text, and no inline file."""
    if not isinstance(message, dict):
        return _Cutter(TEXT_CHARACTERS).cut(message)
    room = TOOL_CHARACTERS if is_tool_result(message) else TEXT_CHARACTERS
    shown = {
        key: value if key in _NAMES else _Cutter(room).cut(value) for key, value in message.items()
    }
    return {**shown, "truncated": True} if is_cut or shown != message else message


class _Cutter:
    def __init__(self, room: int) -> None:
        self._room = room

    def cut(self, value: Any, holder: object = None) -> Any:
        if isinstance(value, list):
            # The answer gets its room before the reasoning or search results that precede it.
            places = sorted(range(len(value)), key=lambda place: not _is_text(value[place]))
            items = {place: self.cut(value[place]) for place in places}
            return [items[place] for place in range(len(value))]
        if isinstance(value, dict):
            return {
                key: item if key in _NAMES and len(str(item)) < 200 else self.cut(item, key)
                for key, item in value.items()
                if not _is_file(value, key, holder)
            }
        if not isinstance(value, str):
            return value
        text = (INLINE_FILE.sub("", value) if ";base64," in value else value)[: self._room]
        self._room -= len(text)
        return text


def _is_text(block: object) -> bool:
    return isinstance(block, str) or (isinstance(block, dict) and block.get("type") == "text")


def _is_file(block: Json, key: str, holder: object) -> bool:
    is_in_file = holder in (*_FILE_BLOCKS, "inline_data") or block.get("type") in _FILE_BLOCKS
    is_content = key in ("base64", "file_data") or (key == "data" and is_in_file)
    return is_content and isinstance(block[key], str)
