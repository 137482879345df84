"""Reading a CSV of thread ids and users, as a script or a spreadsheet saved it."""

import csv
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from threadgate_proxy.admin.terminal import printable
from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import Invalid, SetupError
from threadgate_proxy.model.owner import MAX_NAME_LENGTH, Owner, in_words, is_name, owner_named

DELIMITERS = ",;\t"
HEADER_WITHIN_LINES = 50
MAX_PROBLEMS = 10
SHOWN_LENGTH = 60

_THREAD_COLUMN = re.compile(r"(thread|conversation)(id)?")
_USER_COLUMN = re.compile(r"(user|owner)(id)?|sub")
_TENANT_COLUMN = re.compile(r"tenant(id)?")
# How a spreadsheet is told to leave a value alone.
_LITERAL = re.compile(r'="(.+)"')
_SPOILT = {
    "a number that a spreadsheet has rounded or reformatted": re.compile(
        r"""\d+([.,]\d+)?[Ee][+-]\d+ | \d+[.,]\d+[Ee]\d+  # 1.2E+15
        | \d+[.,]0+ | \d{1,3}([,.' ’]\d{3})+([.,]0+)?     # 42.0 and 1,234
        | \d{15}0{3,}                                     # spreadsheets keep 15 digits
        """,
        re.VERBOSE,
    ),
    "a number typed in full-width digits": re.compile(r"[0-9]*[\uff10-\uff19]\d*"),
    "a date that a spreadsheet has made of an id": re.compile(
        r"\d\d?[/.]\d\d?[/.]\d{4}|\d\d?-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(-\d+)?"
    ),
    "a formula, an error or a mark for no value": re.compile(
        r"[='].*|#+|#N/A|#[A-Z/0]+[!?]|NULL|null|None|NaN|nan|N/A|n/a|\\N|-"
    ),
}


class Entry(NamedTuple):
    thread_id: str
    user: Owner
    line: int


class _Layout(NamedTuple):
    delimiter: str
    thread_column: int
    user_column: int
    width: int
    # The header and the lines above it.
    lines_to_skip: int = 0
    header: list[str] | None = None
    tenant_column: int | None = None


class Problems:
    """Gathers a file's faults, so that one round of corrections is enough."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: list[str] = []

    def add(self, line: int, cause: object) -> None:
        self._lines.append(printable(f"{self._path}, line {line}: {cause}"))
        if len(self._lines) == MAX_PROBLEMS:
            self._lines.append("There may be more.")
            self.raise_any()

    def raise_any(self) -> None:
        if self._lines:
            raise SetupError("\n".join([*self._lines, "Nothing was changed."]))


class Owners:
    """The entries, one a thread. They wait in a temporary database, so the file can be any size."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.count = 0
        database.execute("CREATE TABLE entries (thread_id TEXT PRIMARY KEY, user TEXT, line INT)")

    def add(self, entry: Entry) -> None:
        query = "SELECT user, line FROM entries WHERE thread_id = ?"
        earlier = self._database.execute(query, [entry.thread_id]).fetchone()
        if earlier is None:
            self._database.execute("INSERT INTO entries VALUES (?, ?, ?)", entry)
            self.count += 1
        elif earlier[0] != entry.user:
            raise Invalid(
                f"gives thread {entry.thread_id} to {_shown(in_words(entry.user))}, "
                f"but line {earlier[1]} gives it to {_shown(in_words(earlier[0]))}."
            )

    def __iter__(self) -> Iterator[Entry]:
        return map(Entry._make, self._database.execute("SELECT * FROM entries ORDER BY rowid"))


@contextmanager
def read_owners(path: Path) -> Iterator[Owners]:
    """Raises `SetupError` unless every line is sound."""
    problems = Problems(path)
    with closing(sqlite3.connect("")) as database:
        owners = Owners(database)
        try:
            # Bytes that are not UTF-8 come through as surrogates, so that their line can be named.
            with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                _read(_utf8_lines(file, problems), owners, problems)
        except OSError as error:
            raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
        problems.raise_any()
        if not owners.count:
            raise SetupError(f"{path} names no thread: each line needs a thread id and a user.")
        yield owners


