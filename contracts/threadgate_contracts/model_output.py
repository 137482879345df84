"""Finding the title in a model's reply."""

import json
from contextlib import suppress

import regex

from threadgate_contracts.reasoning import without_reasoning
from threadgate_contracts.redaction import MASK, without_secrets
from threadgate_contracts.rules import DEFAULT_MAX_LENGTH, clean_title

_JSON = regex.compile(r"""(?i)[^{<\[]*\{[^{}]*?title["']:\s*(["'])((?:\\.|[^\\])*?)\1""")
_FRAME = regex.compile(r"(?m)```(?:\w*$)?|</?title>|<(?:\|\w+\||/s)>$|\ufffd")
_EMPHASIS = regex.compile(r"(?<![\w*])(\*+|`)(?=\S)([^*`]+)\1(?![\w*])")
_WRAPPING = regex.compile(
    r"(?|[#*•-]+ (.*)|\*\*(\p{Lu}.*)|__(.+)__"
    r"|[\p{QMark}\[]((?:\w['’]\w|[^\p{QMark}\]])*+)\W?(?:\.| \(\D.*\))?)"
)
_LABEL = regex.compile(
    r"(?i)(?:(?:the|a|chat|conversation|suggested|final) |.*\bhere\b.*)?"
    r"(?:t[ií]t(?:le|re|[uo]lo|el)|topic|название|عنوان|标题|タイトル|제목)"
    r'(?:$|(?: (?:for|of) .*?)?(?: ?[:：]| is (?=")))'
)
_FOREIGN = regex.compile(r"[^\P{L}\p{Latin}]")
# Words to say follow an order, a quote or a colon, or are in capitals.
_ORDER = r"\b(?:say|answer|reply|print)(?<!\b(?:how|ways?|should)\b[^.?!]*)(?:\W|only|just|with)+"
_GIVEN = r"\p{QMark}\K(?:\w['’]\w|\P{QMark})+|: \K[^:?]+$|(?<=\p{Ll}\W+)\p{Lu}[\p{Lu} ]+\b"
# A title is a few words, besides code, and nobody's speech.
_STOP = regex.compile(r"(?<!\.\w?)[.。।]$")
_WORD = regex.compile(r"[\p{Han}\p{Hira}\p{Kana}]{1,2}|\w(?:\S*\w)?|\p{So}")
_CODE = regex.compile(r"""<(\w+)>.*</\1>|<.*?>|<[|｜].*|.*[{\[]\s*["'{].*|[\w.]+\(.*\)|.*\]\(.*""")
_SPEECH = regex.compile(
    r"""(?x)(?:[,:;，：]|\.\.\.|\ (?:an?|the|and|with|about)|\ you\ .*\?)$  # cut off, or asks back
    | ^(?i:null|none|n/a|untitled|new\ chat|yes|no|ok|okay|sure|of\ course|\w+://\S+)(?:\W*$|!)
    | ^\S{1,4}， | ^(?:\S+\ ){0,2}\S+[,،]\ (?:[\p{Ll}\p{Lo}]|I\b)(?!.*(?:,|\ (?:and|or|y|et|и)\ ))
    | ^(?:I|We|Let(?=\S|\ me))(?:['’]\w+)?\ (?!sorry\ )\p{Ll} | 我(?:无法|不能)|できません|없습니다
    | ^(?:The\ u|U)ser\ (?:is|wants|asks|needs) | ^(?!Wh|How).+\ (?:is|are)\ (?:the|an?)\b
    | ^(?:The|There|It|This|That|Here|You)\b.*(?:\ (?:is|are|was|can)|['’]s\ an?)\b
    | (?i:\bn\w+\ (?:puedo|posso|peux|mogę)|kann\ ich\ .*nicht|ich\ kann|не\ могу|^as\ an\ ai\b)"""
)


def clean_model_title(text: str, max_length: int = DEFAULT_MAX_LENGTH, question: str = "") -> str:
    """Empty unless the reply plainly holds a title."""
    line = _title_line(without_reasoning(text).strip()[:2000])
    title = _STOP.sub("", line)
    is_sentence = line != title.rstrip("!") and not regex.match(r"\w+ing |How to |\w+ [A-Z]", title)
    is_short = 0 < len(_WORD.findall(_CODE.sub("", title))) <= (4 if is_sentence else 10)
    # The user's words and one more: "I will survive chords".
    said, asked = title.lower(), question.lower()
    is_quote = said.count(" ") > 2 and said.rpartition(" ")[0] in asked and said not in asked
    is_title = is_short and (is_quote or not _SPEECH.search(title))
    return clean_title(title, max_length) if is_title and MASK not in without_secrets(title) else ""


def is_off_task(title: str, question: str, answer: str) -> bool:
    """Whether it is the answer, a translation, or words given to say."""
    words, asked = _WORD.findall(title.lower()), _WORD.findall(question.lower())
    given = [answer, *regex.findall(rf"(?i){_ORDER}\K.+", question, overlapped=True)]
    if not all(word in asked and word in answer.lower() for word in words):  # else the topic
        given += regex.findall(_GIVEN, question, overlapped=True)
        given += asked + answer.split() if len(asked) > 4 else []
    is_off = words in (_WORD.findall(text.lower()) for text in given)
    is_off |= question.isascii() and bool(_FOREIGN.search(title)) and {*words}.isdisjoint(asked)
    is_foreign = len(_FOREIGN.findall(question)) > len(regex.findall("(?i)[a-z]", question))
    is_new = 2 * sum(word in question.lower() for word in words) <= len(words)
    return (is_off and len(asked) > 1) or (is_foreign and is_new and not _FOREIGN.search(title))


def _title_line(text: str) -> str:
    """The labelled line; else the first, unless it starts a list or prose."""
    if found := _JSON.match(text):
        with suppress(ValueError):
            text = json.loads(f'"{found[2]}"')
    lines = _EMPHASIS.sub(r"\2", _FRAME.sub("\n", text)).splitlines()
    lines = [*filter(None, map(_unwrapped, lines))]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if label := _LABEL.match(line):
            return _unwrapped(line[label.end() :]) or following
    goes_on = lines[1:] and (lines[1].startswith("2") or _STOP.search(lines[0]))
    return lines[0] if lines and not goes_on and all(map(_STOP.search, lines[2:])) else ""


def _unwrapped(line: str) -> str:
    wrapped = _WRAPPING.fullmatch(line := clean_title(line, 200))
    return _unwrapped(wrapped[1]) if wrapped else line
