"""A user's threads as JSON Lines, straight from the Runtime."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import msgspec

from threadgate_contracts import keys
from threadgate_contracts.precedence import shown_title
from threadgate_proxy.admin.common import count_threads, for_each, pages
from threadgate_proxy.admin.terminal import Tally, progress
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import SetupError
from threadgate_proxy.runtime.client import Refused
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.services import Services
from threadgate_proxy.sync.merge import merge, owner_of

EXPORTED = "Exported"
STATELESS = "Exported with no state, which the Runtime could not read"

# JSON allows these raw, but terminals obey them or readers take them for the end of a line.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


async def write_threads(services: Services, user: str, file: BinaryIO) -> Tally:
    tally = Tally()

    def write(record: Json | None) -> None:
        bar.update()
        if record:
            text = msgspec.json.encode(record).decode()
            file.write(_CONTROLS.sub(lambda c: f"\\u{ord(c[0]):04x}", text).encode() + b"\n")
            if record["state"] is None:
                tally.add(STATELESS, record["thread_id"])
            else:
                tally.add(EXPORTED)

    with progress("Exporting", await count_threads(services, user)) as bar:
        async for page in pages(services, user):
            await for_each([t.thread_id for t in page], partial(_record, services, user), write)
    file.flush()
    return tally


@contextmanager
def private_output(path: Path | None) -> Iterator[BinaryIO]:
    """The file appears only once it is complete, and only its owner can read it."""
    try:
        if path is None:
            yield sys.stdout.buffer
            return
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise SetupError(f"{path} is not a plain file: leave out --output, and redirect.")
        with TemporaryDirectory(prefix=".threadgate-", dir=target.parent) as folder:
            draft = Path(folder, "export")
            with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
                yield file
            draft.replace(target)
    except BrokenPipeError:
        raise  # the reader has seen enough, and click ends quietly
    except OSError as error:
        raise SetupError(f"{path or 'The output'} cannot be written: {error.strerror}.") from None


async def _record(services: Services, user: str, thread_id: str) -> Json | None:
    """None for a thread that has just been deleted or changed hands."""
    settings = services.settings
    whole = await services.runtime.find(f"/threads/{thread_id}", answer=dict)
    if (
        whole is None
        or owner_of(thread := msgspec.convert(whole, Thread), settings.owner_key) != user
    ):
        return None
    state = await _state(services, thread_id, whole.pop("values", None))
    thread.values = state and state.get("values")
    row = merge(None, await services.reader.from_whole(thread), settings.owner_key)
    metadata = {**row.metadata, keys.DERIVED_TITLE: row.derived_title}
    title = shown_title(metadata, row.values or {}, settings.title_max_length)
    return {
        "thread_id": thread_id,
        "title": title.text if title else None,
        "title_source": title.source if title else None,
        "thread": whole,
        "state": state,
    }


async def _state(services: Services, thread_id: str, row_values: object) -> Json | None:
    """Where the thread's graph no longer loads, its row may still hold the conversation."""
    try:
        state: Json = await services.runtime.call("GET", f"/threads/{thread_id}/state", answer=dict)
    except Refused as refusal:
        if refusal.answered not in (400, 404, 500):
            raise
        return {"values": row_values} if row_values else None
    return {**state, "values": state.get("values") or row_values or {}}
