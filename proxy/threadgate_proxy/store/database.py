"""What a query needs of a database. Queries are written once, in SQL that both databases take."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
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

    # For search inside messages, which the two do not do quite alike.
    is_postgres: bool

    async def fetch_often(self, query: str, *values: object) -> Sequence[Record]:
        """A small read that many requests make, with texts and integers. As fresh as any other."""

    async def scan(self, query: str, *values: object) -> Sequence[Record]:
        """A read that may look through many rows. It holds up no `fetch`."""

    def transaction(self, locks: Iterable[str] = ()) -> AbstractAsyncContextManager[Transaction]:
        """Transactions that name the same lock take turns. Do no other I/O inside one."""

    async def listen(self, changed: Callable[[str | None], None]) -> None:
        """Reports others' announcements until cancelled; None means that any owner may be meant."""

    async def check_integrity(self) -> None: ...

    async def aclose(self) -> None: ...


class Notes:
    """The names under which the index keeps what outlasts a restart, beside its threads."""

    SETTINGS = "shape"
    DOWNTIMES = "downtimes"
    RUNTIME_HAS_AUTH = "runtime_has_auth"
    BEGUN_AT = "begun_at"
    # There while messages are searched: the last thread id that was queued for that, or `ALL`.
    TEXTS_QUEUED = "texts_queued"
    ACTIVE_AT = "active_at"
    POLLED_AT = "polled_at"
    POLLED_UP_TO = "seen_up_to"
    SWEPT_AT = "swept_at"
    SWEEP_PROGRESS = "sweep_progress"


class Values(list[object]):
    """The values of a query that is put together from parts."""

    def __call__(self, *values: object) -> str:
        """Adds values and returns their placeholders."""
        self.extend(values)
        return _placeholders(len(self) - len(values), len(self))


@lru_cache(256)
def _placeholders(after: int, last: int) -> str:
    return ", ".join(f"${number + 1}" for number in range(after, last))
