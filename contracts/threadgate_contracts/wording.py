"""What one message gives to a title: a title, and text for a model. Neither holds a secret."""

import re
from itertools import chain

from threadgate_contracts.message_forms import Message
from threadgate_contracts.prose import asks, sentences
from threadgate_contracts.reasoning import without_reasoning
from threadgate_contracts.redaction import (
    start_without_secrets,
    without_private_keys,
    without_secrets,
)
from threadgate_contracts.rules import ELLIPSIS, both_ends, clean_title, without_closed_reasoning
from threadgate_contracts.small_talk import is_small_talk
from threadgate_contracts.topic import first_statement, topic_title
from threadgate_contracts.wrappers import without_links, without_wrappers

# Code points of a message, half at each end.
_READ_FOR_TITLE = 6400
_READ_FOR_EXCERPT = 40_000
# A secret that a cut runs through is still seen whole.
_MARGIN = 300
_MAX_ANSWER = 4000
_MAX_SENTENCES = 400
_MAX_REQUESTS = 8
_MAX_FILES = 5

_MARKDOWN = re.compile(r"\*\*|(?<!`)`(?!`)|^#{1,6} ", re.M)
_SUMMARY_FRAME = re.compile(
    r"\AHere is a summary[^\n]*:|^[A-Z ]+:?$"
    r"|^(?:The )?[Uu]ser(?:'s \w+ \w* ?(?:is|was)| is| has)? \w+(?: (?:to|about|for|with))? ",
    re.M,
)
_CAMERA_NAME = re.compile(r"(?:image|img|dsc|pxl|photo|screen ?shot|pasted|blob)(?![a-z])", re.I)
_SENTENCE = re.compile(r"[^.!?。！？]+.")


class Wording:
    def __init__(self, message: Message) -> None:
        self.kind = message.kind
        self.id = message.id
        self._message = message
        self.text, self.files = _text_and_files(message, _READ_FOR_TITLE)

    def title(self, max_length: int) -> str:
        """Empty unless the message names a topic."""
        if self.kind != "question":
            return first_statement(self.text, max_length)
        return topic_title(self.text, max_length) or clean_title(self._file_names(), max_length)

    def placeholder(self, max_length: int) -> str:
        """A title for a message with no topic, which can be told for that from its own text."""
        text = start_without_secrets(self.text, _MARGIN)
        whole = clean_title(text, max_length)
        titles = chain([whole], (clean_title(s, max_length) for s in _SENTENCE.findall(text)[:4]))
        return next((title for title in titles if title and is_small_talk(title)), whole)

    def excerpt(self, length: int) -> str:
        """All of it if that fits. Of a long question: its start, what it asks, and its end."""
        text, _ = _text_and_files(self._message, _READ_FOR_EXCERPT)
        if is_small_talk(text):
            text = self._file_names() or text
        if len(text) <= length or self.kind != "question":
            return _start(text, length)
        start, end = _start(text, length * 2 // 5), _end(text, length // 4)
        room = length - len(start) - len(end) - 2
        asked: list[str] = []
        for request in _requests_first(text)[:_MAX_REQUESTS]:
            request = _start(request, length // 4)
            if len(request) < room and not any(request in part for part in (start, end, *asked)):
                asked.append(request)
                room -= len(request) + 1
        return " ".join([_start(text, len(start) + room), *asked, end])

    def _file_names(self) -> str:
        names = [name for name in self.files if name and not _CAMERA_NAME.match(name)]
        return without_secrets(", ".join(list(dict.fromkeys(names))[:_MAX_FILES]))


def _text_and_files(message: Message, length: int) -> tuple[str, list[str]]:
    """What was said, less its middle if it is over `length`, and the names of its attachments."""
    texts, files = [], list(message.files)
    for text in message.texts:
        # More at first, since wrappers may take much of it.
        text = both_ends(text, 2 * length // len(message.texts))
        if message.kind == "question":
            text, names = without_wrappers(text)
            files += names
        texts.append(text)
    text = without_private_keys(both_ends("\n".join(texts), length))
    if message.kind == "question":
        return without_links(without_closed_reasoning(text)).strip(), files
    text = _MARKDOWN.sub("", without_links(without_reasoning(text)).strip()[:_MAX_ANSWER])
    return (_SUMMARY_FRAME.sub("", text).strip() if message.kind == "summary" else text), files


def _requests_first(text: str) -> list[str]:
    """A message's sentences: first the questions, then other requests, then the rest."""
    said = dict.fromkeys(sentences(text, length=16_000, lines=400)[:_MAX_SENTENCES])
    return sorted(said, key=lambda s: (not s.endswith(("?", "？")), not asks(s)))


def _start(text: str, length: int) -> str:
    text = " ".join(text[: 4 * length + _MARGIN].split())
    return clean_title(without_secrets(text[: length + _MARGIN]), length)


def _end(text: str, length: int) -> str:
    text = " ".join(text[-4 * length - _MARGIN :].split())
    text = without_secrets(text[-length - _MARGIN :])
    return ELLIPSIS + clean_title(text[1 - length :], length)
