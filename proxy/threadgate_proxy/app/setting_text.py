"""Settings as people type them. What could be taken for something else is refused."""

import json
import re
from typing import Any

QUOTES = "\"'`“”„‘’‚«»"


def check_plain(text: str) -> None:
    if text != text.strip(QUOTES):
        raise ValueError("has a quote as part of its value: remove it")
    if re.search(r"\s#", text):
        raise ValueError("has a comment as part of its value: give the comment a line of its own")
    if not text.isprintable():
        raise ValueError("holds a line break or an invisible character")


def split(text: str, *, items_have_spaces: bool) -> Any:
    advice = 'separate items by commas (a,b), or write a JSON list (["a b","c"])'
    if text.startswith("["):
        try:
            return json.loads(text)
        except ValueError:
            raise ValueError(f"is not valid JSON: {advice}") from None
    items = [item.strip() for item in text.split(",") if item.strip()]
    for item in items:
        check_plain(item)
        if ";" in item or (" " in item and not items_have_spaces):
            raise ValueError(f"has a space or a semicolon in an item: {advice}")
    if text and not items:
        raise ValueError("lists nothing")
    return items


def check_number(text: str) -> None:
    if re.fullmatch(r"\+?[1-9]\d{0,2}([., ]\d{3})+", text):
        raise ValueError("may be thousands or a fraction: write 12000 or 12.5, not 12.000")


def check_secret(text: str) -> None:
    """It may hold anything but quotes around it."""
    if re.fullmatch(f"[{QUOTES}].*[{QUOTES}]", text):
        raise ValueError("has quotes as part of its value: remove them")