def _utf8_lines(file: TextIO, problems: Problems) -> Iterator[str]:
    for number, line in enumerate(file, 1):
        if re.search(r"[\x00\udc80-\udcff]", line):
            problems.add(number, "is not UTF-8 text: save the file as “CSV UTF-8”.")
            problems.raise_any()
        yield line


def _read(lines: Iterator[str], owners: Owners, problems: Problems) -> None:
    top = list(islice(lines, HEADER_WITHIN_LINES))
    layout = _layout(top, problems)
    body = chain(top[layout.lines_to_skip :], lines)
    reader = csv.reader(body, delimiter=layout.delimiter, skipinitialspace=True)
    line = layout.lines_to_skip + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            try:
                if any(cells) and cells != layout.header:
                    owners.add(_entry(cells, layout, line))
            except Invalid as error:
                problems.add(line, error)
            line = layout.lines_to_skip + reader.line_num + 1
    except csv.Error:
        problems.add(line, "has a quotation mark that is never closed.")


def _layout(top: list[str], problems: Problems) -> _Layout:
    """By the header, if one comes before the first thread id. Else: thread id, then user."""
    for number, line in enumerate(top, 1):
        for delimiter in DELIMITERS:
            cells = _cells(line, delimiter)
            threads, users = _columns(cells, _THREAD_COLUMN), _columns(cells, _USER_COLUMN)
            if threads and users:
                tenants = _columns(cells, _TENANT_COLUMN)
                if len(threads) + len(users) > 2 or len(tenants) > 1:
                    names = ", ".join(_shown(cells[column]) for column in threads + users + tenants)
                    problems.add(number, f"has the columns {names}: keep one of each kind.")
                    problems.raise_any()
                return _Layout(delimiter, threads[0], users[0], len(cells), number, cells, *tenants)
            if len(cells) > 1 and any(map(_thread_id, cells)):
                return _Layout(delimiter, 0, 1, 2)
    return _Layout(DELIMITERS[0], 0, 1, 2)


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        record = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in record]
    return []


def _columns(cells: list[str], name: re.Pattern[str]) -> list[int]:
    return [n for n, cell in enumerate(cells) if name.fullmatch(re.sub(r"[\W_]", "", cell.lower()))]


def _entry(cells: list[str], layout: _Layout, line: int) -> Entry:
    hint = "" if layout.header else " With no header `thread_id,user`, the columns are just those."
    if any("\n" in cell for cell in cells[layout.user_column :][:1]):
        raise Invalid("the user runs over several lines: is a quotation mark not closed?")
    if any(cells[layout.width :]):
        raise Invalid(f"has more than {layout.width} columns.{hint}")
    cells = cells + [""] * layout.width
    thread_id = _thread_id(cells[layout.thread_column])
    if thread_id is None:
        raise Invalid(f"{_shown(cells[layout.thread_column])} is not a thread id (a UUID).{hint}")
    if not (user := cells[layout.user_column]):
        raise Invalid("names no user: give one, or remove the line.")
    tenant = "" if layout.tenant_column is None else cells[layout.tenant_column]
    owner = owner_named(_name(user, "user"), tenant and _name(tenant, "tenant"))
    return Entry(thread_id, owner, line)


def _thread_id(cell: str) -> str | None:
    literal = _LITERAL.fullmatch(cell)
    with suppress(Invalid):
        return canonical.uuid(literal[1] if literal else cell.removeprefix("'"), "thread_id")
    return None


def _name(cell: str, what: str) -> str:
    """A wrong guess would give a conversation to a stranger, so a doubtful id is refused."""
    literal = _LITERAL.fullmatch(cell)
    name = literal[1] if literal else cell
    if not is_name(name) or not name.isprintable() or "\ufffd" in name:
        raise Invalid(
            f"the {what} {_shown(name)} holds an invisible or broken character, "
            f"or more than {MAX_NAME_LENGTH} characters."
        )
    for kind, pattern in _SPOILT.items():
        if not literal and pattern.fullmatch(name):
            raise Invalid(
                f"the {what} {_shown(name)} looks like {kind}. Fill the column again, formatted as "
                f'text; or, if this is the real id, write it as ="{name}".'
            )
    return name


def _shown(cell: str) -> str:
    return f"`{cell[:SHOWN_LENGTH]}{'…' if len(cell) > SHOWN_LENGTH else ''}`"
