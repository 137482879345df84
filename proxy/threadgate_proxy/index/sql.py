"""What a query needs of a database. Queries are written once, in SQL that both databases take."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

Record = Sequence[Any]


class Sql(Protocol):
    async def fetch(self, query: str, *values: object) -> Sequence[Record]:
        """Runs one statement, with `values` for `$1`, `$2` and so on."""


class Transaction(Sql, Protocol):
    async def many(self, query: str, rows: Sequence[Record]) -> None: ...

    async def announce(self, owners: Sequence[str]) -> None:
        """Tells other processes, on commit, that these owners' rows changed."""


class Database(Sql, Protocol):
    """Its own `fetch` is for reading. Failures are raised as `Unavailable`."""

    def transaction(self, locks: Iterable[str] = ()) -> AbstractAsyncContextManager[Transaction]:
        """Transactions that name the same lock take turns. Do no other I/O inside one."""

    async def listen(self, changed: Callable[[str | None], None]) -> None:
        """Reports others' announcements until cancelled; None means that any owner may be meant."""

    async def close(self) -> None: ...


class Values(list[object]):
    """The values of a query that is put together from parts."""

    def __call__(self, *values: object) -> str:
        """Adds values and returns their placeholders."""
        first = len(self) + 1
        self.extend(values)
        return ", ".join(f"${number}" for number in range(first, len(self) + 1))
