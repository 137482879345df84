"""Turns titles and metadata into text that `LIKE` searches the same way on both databases."""

import re
import unicodedata
from collections.abc import Iterator
from hashlib import blake2b

import msgspec

from threadgate_proxy.canonical import Json

# PostgreSQL's index entries hold 2,700 bytes, which the owner shares.
MAX_FOLDED_BYTES = 1500
# Accents of Latin, Greek, Cyrillic, Hebrew and Arabic. Elsewhere marks tell letters apart.
_ACCENTS = re.compile("[\0\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u064b-\u065f\u0670\ufe0e\ufe0f]")
_STROKED = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}
)


def fold(text: str) -> str:
    """Drops the differences of case, accent and width."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_STROKED)
    encoded = unicodedata.normalize("NFC", bare).encode(errors="ignore")
    return encoded[:MAX_FOLDED_BYTES].decode(errors="ignore")


def containing(text: str) -> str:
    """A pattern for `LIKE … ESCAPE '!'`."""
    return "%" + re.sub(r"[%_!]", r"!\g<0>", text) + "%"


def facet(*path_and_value: object) -> str:
    return blake2b(msgspec.json.encode(path_and_value), digest_size=8).hexdigest()


def facets(metadata: Json, path: tuple[str, ...] = ()) -> Iterator[str]:
    """One word for each plain value. A filter matches when all its words are the thread's."""
    for key, value in metadata.items():
        if isinstance(value, dict):
            yield from facets(value, (*path, key))
        elif not isinstance(value, list):
            is_whole = isinstance(value, float) and value.is_integer()
            yield facet(path, key, int(value) if is_whole else value)


def has_only_facets(metadata: Json) -> bool:
    """Runtimes differ on what a list or an empty object matches, so those are left to them."""
    return all(
        bool(value) and has_only_facets(value)
        if isinstance(value, dict)
        else type(value) is not list
        for value in metadata.values()
    )
