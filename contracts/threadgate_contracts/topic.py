"""Choosing the part of one message that says what it is about.

That is the request, if it names something. One that is vague, or points elsewhere, takes the first
statement that does. Preambles and pasted code count only when there is little else.
"""

import re
from collections.abc import Iterator
from itertools import islice

from threadgate_contracts.fitting import capitalised, cut, shortened
from threadgate_contracts.key_terms import missed_terms
from threadgate_contracts.pasted import subject_in_code, telling_line
from threadgate_contracts.phrases import folded
from threadgate_contracts.prose import EDGE, asks, is_prose, sentences
from threadgate_contracts.redaction import start_without_secrets, without_secrets
from threadgate_contracts.rules import ELLIPSIS, clean_title
from threadgate_contracts.sentences import (
    Sentence,
    count_topic_words,
    points_elsewhere,
    read_sentence,
    topic_words,
)
from threadgate_contracts.small_talk import is_small_talk, small_talk_end

# How many sentences are read at the start, and where a request is likeliest.
_READ_SENTENCES = 6
_OPENING_SENTENCES = 4
_CLOSING_SENTENCES = 3
# Key terms are counted in this much of the start.
_COUNTED = 1000
# A part that takes no more than this share of a title leaves room for another.
_ROOM = 0.6

_FULL_STOP = re.compile(r"[.:。：]\Z(?<![ .]\w.)(?<!\..)")
_DOUBLE_END = re.compile(r"(?<=[?!.…])…\Z")
# A bare line of words before a request may as well be a program's output.
_TYPED = re.compile(r"[.!?:]$|^(?:I|i|[Mm]y|[Ww]e|[Oo]ur)\b|^.{50}|[^\x00-\u024f]")


def topic_title(text: str, max_length: int) -> str:
    """A clean title for a user's message; "" if it is only small talk or has no text."""
    if is_small_talk(text):
        return ""
    titles = (
        clean_title(without_secrets(part), max_length) for part in _candidates(text, max_length)
    )
    return next((title for title in titles if not is_small_talk(title)), "")


def first_statement(text: str, max_length: int) -> str:
    """A clean title for an answer or a summary, which start with what they are about."""
    said = sentences(text[:EDGE])[:_OPENING_SENTENCES]
    first = [s[small_talk_end(folded(s)) :] for s in said if not is_small_talk(s)]
    chosen = next(
        (s for s in first if count_topic_words(s) >= 2), " ".join(first) or telling_line(text)
    )
    return clean_title(_FULL_STOP.sub("", capitalised(without_secrets(chosen))), max_length)


def _candidates(text: str, max_length: int) -> Iterator[str]:
    """What could be the title, the best first."""
    if len(text) <= 4 * max_length and _is_plain(text):
        whole = clean_title(without_secrets(" ".join(text.split())), max_length)
        if not whole.endswith(ELLIPSIS) or text.endswith(ELLIPSIS):
            yield whole
    said = _read(text)
    yield _with_key_terms(
        _FULL_STOP.sub("", _choose(said, text, max_length)), said, text, max_length
    )
    if not all(map(is_small_talk, set(text[:EDGE].splitlines()))):
        yield start_without_secrets(" ".join(text[:EDGE].split()), 4 * max_length)


def _is_plain(text: str) -> bool:
    lines = [line for line in text.splitlines() if line.strip()]
    return "```" not in text and (len(lines) == 1 or all(map(is_prose, lines)))


def _read(text: str) -> list[Sentence]:
    said = sentences(text)
    middle = slice(_READ_SENTENCES, -_CLOSING_SENTENCES - 1)
    said[middle] = [sentence for sentence in said[middle] if sentence[-1] == "?"][:1]
    return list(filter(None, map(read_sentence, said)))


