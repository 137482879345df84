"""The conversation in a graph's input or state, also where that has no list of messages."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from threadgate_contracts import keys
from threadgate_contracts.message_forms import read_message

_MAX_FIELDS = 50
_MAX_NAME = 60

# In order of preference.
_QUESTIONS = ("question", "query", "prompt", "request", "task", "topic", "input", "message", "text")
_ANSWERS = ("answer", "response", "reply", "output", "result", "generation", "report", "summary")
_NOT_SAID = re.compile(
    rf"(?:^|_)(?:ids?|key|token|secret|password|system|instructions)(?:$|_)"
    rf"|^(?:{keys.TITLE}|{keys.TITLE_SOURCE}|{keys.SOURCE_AGENT_NAME})$"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def conversation_in(values: object, messages_key: str = "messages") -> object:
    """The messages, for any function that takes them. Text fields stand in where there are none."""
    if not isinstance(values, Mapping):
        return values
    if values.get(messages_key) is not None:
        return values[messages_key]
    fields = dict(_fields(values, depth=2))
    texts = {name: text for name, text in fields.items() if isinstance(text, str)}
    answer = _named(texts, _ANSWERS)
    question = _named(
        {name: text for name, text in texts.items() if text is not answer}, _QUESTIONS
    )
    if not question:
        if messages := next(filter(_is_conversation, fields.values()), None):
            return messages
        # Of fields with other names, one with a space in it is likelier words than a setting.
        others = [text for text in texts.values() if text is not answer]
        worded = [text for text in others if " " in text[:_MAX_NAME]]
        question = next(iter(worded or ([] if answer else others)), "")
    return [(role, text) for role, text in (("user", question), ("ai", answer)) if text]


def _fields(values: Mapping[object, object], depth: int) -> Iterator[tuple[str, object]]:
    for key, value in islice(values.items(), _MAX_FIELDS):
        name = _HUMP.sub("_", str(key)[:_MAX_NAME]).lower()
        if _NOT_SAID.search(name):
            continue
        if isinstance(value, Mapping) and depth > 1:
            yield from ((f"{name}_{inner}", field) for inner, field in _fields(value, depth - 1))
        elif isinstance(value, str | list) and value:
            yield name, value


def _named(texts: Mapping[str, str], names: tuple[str, ...]) -> str:
    """The field with the best of these names, alone or as its last word, as in `user_query`."""
    exact = (texts[name] for name in names if name in texts)
    ending = (text for name in names for key, text in texts.items() if key.endswith(f"_{name}"))
    return next(exact, "") or next(ending, "")


def _is_conversation(field: object) -> bool:
    start = field[:3] if isinstance(field, list) else []
    return any(read_message(item) for item in start if not isinstance(item, str))
