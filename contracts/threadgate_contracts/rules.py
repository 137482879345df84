"""The rules that every title obeys, whoever wrote it.

A clean title is one line of visible text with no closed reasoning block in it. It is bounded in
characters and in bytes, and cleaning it again changes nothing.
"""

import re
from bisect import bisect_right
from itertools import accumulate, islice

import regex

from threadgate_contracts.phrases import UNSPACED

DEFAULT_MAX_LENGTH = 60
ELLIPSIS = "…"

# One visible character can hold any number of code points, so bytes have a limit of their own.
_BYTES_PER_CHARACTER = 16
_LONGEST_EMOJI_BYTES = 40
# Code points of a text that are read, however long it is.
_MAX_READ = 12_000

REASONING_TAG = r"(?:\w{1,12}+:)?(?:think|thinking|thought|reasoning)(?:\s[^<>]{0,200}+)?>"
_OPENING_TAG = re.compile(f"<{REASONING_TAG}", re.I)
_CLOSING_TAG = re.compile(f"</{REASONING_TAG}", re.I)

_INVISIBLE = r"\p{Cc}\p{Cs}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}\ufff9-\ufffc"
_BLANK = r"\s\u2800"
_JOINERS = r"\u200c\u200d"
_TAGS = r"\U000e0020-\U000e007f"
# Invisible, but they choose the shape of a neighbour, in emoji and in many scripts.
_SHAPING = rf"{_JOINERS}{_TAGS}\p{{Variation_Selector}}\u180e"
_NOT_A_BASE = rf"{_INVISIBLE}{_BLANK}\p{{M}}"

_BASE = regex.compile(rf"[^{_NOT_A_BASE}]")
_PLAIN = regex.compile(rf"[^<{_NOT_A_BASE}]++(?: [^<{_NOT_A_BASE}]++)*+")
# A search is quick only if it starts with the character that it looks for, and not a lookbehind.
_GAP = regex.compile(rf"[{_BLANK}](?:[{_NOT_A_BASE}]++|(?<! ))")
_USELESS = regex.compile(rf"[[{_INVISIBLE}]--[{_SHAPING}]]++", regex.V1)
_PILE_OF_MARKS = regex.compile(r"[\p{M}\p{GCB=Extend}\u200d]{10}\K[\p{M}\p{GCB=Extend}\u200d]++")
# Joiners do nothing between ASCII letters, and tags outside a flag only smuggle hidden text.
_IDLE_SHAPING = re.compile(
    rf"[{_JOINERS}](?<=[ -~].)[{_JOINERS}]*+(?![^ -~])"
    rf"|[{_TAGS}](?<![\U0001f3f4{_TAGS}].)[{_TAGS}]*+"
)
_CHARACTER = regex.compile(r"\X")
# Latin, Cyrillic and Han without marks, which need no slow search for their characters.
_ONE_POINT_EACH = re.compile(r"[ -\u02ff\u0400-\u0482\u2010-\u2027\u4e00-\u9fff]*")
_BREAK = re.compile(rf"[ {UNSPACED}]")


def clean_title(text: str, max_length: int = DEFAULT_MAX_LENGTH) -> str:
    """`text` as a title of at most `max_length` visible characters; "" if nothing is usable."""
    if len(text) <= max_length and _PLAIN.fullmatch(text):
        return text
    max_bytes = max_length * _BYTES_PER_CHARACTER + _LONGEST_EMOJI_BYTES
    text = without_closed_reasoning(both_ends(text))
    # Taking one thing out can bring the halves of another together.
    while (tidier := without_closed_reasoning(_opening(text, max_bytes))) != text:
        text = tidier
    return _cut(text, max_length, max_bytes)


def both_ends(text: str, length: int = _MAX_READ) -> str:
    """`text` less its middle. The end is kept since a long block closes there."""
    return text if len(text) <= length else text[: length // 2] + text[-(length // 2) :]


def without_closed_reasoning(text: str) -> str:
    """A lone tag stays: a person may well write about one."""
    if not _CLOSING_TAG.search(text):
        return text
    kept, start = [], 0
    while (opening := _OPENING_TAG.search(text, start)) and (
        closing := _CLOSING_TAG.search(text, opening.end())
    ):
        kept.append(text[start : opening.start()])
        start = closing.end()
    return " ".join([*kept, text[start:]])


def _opening(text: str, length: int) -> str:
    """A little over `length` visible code points, so that the rest is never worked on."""
    start = _BASE.search(text)
    text = text[start.start() :] if start else ""
    text = " ".join(text.split(maxsplit=length))
    # Two over, in case the last is a space: what was too long must stay too long.
    head = text[: length + 2].rstrip()
    if (head.isascii() and head.isprintable()) or _PLAIN.fullmatch(head):
        return head
    head = _visible(text[: 2 * length])
    is_enough = len(head) > length or len(text) <= 2 * length
    return (head if is_enough else _visible(text))[: length + 2]


def _visible(text: str) -> str:
    text = _USELESS.sub("", _GAP.sub(" ", text))
    return _IDLE_SHAPING.sub("", _PILE_OF_MARKS.sub("", text)).strip()


def _cut(text: str, max_length: int, max_bytes: int) -> str:
    if len(text) <= max_length:
        return text
    if _ONE_POINT_EACH.fullmatch(text, 0, max_length + 2):
        characters = list(text[: max_length + 1])
    else:
        characters = [found[0] for found in islice(_CHARACTER.finditer(text), max_length + 1)]
    sizes = list(accumulate(map(len, map(str.encode, characters))))
    if len(characters) <= max_length and sizes[-1] <= max_bytes:
        return text
    room = min(max_length - 1, bisect_right(sizes, max_bytes - len(ELLIPSIS.encode())))
    # A word that takes half the title is a link or the like, and its start says more than nothing.
    breaks = (n for n in range(room, room // 2 - 1, -1) if n and _is_break(characters, n))
    kept = "".join(characters[: next(breaks, room)]).rstrip(" ,;:")
    return kept + ELLIPSIS if kept else ""


def _is_break(characters: list[str], place: int) -> bool:
    return bool(_BREAK.match(characters[place - 1]) or _BREAK.match(characters[place]))
