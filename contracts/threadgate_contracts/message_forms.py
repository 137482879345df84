"""Reading one message, in any of the forms that clients, graphs and Runtimes use."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Kind = Literal["question", "summary", "tool_call", "answer"]

_USER_ROLES = ("human", "user", "humanmessage", "humanmessagechunk")
_AI_ROLES = ("ai", "assistant", "aimessage", "aimessagechunk")
_TEXT_BLOCKS = (None, "text", "input_text", "output_text")
_TOOL_BLOCKS = ("tool_use", "tool_call", "function_call")
_FILE_BLOCKS = ("file", "input_file", "document", "text-plain", "audio", "input_audio", "video")
_IMAGE_BLOCKS = ("image", "image_url", "input_image")
_MAX_BLOCKS = 200
_MAX_ROLE = 20
_MAX_FILES = 10
_MAX_FILE_NAME = 200
# LangChain 1.0 does not mark its summaries.
_SUMMARY_START = "Here is a summary of the conversation to date:"


class Message(NamedTuple):
    """What a user or the AI said. An answer is an AI message that calls no tool."""

    kind: Kind
    texts: list[str]
    id: str | None
    # The names of attachments; "" for one that has none.
    files: list[str]


def as_list(messages: object) -> Sequence[object]:
    """Like LangGraph, takes a lone message, string or (role, text) tuple for a list of one."""
    if isinstance(messages, list) or (isinstance(messages, tuple) and not _is_pair(messages)):
        return messages
    return [messages]


def read_message(raw: object) -> Message | None:
    """None for all else: system and tool messages, hidden messages and junk."""
    role, fields = _role_and_fields(raw)
    role = role[:_MAX_ROLE].lower() if isinstance(role, str) else None
    if role not in _USER_ROLES and role not in _AI_ROLES:
        return None
    content, extra = _get(fields, "content"), _get(fields, "additional_kwargs")
    blocks = content[:_MAX_BLOCKS] if isinstance(content, list | tuple) else [content]
    texts = [text for text in map(_block_text, blocks) if isinstance(text, str)]
    kind: Kind
    if _get(extra, "lc_source") == "summarization" or (
        texts and texts[0].startswith(_SUMMARY_START)
    ):
        kind = "summary"
    elif _get(extra, "hide_from_ui"):  # middleware injects reminders in the user's name
        return None
    elif role in _USER_ROLES:
        kind = "question"
    else:
        kind = "tool_call" if _calls_tools(fields, extra, blocks) else "answer"
    message_id = _get(fields, "id")
    files = _files(blocks, extra) if kind == "question" else []
    return Message(kind, texts, message_id if isinstance(message_id, str) else None, files)


def _role_and_fields(raw: object) -> tuple[object, object]:
    if isinstance(raw, str):
        return "user", {"content": raw}
    if isinstance(raw, list | tuple):
        return (raw[0], {"content": raw[1]}) if _is_pair(raw) else (None, None)
    kind = _get(raw, "type")
    if kind == "constructor":
        path, fields = _get(raw, "id"), _get(raw, "kwargs")
        class_name = path[-1] if isinstance(path, list) and path else None
        return _get(fields, "role") or class_name, fields
    # `messages_to_dict` keeps the fields under "data".
    fields = raw.get("data", raw) if isinstance(raw, dict) and "content" not in raw else raw
    return (kind if kind in ("human", "ai") else _get(fields, "role") or kind), fields


def _is_pair(value: Sequence[object]) -> bool:
    roles = (*_USER_ROLES, *_AI_ROLES, "system", "developer", "tool")
    return len(value) == 2 and value[0] in roles


def _calls_tools(fields: object, extra: object, blocks: Sequence[object]) -> bool:
    return any(
        _get(holder, name) for holder in (fields, extra) for name in ("tool_calls", "function_call")
    ) or any(_get(block, "type") in _TOOL_BLOCKS for block in blocks)


def _block_text(block: object) -> object:
    if isinstance(block, str):
        return block
    # An attached text file and some models' thoughts are text blocks too, with a mark on them.
    if _get(block, "source_type") or _get(block, "thought"):
        return None
    return _get(block, "text") if _get(block, "type") in _TEXT_BLOCKS else None


def _files(blocks: Sequence[object], extra: object) -> list[str]:
    kinds = _FILE_BLOCKS + _IMAGE_BLOCKS
    files = [
        block for block in blocks if _get(block, "type") in kinds or _get(block, "source_type")
    ]
    if isinstance(uploads := _get(extra, "files"), list):
        files += uploads[:_MAX_FILES]
    return [_file_name(file) for file in files[:_MAX_FILES]]


def _file_name(file: object) -> str:
    holders = (file, _get(file, "file"), _get(file, "metadata"), _get(file, "extras"))
    names = (_get(holder, key) for key in ("filename", "name", "title") for holder in holders)
    return next((n[:_MAX_FILE_NAME] for n in names if isinstance(n, str)), "")


def _get(holder: object, name: str) -> object:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
