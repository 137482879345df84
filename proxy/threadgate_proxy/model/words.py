"""The words by which a message is found, and where in its text they stand."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import regex

from threadgate_contracts.message_forms import read_message
from threadgate_contracts.rules import ELLIPSIS, without_closed_reasoning
from threadgate_proxy.model.matching import plain
from threadgate_proxy.model.messages import INLINE_FILE

MAX_TEXT = 100_000
# One sign may fold to eighteen.
MAX_FOLDED = 2 * MAX_TEXT
SNIPPET_LENGTH = 160
LEAD_LENGTH = 40
_STEP = 20
# So many characters, and the rest of the last, which may fold into one with them.
_STEPS = regex.compile(rf"(?s).{{0,{_STEP - 1}}}\X")
_PIECES = regex.compile(r"(?s).{0,999}\X")
# A word that is met so often inside others is looked for in a way that is quick on any text.
_TRIES = 100
# Scripts with no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"{_LETTER}+|[{_UNSPACED}]+|\p{{So}}", regex.V1)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_IS_LETTER = regex.compile(_LETTER, regex.V1).match
_NO_LETTER = regex.compile(f"[^{_LETTER}]", regex.V1)
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]").match
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# Folding sorts the marks on a letter, in a time that grows with the square of their number.
_MARK = r"[\p{M}\p{Cf}\uff9e\uff9f]"
_PILE = regex.compile(f"({_MARK}{{30}}){_MARK}+")
_CHARACTER = regex.compile(r"\X")
# Each of these is a whole character, and folds to its lower case or is no part of any word.
_IS_ONE_FOR_ONE = re.compile("[ -~–—‘’“”…、。！，：；？一-鿿]*").fullmatch
_plain_character = lru_cache(8192)(plain)

Range = tuple[int, int]


def text_of(raw: object) -> str:
    """Of a question or an answer, on one line. Nothing of tools, reasoning or files."""
    message = read_message(raw)
    if not message or message.kind not in ("question", "answer"):
        return ""
    text = INLINE_FILE.sub("", without_closed_reasoning(" ".join(message.texts)))
    text = " ".join(_CONTROLS.sub(" ", text[:MAX_TEXT]).split())
    return text if text.isascii() else _PILE.sub(r"\1", text)


def folded_pieces(text: str) -> Iterator[tuple[str, str]]:
    """Each as it is and folded. One is quick to fold, where a long text is not."""
    room = MAX_FOLDED
    for piece in _PIECES.finditer(text):
        if (room := room - len(folded := plain(piece[0]))) < 0:
            return
        yield piece[0], folded


def words_in(text: str) -> list[str]:
    return folded_words(plain(text))


def folded_words(folded: str) -> list[str]:
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_IS_UNSPACED(word))


def has_all(folded: str, words: Sequence[str]) -> bool:
    return all(word in folded and _first_place(folded, word) >= 0 for word in words)


def steps_to_first(text: str, folded: str, words: Sequence[str]) -> Iterator[int]:
    """Places in a text that has all the words. The last is roughly where the first word is."""
    place = min(_first_place(folded, word) for word in words)
    if len(text) == len(folded) and folded.startswith(plain(text[place : place + _STEP]), place):
        yield place
        return
    for piece in _PIECES.finditer(text):
        if piece.end() == len(text) or place < (length := len(plain(piece[0]))):
            yield piece.start() + _unfolded(piece[0], place)
            return
        place -= length
        yield piece.end()


def snippet_of(text: str, place: int, words: Sequence[str]) -> tuple[str, list[Range]]:
    """What is around the place, and the matches in that."""
    start = max(0, min(place - LEAD_LENGTH, len(text) - SNIPPET_LENGTH))
    start = start and (text.find(" ", start, place) + 1 or start)
    end = place + max(SNIPPET_LENGTH - (place - start), 2 * _STEP + 2 * max(map(len, words)))
    snippet = f"{ELLIPSIS * (start > 0)}{text[start:end]}{ELLIPSIS * (end < len(text))}"
    return snippet, _ranges(snippet, words)


def _places(folded: str, word: str) -> Iterator[int]:
    at = -1
    while (at := folded.find(word, at + 1)) >= 0:
        if not _is_inside(folded, word, at):
            yield at


def _first_place(folded: str, word: str) -> int:
    at = -1
    for _ in range(_TRIES):
        if (at := folded.find(word, at + 1)) < 0 or not _is_inside(folded, word, at):
            return at
    return _only_letters(folded).find(f" {word}")


def _is_inside(folded: str, word: str, at: int) -> bool:
    return bool(at and _IS_LETTER(word) and _IS_LETTER(folded, at - 1))


@lru_cache(1)
def _only_letters(folded: str) -> str:
    return " " + _NO_LETTER.sub(" ", folded)


def _unfolded(text: str, place: int) -> int:
    """Roughly where a place in the folded text is in the text."""
    if place < len(text) and len(plain(text[:place])) == place:
        return place
    for step in _STEPS.finditer(text):
        if (place := place - len(plain(step[0]))) < 0:
            break
    return step.start()


def _ranges(snippet: str, words: Sequence[str]) -> list[Range]:
    whole, starts, folded_starts = _folded_by_character(snippet)
    found = sorted((at, at + len(word)) for word in words for at in _places(whole, word))
    ranges: list[Range] = []
    for at, to in found:
        start, end = (
            starts[bisect_right(folded_starts, at) - 1],
            starts[bisect_left(folded_starts, to)],
        )
        if ranges and start < ranges[-1][1]:
            start, end = ranges[-1][0], max(ranges.pop()[1], end)
        ranges.append((start, end))
    return ranges


def _folded_by_character(text: str) -> tuple[str, Sequence[int], Sequence[int]]:
    """With where each character starts, in the text and in the folded one."""
    if _IS_ONE_FOR_ONE(text):
        return text.lower(), range(len(text) + 1), range(len(text) + 1)
    characters = _CHARACTER.findall(text)
    folded = list(map(_plain_character, characters))
    starts, folded_starts = (
        list(accumulate(map(len, each), initial=0)) for each in (characters, folded)
    )
    return "".join(folded), starts, folded_starts
