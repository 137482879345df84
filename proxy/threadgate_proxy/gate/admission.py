"""Letting a run onto a thread, whichever way it came."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import aiohttp

from threadgate_contracts.messages import derive_title
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Refusal
from threadgate_proxy.gate import rewrite, threads
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import send
from threadgate_proxy.runtime.client import NoAnswer
from threadgate_proxy.sync.turns import Turn


@dataclass
class Admission:
    """End each with `close`, after `accept` or `reject` if the Runtime's answer is known."""

    call: Call
    turn: Turn
    is_new_thread: bool
    has_message: bool
    derived_title: str

    @classmethod
    async def open(cls, call: Call, thread_id: str, run: Json, *, may_create: bool) -> Self:
        """Completes the checked `run` with what it needs to know of its thread."""
        settings = call.services.settings
        metadata = {**run["config"]["metadata"], **run["metadata"]}
        is_new = may_create and await threads.claim(call, thread_id, metadata)
        if not may_create:
            await call.services.mirror.owned(thread_id, call.user)
        turn, row = await call.services.turns.admit(thread_id, call.user)
        rewrite.pass_titles(run, row)
        rewrite.continue_from_head(run, row)
        given = run.get("input")
        messages = given.get(settings.messages_key) if isinstance(given, dict) else None
        title = "" if row.title else derive_title(messages, settings.title_max_length)
        return cls(call, turn, is_new, bool(messages), title)

    async def accept(self) -> None:
        self.turn.has_message = self.has_message
        await self.call.services.turns.accepted(self.turn, self.derived_title)

    async def reject(self) -> None:
        await self.call.services.turns.withdraw(self.turn)
        if self.is_new_thread:
            await threads.unclaim(self.call, self.turn.mark.thread_id)

    def close(self) -> None:
        self.call.services.turns.watch(self.turn)


@contextmanager
def never_resent() -> Iterator[None]:
    """SDKs send a request again after any 5xx or a broken connection, but not after a 409."""
    try:
        yield
    except NoAnswer:
        detail = "The Runtime did not answer, but may have taken the run: check before resending."
        raise Refusal(409, detail) from None


async def send_run(call: Call, body: object, *, to: str | None = None) -> aiohttp.ClientResponse:
    """A Runtime that is shutting down answers 500 for runs that it has taken. Only 503 means no."""
    upstream = await send(call, body, to=to)
    if upstream.status >= 500 and upstream.status != 503:
        upstream.close()
        raise NoAnswer
    return upstream
