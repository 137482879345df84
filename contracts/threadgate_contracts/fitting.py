"""Fitting a long sentence into a title, so that what is lost is not the topic."""

import re

from threadgate_contracts.phrases import FORMULA, TOPIC_SIGN, folded
from threadgate_contracts.redaction import start_without_secrets
from threadgate_contracts.rules import clean_title
from threadgate_contracts.sentences import SHOWN, count_topic_words, past

# Fewer opening characters than this are not worth a title that starts in mid-sentence.
_MIN_SKIPPED = 18
# Code points that may be skipped or masked, and still leave a title's worth.
_SPARE = 200

_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:[-'’][^\W\d_]+)*[,:.!?]?(?: |$)")
_ASIDE = re.compile(r"(?<=\w) \([^()]{15,}\)(?=,? \w)")
_OPENING_WORD = re.compile(r"(?P<acronym>[A-Z]{2})|\S+")
_BEYOND_OPENING = re.compile(r"\S*[?!:…].*")


def shortened(text: str, max_length: int) -> str:
    """A sentence that is too long loses its formula, what leads up to its topic, and an aside."""
    # First, since a key that is cut or capitalised is no longer known for one.
    text = start_without_secrets(text, max_length + _SPARE)
    if len(text.rstrip(".")) > max_length:
        text = text[past(FORMULA, folded(text)) :]
        for shorten in (_from_topic_sign, _without_aside):
            text = shorten(text) if len(text) > max_length else text
    return capitalised(text)


def cut(text: str, max_length: int) -> str:
    """A clean title. Opening words that name nothing go before any of the end does."""
    if len(text) > max_length:
        words = _OPENING_WORD.finditer(_BEYOND_OPENING.sub("", text[:SHOWN]))
        start = next((w.start() for w in words if w["acronym"] or count_topic_words(w[0])), 0)
        if start >= _MIN_SKIPPED and count_topic_words(text[start:]) >= 2:
            text = capitalised(text[start:])
    return clean_title(text[: 2 * max_length + _SPARE // 2], max_length)


def capitalised(text: str) -> str:
    """Unless it starts with a name such as iOS or user_id."""
    first = _PLAIN_WORD.match(text)
    return text[0].upper() + text[1:] if first and first[0].islower() else text


def _from_topic_sign(text: str) -> str:
    sign = TOPIC_SIGN.search(text, _MIN_SKIPPED, 2 * SHOWN)
    if not sign or (not sign["sure"] and count_topic_words(text[: sign.start()]) > 2):
        return text
    rest = text[sign.end() :]
    return (
        rest if count_topic_words(rest) > (2 if sign["sure"] else count_topic_words(text)) else text
    )


def _without_aside(text: str) -> str:
    return _ASIDE.sub("", text, count=1)
