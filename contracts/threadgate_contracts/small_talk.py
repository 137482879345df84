"""Telling the words that open a chat from those that say what it is about."""

import re

from threadgate_contracts.phrases import ADDRESSEE, GREETING, PLEASANTRY, folded

# Longer than any run of greetings.
_MAX_LENGTH = 300

_NAME = r"[\w-]{1,20}(?= ?[,!，！])"
_PHRASE = rf"(?:{GREETING}(?:,? {ADDRESSEE}| {_NAME})?|{PLEASANTRY})"
_COMMAND = r"/[\w:-]{1,40}"
ONLY_SMALL_TALK = re.compile(rf"(?:{_COMMAND}|(?>[\W_]*+{_PHRASE})*+)[\W_]*+")
# "Hello" opens "Hello, is it late?", and belongs to "Hello world in Rust".
_OPENING = re.compile(
    rf"(?>[¡¿]?{_PHRASE}(?: ?[,.!?:;，。！？、،؟]+ ?| [-–—] "
    r"| (?=i\b|can |could |please |how |what )))++"
)
_INVITATION = re.compile(r"[?？؟]\W*$|\b(?:ask me|i can help|here to help|your \w* ?assistant)\b")


def is_small_talk(text: str) -> bool:
    """Whether `text` is only greetings and the like, a bare slash command, or has no word."""
    return len(text) <= _MAX_LENGTH and bool(
        ONLY_SMALL_TALK.fullmatch(" ".join(folded(text).split()))
    )


def small_talk_end(words: str) -> int:
    """Where folded `words` go on after the greetings that open them."""
    opening = _OPENING.match(words, 0, _MAX_LENGTH)
    return opening.end() if opening else 0


def is_invitation(text: str) -> bool:
    """Whether an assistant's opening words only ask the user to begin."""
    return len(text) <= _MAX_LENGTH and bool(_INVITATION.search(folded(text).strip()))
