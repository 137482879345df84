"""What a conversation gives to its title: a derived title, or an excerpt for a model.

Every function takes messages in any form, and gives nothing for junk.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice

from threadgate_contracts.message_forms import Message, as_list, read_message
from threadgate_contracts.rules import DEFAULT_MAX_LENGTH, clean_title

# Visible characters of each half of an excerpt.
EXCERPT_LENGTH = 1000

# How many messages count as a conversation's opening, or as its latest turns.
_WINDOW = 100
_LATEST_QUESTIONS = 3
_MAX_WRAPPERS = 20

# Apps put their context around the user's words, in tags that are snake_case or well known.
_WRAPPER = (
    r"([a-z]{1,30}(?:_[a-z]{1,30}){1,5}|system-reminder|system|context|memory|metadata"
    r"|instructions|(?:attachment|document|file|upload)s?)"
)
_OPENING_TAG = re.compile(rf"<{_WRAPPER}(?:\s[^<>]{{0,500}})?>", re.I)
_CLOSING_TAG = re.compile(rf"</{_WRAPPER}>", re.I)
_USERS_OWN = re.compile(r"user_(?:query|message|input|request|question|prompt)", re.I)
_INLINE_FILE = re.compile(r"(?:!\[[^\[\]]{0,200}\]\()?data:[\w/+.-]{1,100};base64,[\w+/=]*\)?")


@dataclass(frozen=True)
class Excerpt:
    """Bounded text for a title model. The ids are those of the first question and answer."""

    question: str
    answer: str
    question_id: str | None
    answer_id: str | None


def derive_title(messages: object, max_length: int = DEFAULT_MAX_LENGTH) -> str:
    """The user's first words as a title, or the answer's if they sent only files; else ""."""
    opening = _dialogue(islice(as_list(messages), _WINDOW))
    return next(filter(None, (_text(message, max_length) for message in opening)), "")


def first_excerpt(messages: object) -> Excerpt | None:
    """The first question and its answer; None until there is a complete answer."""
    question, answer = _first_turn(messages)
    if question is None or answer is None:
        return None
    return Excerpt(_text(question), _text(answer), question.id, answer.id)


def current_excerpt(messages: object) -> Excerpt | None:
    """The first and the latest questions, and the latest answer; None with no user message."""
    question, answer = _first_turn(messages)
    if question is None:
        return None
    latest = list(filter(None, map(read_message, as_list(messages)[-_WINDOW:])))
    later = [m for m in latest if m.kind == "question" and m != question][-_LATEST_QUESTIONS:]
    share = EXCERPT_LENGTH // (len(later) + 1) - 1
    questions = "\n".join(filter(None, (_text(m, share) for m in [question, *later])))
    if answer is None:
        return Excerpt(questions, "", question.id, None)
    last_answer = next((m for m in reversed(latest) if m.kind == "answer"), answer)
    return Excerpt(questions, _text(last_answer), question.id, answer.id)


def awaits_tools(messages: object) -> bool:
    """Whether the conversation stops in the middle of a turn, at a call for a tool."""
    return any(m and m.kind == "tool_call" for m in map(read_message, as_list(messages)[-1:]))


def _dialogue(messages: Iterable[object]) -> Iterator[Message]:
    """Questions and answers, from the first question on: a canned greeting says nothing."""
    said = (m for m in map(read_message, messages) if m and m.kind != "tool_call")
    return dropwhile(lambda m: m.kind != "question", said)


def _first_turn(messages: object) -> tuple[Message | None, Message | None]:
    dialogue = _dialogue(as_list(messages))
    return next(dialogue, None), next((m for m in dialogue if m.kind == "answer"), None)


def _text(message: Message, max_length: int = EXCERPT_LENGTH) -> str:
    texts = map(_without_wrappers, message.texts) if message.kind == "question" else message.texts
    text = " ".join(texts)
    return clean_title(_INLINE_FILE.sub(" ", text) if ";base64," in text else text, max_length)


def _without_wrappers(text: str) -> str:
    """Only at the edges: a tag in the middle of a sentence is the user's."""
    for _ in range(_MAX_WRAPPERS):
        text = text.strip()
        wrapper = _leading_wrapper(text) or _trailing_wrapper(text)
        if wrapper is None:
            break
        name, inside, outside = wrapper
        text = inside if _USERS_OWN.fullmatch(name) else outside
    return text


def _leading_wrapper(text: str) -> tuple[str, str, str] | None:
    if not (tag := _OPENING_TAG.match(text)):
        return None
    if tag[0].endswith("/>"):
        return tag[1], "", text[tag.end() :]
    inside, closed, outside = text[tag.end() :].partition(f"</{tag[1]}>")
    return (tag[1], inside, outside) if closed else None


def _trailing_wrapper(text: str) -> tuple[str, str, str] | None:
    if not text.endswith(">") or not (end := _CLOSING_TAG.fullmatch(text, text.rfind("<"))):
        return None
    start = max(text.rfind(f"<{end[1]}>"), text.rfind(f"<{end[1]} "))
    tag = _OPENING_TAG.match(text, start) if start >= 0 else None
    return (end[1], text[tag.end() : end.start()], text[:start]) if tag else None
