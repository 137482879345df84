"""The rules that every title obeys, whoever wrote it.

A clean title is one line of visible text with no reasoning in it. It is bounded in characters
and in bytes, and cleaning it again changes nothing.
"""

import re

import regex

DEFAULT_MAX_LENGTH = 60
ELLIPSIS = "…"

# One visible character can hold any number of code points, so bytes have a limit of their own.
_BYTES_PER_CHARACTER = 16
_LONGEST_EMOJI_BYTES = 40
# Code points read in search of visible ones.
_MAX_SCANNED = 20_000

_REASONING = r"(?:\w{1,12}:)?(?:think|thinking|thought|reasoning)(?:\s[^<>]{0,200})?>"
_REASONING_BLOCK = re.compile(rf"<{_REASONING}.*?(?:</{_REASONING}|\Z)", re.I | re.S)
# Some chat templates put the opening tag in the prompt, so only the closing one comes back.
_THROUGH_LAST_CLOSING_TAG = re.compile(rf".*</{_REASONING}", re.I | re.S)

_INVISIBLE = r"\p{Cc}\p{Cs}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}\ufff9-\ufffc"
_BLANK = r"\s\u2800"
_JOINERS = r"\u200c\u200d"
_TAGS = r"\U000e0020-\U000e007f"
# Invisible, but they choose the shape of a neighbour, in emoji and in many scripts.
_SHAPING = rf"{_JOINERS}{_TAGS}\p{{Variation_Selector}}\u180e"
_NOT_A_BASE = rf"{_INVISIBLE}{_BLANK}\p{{M}}"

_BASE = regex.compile(rf"[^{_NOT_A_BASE}]")
_PLAIN = regex.compile(rf"[^<{_NOT_A_BASE}]++(?: [^<{_NOT_A_BASE}]++)*+")
_GAP = regex.compile(rf"[{_BLANK}][{_NOT_A_BASE}]*+|\A[{_NOT_A_BASE}]++")
_USELESS = regex.compile(rf"[[{_INVISIBLE}]--[{_SHAPING}]]++", regex.V1)
_PILE_OF_MARKS = regex.compile(r"([\p{M}\p{GCB=Extend}\u200d]{10})[\p{M}\p{GCB=Extend}\u200d]++")
# Joiners do nothing between ASCII letters, and tags outside a flag only smuggle hidden text.
_IDLE_SHAPING = regex.compile(
    rf"(?<=[ -~])[{_JOINERS}]++(?![^ -~])|(?<![\U0001f3f4{_TAGS}])[{_TAGS}]++"
)
_CHARACTER = regex.compile(r"\X")


def clean_title(text: str, max_length: int = DEFAULT_MAX_LENGTH) -> str:
    """`text` as a title of at most `max_length` visible characters; "" if nothing is usable."""
    if len(text) <= max_length and _PLAIN.fullmatch(text):
        return text
    max_bytes = max_length * _BYTES_PER_CHARACTER + _LONGEST_EMOJI_BYTES
    text = _opening(without_reasoning(text), max_bytes)
    # Taking one thing out can bring the halves of another together.
    while not _PLAIN.fullmatch(text) and (tidier := without_reasoning(_visible(text))) != text:
        text = tidier
    return _cut(text, max_length, max_bytes)


def without_reasoning(text: str) -> str:
    """`text` less its reasoning blocks: closed, unclosed, or only closed."""
    if "<" not in text or ">" not in text:
        return text
    text = _REASONING_BLOCK.sub(" ", text)
    reasoning = _THROUGH_LAST_CLOSING_TAG.match(text) if "</" in text else None
    return text[reasoning.end() :] if reasoning else text


def _opening(text: str, length: int) -> str:
    """A little over `length` visible code points, so that the rest is never worked on."""
    start = _BASE.search(text)
    text = text[start.start() :] if start else ""
    text = " ".join(text.split(maxsplit=length))[:_MAX_SCANNED]
    # Two over, in case the last is a space: what was too long must stay too long.
    head = text[: length + 2].rstrip()
    if _PLAIN.fullmatch(head):
        return head
    head = _visible(text[: 2 * length])
    return (head if len(head) > length else _visible(text))[: length + 2]


def _visible(text: str) -> str:
    text = _USELESS.sub("", _GAP.sub(" ", text))
    return _IDLE_SHAPING.sub("", _PILE_OF_MARKS.sub(r"\1", text)).strip()


def _cut(text: str, max_length: int, max_bytes: int) -> str:
    kept = size = 0
    for count, character in enumerate(_CHARACTER.finditer(text), 1):
        size += len(character[0].encode())
        if count > max_length or size > max_bytes:
            return text[:kept].rstrip() + ELLIPSIS if kept else ""
        if count < max_length and size + len(ELLIPSIS.encode()) <= max_bytes:
            kept = character.end()
    return text
