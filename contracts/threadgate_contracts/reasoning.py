"""Taking a model's thoughts out of what it wrote."""

import re

from threadgate_contracts.rules import REASONING_TAG, both_ends, without_closed_reasoning

_OPENING = rf"<{REASONING_TAG}|\[THINK\]|◁think▷|<\|(?:channel\|?|begin_of_thought\|)>"
_CLOSING = (
    rf"</{REASONING_TAG}|\[/THINK\]|◁/think▷|<channel\|>|<\|end_of_thought\|>|final<\|message\|>"
)
_TAG = re.compile(rf"(?P<closing>{_CLOSING})|{_OPENING}", re.I)
# As in "Parsing <think> tags".
_MENTION = re.compile(rf"(?:(?<=\w )|(?<=`))(?:{_TAG.pattern})(?: \w|`)", re.I)


def without_reasoning(text: str) -> str:
    """A token limit can cut a block's end off, and a chat template can hold its start."""
    text = without_closed_reasoning(both_ends(text))
    start, end = 0, len(text)
    for tag in _TAG.finditer(text):
        if _MENTION.match(text, tag.start()):
            continue
        start, end = (tag.end(), len(text)) if tag["closing"] else (start, min(end, tag.start()))
    return text[start:end]
