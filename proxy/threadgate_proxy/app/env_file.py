"""Reading `.env`, which other programs share. Their lines matter only if they hide one of ours."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from dotenv.parser import Binding, parse_stream
from dotenv.variables import Variable, parse_variables

from threadgate_proxy.app.settings import PREFIX

# A line that was meant to set one of ours, in the manner of some shell, YAML or JSON.
MEANT = re.compile(rf"^[^\w#\n]*(?:(?:export|setx?|env)[^\w#\n]+)?({PREFIX}\w*)", re.I | re.M)
ASSIGNED = re.compile(rf"^[^#\n]*\s({PREFIX}\w+)=", re.M)
REFERENCE = re.compile(r"\$(\{.*\}|\(.*\)|[A-Z_][A-Z0-9_]*)")


class Line(NamedTuple):
    """With a `fault`, the name is only how the line begins, and may run on into a secret."""

    number: int
    name: str
    value: str = ""
    fault: str = ""


def read_lines(path: Path) -> Iterator[Line]:
    """Yields every program's lines. A fault's text never holds a part of the file."""
    try:
        # Another program's comment may be in any encoding.
        text = path.read_text("utf-8-sig", "surrogateescape")
    except FileNotFoundError, IsADirectoryError:  # a virtual environment may have this name
        return
    if "\0" in text:
        yield Line(1, PREFIX, fault="the file is not UTF-8 text: save it again as UTF-8")
        return
    variables, left_empty = dict(os.environ), ""
    for binding in parse_stream(io.StringIO(text)):
        written = binding.original.string.lstrip()
        number = binding.original.line + binding.original.string.removesuffix(written).count("\n")
        is_ours = MEANT.match(written) or (binding.error and ASSIGNED.search(written))
        name = is_ours[1] if is_ours else binding.key or re.split(r"\W", written)[0]
        if _swallows(binding, written):
            fault = "runs on into another setting: close its quote, or end the line"
            yield Line(number, name if is_ours else PREFIX, fault=fault)
        elif binding.key and binding.value is None and left_empty and not is_ours:
            yield Line(number - 1, left_empty, fault="its value is on the next line: join them")
        elif binding.value is None or binding.key != name:
            yield Line(number, name, fault="write it as NAME=value, and close any quote")
        else:
            line = _expanded(Line(number, name, binding.value), _quote(written), variables)
            if not line.fault:
                variables[name] = line.value
            yield line
        left_empty = name if is_ours and binding.value == "" else ""


def _quote(written: str) -> str:
    first = written.partition("=")[2].lstrip()[:1]
    return first if first in ("'", '"') else ""


def _swallows(binding: Binding, written: str) -> bool:
    later_lines = written.partition("\n")[2]
    if MEANT.search(later_lines):
        return True
    if MEANT.match(written) and re.search(r"^[A-Z_]+=", later_lines, re.M):
        return True
    return not _quote(written) and bool(re.search(rf"{PREFIX}\w+=", binding.value or ""))


def _expanded(line: Line, quote: str, variables: Mapping[str, str]) -> Line:
    """Fills in `${NAME}`, except between single quotes, as a shell and Docker Compose do."""
    parts = list(parse_variables(line.value))
    named = [part for part in parts if isinstance(part, Variable)]
    if re.search("[\udc80-\udcff]", line.value):
        return line._replace(fault="is not UTF-8 text: save the file again as UTF-8")
    if quote == "'":
        # python-dotenv alone would fill these in, so their writer may mean either.
        if REFERENCE.fullmatch(line.value) or any(part.name in variables for part in named):
            return line._replace(fault='names a variable in single quotes: write "${NAME}"')
        return line
    if any(part.default is None and part.name not in variables for part in named):
        fault = "names a ${VARIABLE} that is not set: set it, or put plain text in single quotes"
        return line._replace(fault=fault)
    if not named and (REFERENCE.fullmatch(line.value) or re.search(r"\$\{.*\}", line.value)):
        return line._replace(fault="only ${NAME} and ${NAME:-default} are filled in")
    value = "".join(part.resolve(variables) for part in parts)
    if not value and any(part.default is None for part in named):
        return line._replace(fault="names a ${VARIABLE} that is empty: set it, or write ${NAME:-}")
    return line._replace(value=value)