def _choose(said: list[Sentence], text: str, max_length: int) -> str:
    spoken = [sentence for sentence in said if sentence.kind != "preamble"]
    preambles = [sentence for sentence in said[:_OPENING_SENTENCES] if sentence.kind == "preamble"]
    request = _main_request(spoken)
    if request is None:
        return _with_no_request(spoken, preambles, max_length) or telling_line(text)

    title, place = shortened(request.text, max_length), spoken.index(request)
    named = count_topic_words(title)
    typed = [sentence for sentence in spoken[:place] if _TYPED.search(sentence.text)]
    if earlier := _subjects(typed, max_length, least=3 if named else 2):
        # The more that leads up to a request, the more it must say to stand alone.
        if named >= min(place + 1, 3) and not _is_topic_of(earlier[0], title, text):
            return title
        if _is_brief(title, max_length):
            return _joined([title, *earlier], max_length)
        return _joined([earlier[0], title] if named >= 3 else earlier, max_length)
    if not _has_room(title, max_length):
        return title

    later = _subjects(spoken[place + 1 :], max_length)
    if named < (3 if points_elsewhere(title) else 2):
        stated = [subject for subject in later if not asks(subject)]
        material = stated or subject_in_code(text, request.text)
        later = material or (later or _subjects(preambles, max_length) if named < 2 else [])
    return _joined([title, *later], max_length)


def _with_key_terms(title: str, said: list[Sentence], text: str, max_length: int) -> str:
    """A title that misses what the message keeps naming gives up its end to that."""
    shown = cut(title, max_length)
    # A question that closes a message was written to stand alone.
    if title.endswith("?") and folded(text[-len(title) :]) == folded(title):
        return shown
    text = text[:_COUNTED]
    for role in (sentence.text for sentence in said if sentence.kind == "preamble"):
        text = text.replace(role, "")
    terms = missed_terms(shown, text, room=int((1 - _ROOM) * max_length))
    return _followed_by(cut(shown, max_length - len(terms) - 2), terms) if terms else shown


def _followed_by(heading: str, rest: str) -> str:
    return f"{_DOUBLE_END.sub('', heading)}{':' if heading[-1:].isalnum() else ''} {rest}"


def _with_no_request(spoken: list[Sentence], preambles: list[Sentence], max_length: int) -> str:
    """The title of a message that asks for nothing."""
    whole = " ".join(sentence.text for sentence in spoken)
    title, *rest = _subjects(spoken, max_length) or [shortened(whole, max_length)]
    if count_topic_words(title) < 2 and preambles:
        title = shortened(preambles[0].text, max_length)
    return _joined([title, *rest], max_length)


def _is_brief(request: str, max_length: int) -> bool:
    """Whether it is worth the room that it would take from its subject."""
    if count_topic_words(request) > 1:
        return _has_room(request, max_length)
    return request.endswith("?") and _has_room(request, max_length // 2)


def _is_topic_of(subject: str, request: str, text: str) -> bool:
    """Whether what came before a request is its topic, and not just the user's news."""
    if points_elsewhere(request):
        return True
    if count_topic_words(subject) < count_topic_words(request):
        return False
    words = folded(text[:EDGE])
    recurring = [
        word for word in topic_words(subject) - topic_words(request) if words.count(word) > 1
    ]
    return len(recurring) > (1 if request.endswith(("?", "？")) else 0)


def _main_request(said: list[Sentence]) -> Sentence | None:
    """One in the middle of a long message may belong to a text that was pasted."""
    likeliest_first = [*said[:_OPENING_SENTENCES], *said[-_CLOSING_SENTENCES:], *said]
    return next((sentence for sentence in likeliest_first if sentence.kind == "request"), None)


def _subjects(said: list[Sentence], max_length: int, least: int = 3) -> list[str]:
    """The first sentence that names a topic, and the next if a title could need it."""
    texts = (shortened(s.text, max_length) for s in said[:_READ_SENTENCES])
    subjects = (text for text in texts if count_topic_words(text) >= least)
    found = list(islice(subjects, 1))
    if found and (_has_room(found[0], max_length) or asks(found[0])):
        found += islice(subjects, 1)
    return found


def _joined(parts: list[str], max_length: int) -> str:
    """The first part, and the second if there is room."""
    return _followed_by(*parts[:2]) if parts[1:] and _has_room(parts[0], max_length) else parts[0]


def _has_room(part: str, max_length: int) -> bool:
    return len(part) <= _ROOM * max_length
