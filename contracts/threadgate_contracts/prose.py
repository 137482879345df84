"""The sentences that a person typed in a message, without the code and logs that they pasted."""

import re
from collections.abc import Iterator
from itertools import islice
from operator import add

from threadgate_contracts.phrases import ASKING, UNSPACED, folded

# People ask at the start or at the end, so that is where a message is read.
EDGE = 1200
EDGE_LINES = 12
# A line is judged by its start.
_JUDGED = 80
_MAX_FENCES = 20
_MIN_SENTENCE = 12
_MAX_SENTENCE = 400
_MIDDLE_QUESTIONS = 3

_CODE = re.compile(
    r"""(?:import|from\ \S+\ import|def|func|fn|return|const|var|public|private|package|elif|except
        |let(?=\ \w+\ =)|function(?=\ \w+\()
        |using(?=\ \S+;)|SELECT|FROM|WHERE|INSERT|(?:\w+\ )?JOIN|(?:GROUP|ORDER)\ BY
        |CREATE\ TABLE|Traceback|File(?=\ ")
        |at(?=\ \S+[.:(]\w))\s
    | (?:class|if|else|for|while|with|try)\b.*(?:[)\]]:|\{)$ | (?:class|for\ \w+\ in)\ \S+:$
    | where\ [\w.]+\ ?[=<>] | (?:\w+\ )?join\ .*\ on\ .*= | \w+\ (?:ERR!|WARN\b)
    | \W?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b | .{0,16}\d\d:\d\d:\d\d
    | [\w.\[\]]++\ ?(?:[-+:]?=|<-) | [\w.]++\( | [\w.]+(?:Error|Exception):
    | //|/\*|\*\ @|\#\w|\#\ [a-z]|--|[$%<{}\[@|\\]""",
    re.X | re.ASCII,
)
_CODE_SIGN = re.compile(
    r"[{}\[\]<>=;_|\\$^\t(.](?:(?<![(.])|(?<=\w\()|(?<=[a-z]\.)[a-z])", re.ASCII
)
_FIVE_WORDS = re.compile(r"(?:[^\W\d_]++,? ){5}")
_NOT_LETTERS = re.compile(r"[!-@\[-`{-~]")
_END_OF_PASTE = re.compile(r"[{}()\[\];<>=]|\. |(?<![!-~])[!-~]{30,} ")
_LONG_TOKEN = re.compile(r"(?<![!-~])([!-~]{100})[!-~]+")
_UNFINISHED = re.compile(r" (?:an?|the|of|for|to|in|and|и|в|на|для|чтобы)\Z")
_BROKEN_WORD = re.compile(r"[!-~]*")
_LIST_MARK = re.compile(r"(?:#{1,6}|[-*•>]+|\(?\w[.)]{1,2}) +|\*\*|\d / \d(?=[A-Z])")
_QUESTION_ENDING_A_LINE = re.compile(r"[?？](?:\r?\n|(?<=？))")
_SENTENCE_END = re.compile(
    rf"""([.!?؟।。！？] (?: (?<=[。！？])(?![」』”]) | (?<=\?)(?=[{UNSPACED}])
    | (?<![\ .]\w\.)(?<!\.\.\.)(?<!\(.)(?<!\b(?:vs|Mr|Ms|Dr)\.)["”)]?(?=\ ) ))\ ?""",
    re.X,
)


def sentences(text: str, length: int = EDGE, lines: int = EDGE_LINES) -> list[str]:
    """Those within `length` and `lines` of the start, half that of the end, and a few between."""
    found: list[str] = []
    for paragraph in _paragraphs(_lines(_unfenced(text).strip(), length, lines)):
        parts = _SENTENCE_END.split(paragraph, length // _MIN_SENTENCE)
        found += map(add, parts[::2], [*parts[1::2], ""])
    return [sentence[:_MAX_SENTENCE] for sentence in found if sentence]


def asks(sentence: str) -> bool:
    """Whether it opens as a request does."""
    return bool(ASKING.match(folded(sentence[:_JUDGED])))


def is_prose(line: str) -> bool:
    start = line.strip()[:_JUDGED]
    if not start or _CODE.match(start):
        return False
    is_set_as_code = line.startswith(("    ", "\t")) or line.rstrip().endswith(("{", "}", ";"))
    if not is_set_as_code and _FIVE_WORDS.match(start):
        return True
    signs = len(_CODE_SIGN.findall(start))
    if is_set_as_code:
        is_plain = start.endswith("?")
    else:
        is_plain = signs * 16 <= len(start) and len(_NOT_LETTERS.findall(start)) < 0.4 * len(start)
    # A request may name code.
    return is_plain or (
        (signs * 8 <= len(start) or not _CODE_SIGN.search(start, 0, 12)) and asks(start)
    )


def _unfenced(text: str) -> str:
    """What follows a fence that is never closed stays, as the question may be in it."""
    parts = text.split("```", _MAX_FENCES)
    return "\n".join(parts[:-1:2] + parts[-1:])


def _lines(text: str, length: int, count: int) -> list[str]:
    head = "\n".join(text[:length].split("\n", count)[:count])
    end = text[max(len(head), len(text) - length // 2) :]
    tail = "\n".join(end.rsplit("\n", count // 2)[-(count // 2) :])
    tail_start = len(text) - len(tail)
    if tail_start <= len(head) + 1:
        return text.split("\n")
    marks = _QUESTION_ENDING_A_LINE.finditer(text, len(head), tail_start)
    ends = [mark.start() + 1 for mark in islice(marks, _MIDDLE_QUESTIONS)]
    questions = [_from(text, max(end - _MAX_SENTENCE, 0), end).rpartition("\n")[2] for end in ends]
    return [*head.split("\n"), "", *questions, "", *_from(text, tail_start, len(text)).split("\n")]


def _from(text: str, start: int, end: int) -> str:
    """Without the end of a word that `start` cuts, which could be the end of a key."""
    broken = _BROKEN_WORD.match(text, start - 1, end) if start else None
    return text[max(start, broken.end()) if broken else start : end]


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """Lines of prose, with those that were only wrapped joined again."""
    paragraph, in_code = "", False
    for number, line in enumerate(lines, 1):
        if line.strip():
            in_code = (in_code and line.lstrip().startswith("#")) or not is_prose(line)
        if in_code:
            line = _typed_after(line) if number == len(lines) else ""
        line = " ".join(line.split())
        if len(line) > _MAX_SENTENCE:
            line = _LONG_TOKEN.sub(r"\1", line)
        if mark := _LIST_MARK.match(line):
            line = line[mark.end() :].replace("**", "")
        goes_on = line[:1].islower() or (line and _UNFINISHED.search(paragraph[-7:]))
        if paragraph and goes_on and not mark and not asks(line):
            paragraph += " " + line
            continue
        if paragraph:
            yield paragraph
        paragraph = line
    if paragraph:
        yield paragraph


def _typed_after(pasted: str) -> str:
    """A question is often typed straight after the last thing pasted, on its line."""
    *before, typed = (part.strip() for part in _END_OF_PASTE.split(pasted[-_MAX_SENTENCE:]))
    return typed if before and len(typed) > 7 and is_prose(typed) else ""
