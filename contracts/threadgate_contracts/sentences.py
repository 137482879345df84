"""Reading one sentence: whether it asks, states or only leads up, and how much it names."""

import re
from itertools import islice
from typing import Literal, NamedTuple

from threadgate_contracts import phrases
from threadgate_contracts.phrases import UNSPACED, folded, stem
from threadgate_contracts.small_talk import ONLY_SMALL_TALK, small_talk_end

# About as much of a sentence as a title shows.
SHOWN = 60
_MAX_OPENINGS = 8
_MAX_CLAUSES = 4

_WORD = re.compile(
    rf"c[+#]+|[{UNSPACED}]{{2,3}}|[\u0590-\U0002ffff]{{2,}}|[^\s!-@\[-`{{-\xbf\u0590-\U0002ffff]{{3,}}"
)
_PREAMBLE = re.compile(f"{phrases.ROLE.pattern}|{phrases.COURTESY.pattern}")
_CLAUSE = re.compile(
    r"[,:;] (?:so |now |then )?|[，：、]| but | - |(?P<and> (?:and|[eyи]|et|und) )"
)
_LONG_URL = re.compile(r"https?://(?:www\.)?([^\s/@]+)/[^\s)]{15,}")
_PUNCTUATION = " ,:;，：、-¡"


class Sentence(NamedTuple):
    kind: Literal["request", "statement", "preamble"]
    # Without the greetings and politeness that opened it.
    text: str


def read_sentence(sentence: str) -> Sentence | None:
    """None for small talk."""
    sentence = _LONG_URL.sub(lambda url: url[1], sentence)
    words = folded(sentence)
    if ONLY_SMALL_TALK.fullmatch(words):
        return None
    start = past(phrases.FILLER, words, small_talk_end(words))
    announced = past(phrases.LEAD_IN, words, start)
    text, words = sentence[announced:], words[announced:]
    if announced and ONLY_SMALL_TALK.fullmatch(words):
        return None
    is_preamble = _PREAMBLE.match(words)
    if not is_preamble and (announced > start or phrases.ASKING.match(words)):
        return Sentence("request", text)
    for clause in islice(_CLAUSE.finditer(words), _MAX_CLAUSES):
        if phrases.ASKING.match(words, clause.end()) and (
            request := text[past(phrases.LEAD_IN, words, clause.end()) :]
        ):
            # What comes before a request may be its subject, as in "In Swift, how do I…".
            if is_preamble or count_topic_words(text[: clause.start()]) == 0:
                return Sentence("request", request)
            if not clause["and"]:
                return Sentence("request", text)
    if phrases.REQUEST_WITHIN.search(words):
        return Sentence("request", text)
    if is_preamble:
        return Sentence("preamble", text[past(phrases.ROLE, words) :])
    return Sentence("statement", text)


def topic_words(text: str) -> set[str]:
    """The stems of those of its first words that could name a topic."""
    words = _WORD.findall(phrases.COMMON_UNSPACED.sub(" ", folded(text[:SHOWN])))
    return {
        root
        for word in words
        if (root := stem(word)) not in phrases.COMMON and not phrases.REQUEST.fullmatch(word)
    }


def count_topic_words(text: str) -> int:
    return len(topic_words(text))


def points_elsewhere(text: str) -> bool:
    return bool(phrases.POINTER.search(folded(text[:SHOWN])))


def past(opening: re.Pattern[str], words: str, start: int = 0) -> int:
    """Where folded `words` go on after any such opening phrases and fillers."""
    for _ in range(_MAX_OPENINGS):
        if not (found := opening.match(words, start) or phrases.FILLER.match(words, start)):
            break
        start = len(words) - len(words[found.end() :].lstrip(_PUNCTUATION))
    return start
