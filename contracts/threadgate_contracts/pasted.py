"""What pasted code or a log can give to a title, when the words around it say too little."""

import re

from threadgate_contracts.prose import EDGE, EDGE_LINES
from threadgate_contracts.redaction import start_without_secrets
from threadgate_contracts.small_talk import is_small_talk

_MAX_LINE = 400

_FENCE = re.compile(r"```(?:[\w+#-]*$)?", re.M)
_DEFINED = re.compile(
    r"^[ \t]*(?:[\w:<>*]+ ){0,3}?(?:def|class|fn|func|function|struct|void|int) "
    r"(?!main|_|init)(\w{4,})(?= ?[({:<])",
    re.M | re.ASCII,
)
_ERROR = re.compile(r"[\w. ]{0,80}(?:Error|Exception): ")
_IMPORT = re.compile(r"(?:import|from|using|package|#include) |#!")


def subject_in_code(text: str, request: str) -> list[str]:
    """What the code defines, or how it starts. A question about code above it needs neither."""
    start = text[:EDGE]
    comes_first, is_question = request in start.partition("\n")[0], request.endswith("?")
    if (comes_first or not is_question) and (names := _DEFINED.findall(start)):
        return [", ".join(list(dict.fromkeys(names))[:3])]
    line = telling_line(text.partition(request)[2]) if comes_first and not is_question else ""
    return [line] if line else []


def telling_line(text: str) -> str:
    """The line that names an error; or else the first ones, less imports."""
    end = text[EDGE:][-EDGE:].partition("\n")[2]
    lines = _FENCE.sub("", f"{text[:EDGE]}\n{end}").splitlines()
    has_error = "Error" in text or "Exception" in text
    error = next(filter(_ERROR.match, lines), "") if has_error else ""
    return start_without_secrets(error or _first_lines(lines), _MAX_LINE)


def _first_lines(lines: list[str]) -> str:
    first = [line for line in lines[: 2 * EDGE_LINES] if not is_small_talk(line)]
    return " ".join([line for line in first if not _IMPORT.match(line)] or first)
