"""The word index of a sheet of messages: which of its `SLOTS` slots hold which terms.

It is cut into pages by how terms begin, so that a look-up reads one. A page is its entries, sorted:

    FF word FE slot slot …
    FF character FE follower slot follower slot …

The second form is for scripts with no spaces. A follower is one byte of the next character: pairs
are so many that entries of their own would take more room than the text.
"""

import re
import struct
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from threadgate_proxy.model.words import folded_words, is_unspaced

# Neither a slot, nor a follower, nor UTF-8 is ever FE or FF.
SLOTS, _FOLLOWERS = 250, 251
PAGES = 64
# So much of a word is kept. The text itself is asked about the rest.
TERM_LENGTH = 12
MAX_TERMS = 16
PIECE = 4000
_HEAD = re.compile(rb"\xff[^\xfe]*\xfe")


class Term(NamedTuple):
    beginning: str
    follower: int | None = None

    @property
    def page(self) -> int:
        return _page_of(self.beginning)

    @property
    def head(self) -> bytes:
        """How its entries begin."""
        return b"\xff" + self.beginning.encode()

    def slots_in(self, page: bytes) -> bytes:
        """Of all messages that have it, and perhaps of a few more."""
        if (start := page.find(self.head)) < 0:
            return b""
        end = page.find(b"\xff", page.rfind(self.head) + 1)
        found = _HEAD.sub(b"", page[start : end if end > 0 else None])
        if not is_unspaced(self.beginning):
            return found
        followers, slots = found[::2], found[1::2]
        if self.follower is None:
            return slots
        return slots[bisect_left(followers, self.follower) : bisect_right(followers, self.follower)]


def terms_for_search(words: Sequence[str]) -> list[Term]:
    """Longer words first, as they are likely to be the rarer."""
    terms = []
    for word in sorted(words, key=len, reverse=True):
        if is_unspaced(word):
            terms += [*map(Term, word, _followers(word), strict=False), Term(word[-1])]
        else:
            terms.append(Term(word[:TERM_LENGTH]))
    return list(dict.fromkeys(terms))[:MAX_TERMS]


class Postings:
    def __init__(self) -> None:
        self._words: dict[str, bytearray] = defaultdict(bytearray)
        self._characters: dict[str, set[int]] = defaultdict(set)

    def add(self, slot: int, piece: str) -> None:
        beginnings: set[str] = set()
        for word in set(folded_words(piece)):
            if is_unspaced(word):
                for character, follower in zip(word, [*_followers(word), 0], strict=True):
                    self._characters[character].add(follower << 8 | slot)
            else:
                # A search for one letter could not tell which pages to read.
                beginnings.update((word[0], word[:TERM_LENGTH]))
        for beginning in beginnings:
            self._words[beginning].append(slot)

    def entries(self) -> Iterator[tuple[int, bytes]]:
        """Each with the number of its page."""
        for word, slots in self._words.items():
            yield _entry(word, bytes(slots))
        for character, pairs in self._characters.items():
            yield _entry(character, struct.pack(f">{len(pairs)}H", *sorted(pairs)))


def pieces_of(folded: str) -> list[str]:
    """Each is quick to add. They overlap, so that every term is whole in one."""
    return [folded[at : at + PIECE + TERM_LENGTH] for at in range(0, len(folded), PIECE)]


def _entry(term: str, slots: bytes) -> tuple[int, bytes]:
    return _page_of(term), b"\xff%b\xfe%b" % (term.encode(), slots)


def _followers(word: str) -> list[int]:
    return [ord(character) % _FOLLOWERS for character in word[1:]]


def _page_of(term: str) -> int:
    return zlib.crc32(term[:2].encode()) % PAGES
