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

from threadgate_proxy.admin.terminal import Tally, progress
from threadgate_proxy.admin.walking import Walk, for_each
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.merge import merge
from threadgate_proxy.model.owner import Owner, is_allowed
from threadgate_proxy.model.titles import title_of
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.runtime.threads import RuntimeThread

EXPORTED = "Exported"
STATELESS = "Exported with no state, which the Runtime could not read"

# JSON allows these raw, but terminals obey them or readers take them for the end of a line.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


async def write_threads(walk: Walk, reader: Reader, owner: Owner, file: BinaryIO) -> Tally:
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

    with progress("Exporting", await walk.count(owner)) as bar:
        async for page in walk.pages(owner):
            await for_each(
                [t.thread_id for t in page], partial(_record, walk, reader, owner), write
            )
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


async def _record(walk: Walk, reader: Reader, owner: Owner, thread_id: str) -> Json | None:
    """None for a thread that has just been deleted or changed hands."""
    raw = await walk.runtime.find(f"/threads/{thread_id}", msgspec.Raw)
    thread = raw and msgspec.json.decode(raw, type=RuntimeThread)
    if not thread or not is_allowed(owner, walk.ownership.of(thread.metadata)):
        return None
    whole = msgspec.json.decode(raw)
    state = await threads.state_if_loadable(walk.runtime, thread_id, dict)
    # Where the thread's graph no longer loads, its row may still hold the conversation.
    values = (state or {}).get("values") or whole.get("values") or {}
    whole.pop("values", None)
    thread.values = msgspec.Raw(msgspec.json.encode(values))
    merged = merge(None, await reader.from_whole(thread), owner)
    title = title_of(merged, reader.max_title_length)
    return {
        "thread_id": thread_id,
        "title": title.text if title else None,
        "title_source": title.source if title else None,
        "unread": merged.unread,
        "folder": merged.folder,
        "thread": whole,
        "state": {**(state or {}), "values": values} if state or values else None,
    }
