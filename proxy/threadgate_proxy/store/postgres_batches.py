"""Reads that one pass of the loop asks for share a statement, as a round trip costs the most."""

import asyncio
import re
from functools import lru_cache
from typing import NamedTuple

from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.store.database import Record, Sql

_ARRAY_OF = {str: "text[]", int: "bigint[]", bool: "bigint[]"}


class _Batch(NamedTuple):
    # By the values that they were asked for with.
    answers: dict[Record, list[Record]]
    # It gives its failure, since a shield logs one that is raised after a reader has left.
    done: asyncio.Task[ApiError | None]


class Batches:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._waiting: dict[str, _Batch] = {}

    async def fetch(self, query: str, values: Record) -> list[Record]:
        if not (batch := self._waiting.get(query)):
            batch = self._waiting[query] = _Batch({}, asyncio.create_task(self._send(query)))
        answer = batch.answers.setdefault(values, [])
        if failure := await asyncio.shield(batch.done):
            raise failure
        return answer

    async def _send(self, query: str) -> ApiError | None:
        answers = self._waiting.pop(query).answers
        columns, in_order = list(zip(*answers, strict=True)), list(answers.values())
        statement = _for_many(query, *(_ARRAY_OF[type(column[0])] for column in columns))
        try:
            for record in await self._sql.fetch(statement, *columns):
                in_order[record[0]].append(record[1:])
        except ApiError as failure:
            return failure
        return None


@lru_cache(256)
def _for_many(query: str, *types: str) -> str:
    """Inside a SELECT, an array's length is hidden from the planner, which so plans only once."""
    arrays = ", ".join(f"(SELECT ${n}::{kind})" for n, kind in enumerate(types, 1))
    names = ", ".join(f"value_{n}" for n in range(1, len(types) + 1))
    one = re.sub(r"\$(?=\d)", "asked.value_", query)
    return f"""
        SELECT asked.place - 1, found.* FROM unnest({arrays}) WITH ORDINALITY asked({names}, place),
        LATERAL ({one}) found
    """
