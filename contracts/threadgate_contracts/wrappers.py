"""Parting a user's own words from what their app put around them."""

import re

_MAX_WRAPPERS = 20

# Apps put their context around the user's words, in tags that are snake_case or well known.
_WRAPPER = (
    r"([a-z]{1,30}(?:_[a-z]{1,30}){1,5}|system-reminder|system|context|memory|metadata"
    r"|instructions|(?:attachment|document|file|upload)s?)"
)
_OPENING_TAG = re.compile(rf"<{_WRAPPER}(?:\s[^<>]{{0,500}})?>", re.I)
_CLOSING_TAG = re.compile(rf"</{_WRAPPER}>", re.I)
_USERS_OWN = re.compile(r"user_(?:query|message|input|request|question|prompt)", re.I)
_OF_FILES = re.compile(r"attachment|document|file|upload", re.I)
_FILE_NAME = re.compile(r'(?<=name=")[^"<>]{1,200}|(?<![\w.-])[\w-][\w.-]{0,100}\.[a-z]\w{1,4}\b')
_TARGET = r'(?:[^()\s]++|\([^()\s]*+\))*+(?: "[^"\n]{0,200}")?\)?'
_IMAGE = re.compile(rf"!\[[^\[\]]{{0,200}}+\]\({_TARGET}")
_LINK = re.compile(rf"\[([^\[\]]{{1,200}}+)\]\((?:https?|data):{_TARGET}")
_INLINE_FILE = re.compile(r"data:[\w/+.-]{1,100}+;base64,[\w+/=]*")


def without_wrappers(text: str) -> tuple[str, list[str]]:
    """The user's own text, and the files that the wrappers name.

    Wrappers go only at the edges: a tag in the middle of a sentence is the user's.
    """
    files: list[str] = []
    for _ in range(_MAX_WRAPPERS):
        text = text.strip()
        wrapper = _leading_wrapper(text) or _trailing_wrapper(text)
        if wrapper is None:
            break
        tag, inside, outside = wrapper
        if _OF_FILES.search(tag[1]):
            files += _FILE_NAME.findall(f"{tag[0]} {inside[:300]}")[:1]
        text = inside if _USERS_OWN.fullmatch(tag[1]) else outside
    return text, files


def without_links(text: str) -> str:
    return _INLINE_FILE.sub(" ", _LINK.sub(lambda link: link[1], _IMAGE.sub(" ", text)))


def _leading_wrapper(text: str) -> tuple[re.Match[str], str, str] | None:
    if not (tag := _OPENING_TAG.match(text)):
        return None
    if tag[0].endswith("/>"):
        return tag, "", text[tag.end() :]
    inside, closed, outside = text[tag.end() :].partition(f"</{tag[1]}>")
    return (tag, inside, outside) if closed else None


def _trailing_wrapper(text: str) -> tuple[re.Match[str], str, str] | None:
    if not text.endswith(">") or not (end := _CLOSING_TAG.fullmatch(text, text.rfind("<"))):
        return None
    start = max(text.rfind(f"<{end[1]}>"), text.rfind(f"<{end[1]} "))
    tag = _OPENING_TAG.match(text, start) if start >= 0 else None
    return (tag, text[tag.end() : end.start()], text[:start]) if tag else None
