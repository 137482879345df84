"""A thread's earlier states, newest first, with no more than a few of them in memory."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

import msgspec
from msgspec import Raw

from threadgate_proxy.common.pacing import paced
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.runtime.client import Headers, Runtime
from threadgate_proxy.runtime.outcomes import OddAnswer, TooLong
from threadgate_proxy.runtime.threads import STATE_SECONDS

STATES_BYTES = 48 * MEGABYTE
MAX_STATES = 100

# A state's members, not decoded.
Members = dict[str, Raw]


def member(state: Members, name: str) -> Any:
    return msgspec.json.decode(state.get(name) or b"null")


def checkpoint_id(state: Members, name: str = "checkpoint") -> str | None:
    found: str | None = (member(state, name) or {}).get("checkpoint_id")
    return found


async def members_of(raw: Raw) -> Members:
    with suppress(msgspec.DecodeError):
        return dict(await paced(len(raw), msgspec.json.decode, raw, type=Members))
    raise OddAnswer


async def states(
    runtime: Runtime, thread_id: str, start: str | None, caller: Headers | None, expected: int
) -> AsyncGenerator[Members]:
    """From the checkpoint `start`, or the newest. `expected` is how many the reader may want."""
    # Ids grow with time. Only in a query do all Runtimes take `before` in the same form.
    before = start and str(UUID(int=min(UUID(start).int + 1, 2**128 - 1)))
    limit = min(expected, MAX_STATES)
    while True:
        query = urlencode({"limit": limit, **({"before": before} if before else {})})
        try:
            page: list[Raw] = await runtime.call(
                "GET",
                f"/threads/{thread_id}/history?{query}",
                answer=list[Raw],
                caller=caller,
                seconds=STATE_SECONDS,
                most_bytes=STATES_BYTES if limit > 1 else None,
            )
        except TooLong as error:
            if limit == 1:
                raise
            limit = max(1, min(limit - 1, limit * STATES_BYTES // error.length))
            continue
        asked_before = before
        for raw in page:
            state = await members_of(raw)
            if (id_ := checkpoint_id(state)) and (not before or id_ < before):
                before = id_
                yield state
                if not checkpoint_id(state, "parent_checkpoint"):
                    return
        if before == asked_before:  # a short page proves nothing
            return
