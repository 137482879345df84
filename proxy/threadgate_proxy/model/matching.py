"""Turns titles and metadata into text that `LIKE` searches the same way on both databases."""

import re
import unicodedata
from collections.abc import Iterator
from hashlib import blake2b

import msgspec
import regex

from threadgate_proxy.model.canonical import Json

# PostgreSQL's index entries hold 2,700 bytes, which the owner shares.
MAX_ENTRY_BYTES = 2550
MAX_FOLDED_BYTES = 1500
# Accents of Latin, Greek, Cyrillic, Hebrew and Arabic. Elsewhere marks tell letters apart.
_ACCENTS = re.compile(
    "[\0\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u064b-\u065f\u0670"
    # Soft hyphens, word joiners, and what picks a form of the sign before it.
    "\u00ad\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_PLAIN = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}
    # Arabic and Persian keyboards have different signs for the same letters.
    | {"ک": "ك", "ی": "ي", "ى": "ي"}
    | dict.fromkeys("‘’‚‛ʼʻ‹›`′", "'")
    | dict.fromkeys("“”„‟«»「」『』", '"')
)
_DIGIT = regex.compile(r"[^\P{Nd}0-9]")
_DASH = regex.compile(r"[\p{Pd}−]")


def plain(text: str) -> str:
    """Drops the differences of case, accent, width, and the many forms of digits and marks."""
    if text.isascii() and "\0" not in text:
        return text.lower().replace("`", "'")
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)
    bare = _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), _DASH.sub("-", bare))
    return unicodedata.normalize("NFC", bare)


def fold(text: str, beside: str = "") -> str:
    """As much of the plain text as fits in an index entry."""
    room = min(MAX_FOLDED_BYTES, MAX_ENTRY_BYTES - len(beside.encode()))
    return plain(text).encode(errors="ignore")[:room].decode(errors="ignore")


def folder_key(name: str | None) -> str:
    """Short enough for an index entry."""
    return facet(name) if name else ""


def containing(text: str) -> str:
    """A pattern for `LIKE … ESCAPE '!'`."""
    return "%" + re.sub(r"[%_!]", r"!\g<0>", text) + "%"


def facet(*path_and_value: object) -> str:
    return blake2b(msgspec.json.encode(path_and_value), digest_size=8).hexdigest()


def facets(metadata: Json) -> Iterator[str]:
    """One word for each plain value. A filter matches when all its words are the thread's."""
    return _facets(metadata, blake2b(b"[[", digest_size=8), b"")


def _facets(metadata: Json, path: blake2b, comma: bytes) -> Iterator[str]:
    """Each is `facet(path, key, value)`, with a long path hashed once and not once a value."""
    for key, value in metadata.items():
        word = path.copy()
        if isinstance(value, dict):
            word.update(comma + msgspec.json.encode(key))
            yield from _facets(value, word, b",")
        elif not isinstance(value, list):
            is_whole = isinstance(value, float) and value.is_integer()
            word.update(b"]," + msgspec.json.encode([key, int(value) if is_whole else value])[1:])
            yield word.hexdigest()


def has_only_facets(metadata: Json) -> bool:
    """Runtimes differ on what a list or an empty object matches, so those are left to them."""
    return all(
        bool(value) and has_only_facets(value)
        if isinstance(value, dict)
        else type(value) is not list
        for value in metadata.values()
    )
