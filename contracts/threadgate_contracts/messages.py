"""What a conversation gives to its title: a derived title, or an excerpt for a model.

Both come from the first turn that has a topic. Every function takes messages in any form, and
gives nothing for junk.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from threadgate_contracts.message_forms import Message, as_list, read_message
from threadgate_contracts.rules import DEFAULT_MAX_LENGTH, ELLIPSIS, clean_title
from threadgate_contracts.small_talk import is_invitation, is_small_talk
from threadgate_contracts.wording import Wording

# Visible characters of each half of an excerpt.
EXCERPT_LENGTH = 1000

# How many messages count as a conversation's opening, or as its latest turns.
_WINDOW = 100
# How many questions and answers may pass before one has a topic.
_MAX_SAID = 20
_LATEST_QUESTIONS = 3
_WORD = re.compile(r"\w{3,}")


@dataclass(frozen=True)
class Excerpt:
    """Bounded text for a title model. The ids are those of the first question and answer."""

    question: str
    answer: str
    question_id: str | None
    answer_id: str | None


class _Opening(NamedTuple):
    """A title, and the message that begins the turn it comes from."""

    title: str
    place: int
    said: Wording
    has_topic: bool


def derive_title(messages: object, max_length: int = DEFAULT_MAX_LENGTH) -> str:
    """The first topic as a title; until there is one, a placeholder; "" if nothing was said."""
    opening = _opening(messages, max_length)
    return opening.title if opening else ""


def has_topic(messages: object) -> bool:
    """Whether anything but small talk has been said."""
    return _first_topic(messages) is not None


def is_placeholder(
    title: str, messages: object = None, max_length: int = DEFAULT_MAX_LENGTH
) -> bool:
    """Whether a derived title only stands in until the user names a topic.

    Small talk shows in the title itself. The assistant's opening words take `messages` to tell.
    """
    if is_small_talk(title):
        return True
    _, first = next(_spoken(as_list(messages)[:_WINDOW]), (0, None))
    if first is None or first.kind != "answer":
        return False
    return title == _assistants_opening(0, Wording(first), max_length).title


def is_first_turn(messages: object) -> bool:
    """Whether the user's latest message is the first with a topic, as it is after an edit."""
    topic = _first_topic(messages)
    if topic is None or topic.said.kind != "question":
        return False
    later = as_list(messages)[topic.place + 1 :]
    return len(later) < _WINDOW and all(m.kind == "answer" for _, m in _spoken(later))


def is_edited(title: str, messages: object, max_length: int = DEFAULT_MAX_LENGTH) -> bool:
    """Whether the only question was changed in place after `title` was derived from it.

    A graph that keeps just its latest turn also holds one question. So it takes more: a second
    answer to that question, or half of the title's words in it.
    """
    topic = _first_topic(messages, max_length) if is_first_turn(messages) else None
    if topic is None or title == topic.title:
        return False
    answers = [Wording(m) for _, m in _spoken(as_list(messages)[topic.place + 1 :])][:2]
    if any(_is_start_of(title, said.text) for said in (topic.said, *answers)):
        return False
    words = set(_WORD.findall(title.lower()))
    kept = words.intersection(_WORD.findall(topic.title.lower()))
    return len(answers) > 1 or len(words) <= 2 * len(kept) > 0


def first_excerpt(messages: object) -> Excerpt | None:
    """The first turn with a topic; None until that has a complete answer."""
    topic = _first_topic(messages)
    answer = topic and _first_answer(messages, topic)
    if not topic or not answer:
        return None
    question = "" if topic.said.kind == "answer" else topic.said.excerpt(EXCERPT_LENGTH)
    return Excerpt(question, Wording(answer).excerpt(EXCERPT_LENGTH), topic.said.id, answer.id)


def current_excerpt(messages: object) -> Excerpt | None:
    """The first and the latest questions, and the latest answer; None with no topic."""
    topic = _first_topic(messages)
    if topic is None:
        return None
    latest = [m for _, m in _spoken(as_list(messages)[topic.place + 1 :][-_WINDOW:])]
    asked = [] if topic.said.kind == "answer" else [topic.said]
    asked += map(Wording, [m for m in latest if m.kind == "question"][-_LATEST_QUESTIONS:])
    questions = "\n".join(
        filter(None, (q.excerpt(EXCERPT_LENGTH // len(asked) - 1) for q in asked))
    )
    answer = _first_answer(messages, topic)
    if answer is None:
        return Excerpt(questions, "", topic.said.id, None)
    last_answer = next((m for m in reversed(latest) if m.kind == "answer"), answer)
    return Excerpt(
        questions, Wording(last_answer).excerpt(EXCERPT_LENGTH), topic.said.id, answer.id
    )


def awaits_tools(messages: object) -> bool:
    """Whether the conversation stops in the middle of a turn, at a call for a tool."""
    return any(m and m.kind == "tool_call" for m in map(read_message, as_list(messages)[-1:]))


def _spoken(messages: Sequence[object]) -> Iterator[tuple[int, Message]]:
    """Questions, answers and summaries, with their places."""
    read = enumerate(map(read_message, messages))
    return ((place, m) for place, m in read if m and m.kind != "tool_call")


def _first_topic(messages: object, max_length: int = DEFAULT_MAX_LENGTH) -> _Opening | None:
    opening = _opening(messages, max_length)
    return opening if opening and opening.has_topic else None


def _opening(messages: object, max_length: int) -> _Opening | None:
    """The user's first topic, else their first words, else the assistant's."""
    users: list[_Opening] = []
    assistants: list[_Opening] = []
    for place, message in islice(_spoken(as_list(messages)[:_WINDOW]), _MAX_SAID):
        if message.kind != "answer":
            said = Wording(message)
            if title := said.title(max_length):
                return _Opening(title, place, said, True)
            users.append(_Opening(said.placeholder(max_length), place, said, False))
        elif not users:
            if not any(opening.has_topic for opening in assistants):
                assistants.append(_assistants_opening(place, Wording(message), max_length))
        elif users[-1].said.files or not users[-1].title:
            # Only the answer says what a picture shows.
            title = Wording(message).title(max_length)
            if title:
                return users[-1]._replace(title=title, has_topic=True)
    titled = [opening for opening in users or assistants if opening.title]
    return max(titled, key=lambda opening: opening.has_topic, default=None)


def _assistants_opening(place: int, said: Wording, max_length: int) -> _Opening:
    title = "" if is_invitation(said.text) else said.title(max_length)
    return _Opening(title or said.placeholder(max_length), place, said, bool(title))


def _first_answer(messages: object, topic: _Opening) -> Message | None:
    return next(
        (m for _, m in _spoken(as_list(messages)[topic.place :]) if m.kind == "answer"), None
    )


def _is_start_of(title: str, text: str) -> bool:
    """A title that is a message's first characters is still that message's."""
    start = clean_title(text[: 8 * len(title)], 2 * len(title))
    return start.startswith(title[:-1]) if title.endswith(ELLIPSIS) else start == title
