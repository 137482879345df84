"""Finding the title in what a model wrote.

Models wrap a title in quotes, labels, Markdown and JSON, introduce it and explain it. A person's
title never comes through here, because a person means their quotes.
"""

import json

import regex

from threadgate_contracts.rules import DEFAULT_MAX_LENGTH, clean_title, without_reasoning

# A title that starts later than this in a reply is not worth finding.
_MAX_REPLY = 4000
_MAX_LINE = 500

_OTHER_OPENING_TAG = regex.compile(
    r"\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
)
_OTHER_CLOSING_TAG = regex.compile(
    r"\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
)
_MARKUP_BETWEEN_LINES = regex.compile(
    r"```(?:[\w-]*[ \t]*$|json)?|<\|\w+\|>|</s>|<end_of_turn>", regex.M
)

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_JSON_TITLE = regex.compile(rf"""[{{,]\s*["']?\w*title["']?\s*:\s*({_STRING})""", regex.I)
_JSON_LONE_STRING = regex.compile(
    rf"""\[\s*({_STRING})\s*[,\]]|\{{\s*(?!"error")(?:{_STRING})\s*:\s*({_STRING})\s*\}}"""
)
_JSON_START = regex.compile(r"""\{\s*(?:["'}]|\w+\s*:|$)|\[\s*(?:["{\]]|$)""")

_TITLE_WORD = (
    "title|titre|título|titolo|titel|tytuł|başlık|заголовок|название|назва|عنوان|العنوان|शीर्षक"
    "|标题|標題|タイトル|제목"
)
_QUALIFIER = "a|the|my|chat|conversation|thread|short|concise|good|suggested|possible|final"
_LABEL = regex.compile(
    rf"""[#*_\s]*(?:
        (?:(?:{_QUALIFIER})\ )*(?:{_TITLE_WORD})
        | (?:(?:sure|okay|ok|certainly)\W+)?here(?:['’]s|\ is)\ [^:]*\btitle\b[^:]*
    )[*_\ ]*[:：](?:[*_]+(?=\s|$))?
    | (?:(?:{_QUALIFIER})\ )+title\b[^:"“]*?\ (?:is|be)(?::|(?=\ ["“*]))""",
    regex.I | regex.X,
)
_BULLET = regex.compile(r"\A(?:#{1,6}|[-*•>]|\d[.)]) ")
_QUOTES = ('""', "''", "“”", "‘’", "„“", "„”", "””", "«»", "»«", "「」", "『』", "《》", "[]")
_REMARK = r"(?: \(\D[^()]*\)| [-–—] (?i:this|it|because)\b.*)"
_WRAPPED = [
    # An apostrophe inside a word does not close a quotation.
    *(
        regex.compile(rf"{left}((?:[^{left}{right}]|(?<=\w)['’](?=\w))*+){right}{_REMARK}?")
        for left, right in (map(regex.escape, pair) for pair in _QUOTES)
    ),
    regex.compile(r"\[([^\[\]]*+)\]\(\S*\)"),
    # Small models forget the closing mark, or run out of tokens before it.
    regex.compile(r'(?:["“«「]|\*\*(?=\p{Lu}))([^"“”«»「」*]*+)'),
    regex.compile(r"__?([^_]++)__?"),
    regex.compile(r"<(?:title|h\d|b|answer)>(.*)</\w+>", regex.I),
]
_EMPHASIS = regex.compile(r"(?<![\w*])(\*{1,3}|`)(?=[^\s*])([^*`]++)(?<=\S)\1(?![\w*])")
# A full stop, but not that of "U.S." or "..."; or a character that the token limit cut in half.
_ENDING = regex.compile(r"(?:(?<!\.\w?)[.。]|\ufffd)\Z")

_INTRODUCTION = regex.compile(r"(?:sure|okay|ok|certainly|of course|title)[!.,]?|.*[:：]", regex.I)
_NO_TITLE = regex.compile(
    r"(?:null|none|n/a|untitled)\Z"
    r"|(?:I['’]m sorry|I am sorry|sorry,|I apologi[sz]e|as an AI\b"
    r"|I (?:can['’]?t|cannot|won['’]t) (?:help|assist|provide|comply|generate|create))",
    regex.I,
)
_MEANINGFUL = regex.compile(r"[\p{L}\p{N}\p{So}]")


def clean_model_title(text: str, max_length: int = DEFAULT_MAX_LENGTH) -> str:
    """The clean title in a model's reply; "" if it holds none."""
    text = _OTHER_CLOSING_TAG.sub("</think>", _OTHER_OPENING_TAG.sub("<think>", text))
    text = _MARKUP_BETWEEN_LINES.sub("\n", without_reasoning(text).strip()[:_MAX_REPLY]).strip()
    title = _title_line(_from_json(text))
    return "" if _NO_TITLE.match(title) else clean_title(title, max_length)


def _from_json(text: str) -> str:
    """The title in JSON, read leniently because models write it loosely. Other text is kept."""
    found = _JSON_TITLE.search(text) or _JSON_LONE_STRING.match(text)
    if not found:
        return text
    string = found[found.lastindex or 1]
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        return string[1:-1].replace("\\'", "'")


def _title_line(text: str) -> str:
    lines = text.splitlines()
    start = next((i for i, line in enumerate(lines) if _LABEL.match(line)), 0)
    for line in lines[start:]:
        title = _unwrapped(clean_title(line, _MAX_LINE))
        if _JSON_START.match(title):
            return ""
        if _MEANINGFUL.search(title) and not _INTRODUCTION.fullmatch(title):
            return title
    return ""


def _unwrapped(line: str) -> str:
    """Peels wrappers, which come nested in any order."""
    while True:
        inner = _EMPHASIS.sub(r"\2", _BULLET.sub("", line))
        if label := _LABEL.match(inner):
            inner = inner[label.end() :].strip()
        for wrapper in _WRAPPED:
            if wrapped := wrapper.fullmatch(inner):
                inner = wrapped[1].strip()
        inner = _ENDING.sub("", inner).strip()
        if inner == line:
            return line
        line = inner
