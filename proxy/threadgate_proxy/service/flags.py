"""What a user sets on a row of the list, beside its title."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from threadgate_contracts import keys
from threadgate_contracts.rules import clean_title
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.limits import MAX_TITLE_INPUT
from threadgate_proxy.model.merge import facts_for_reading
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.service.facts import Facts


class Flags(Struct, forbid_unknown_fields=True):
    """Any of them. `seen` is the `updated_at` of the preview that was read."""

    pinned: bool | UnsetType = UNSET
    archived: bool | UnsetType = UNSET
    unread: bool | UnsetType = UNSET
    seen: str | UnsetType = UNSET
    folder: Annotated[str, Meta(max_length=MAX_TITLE_INPUT)] | UnsetType | None = UNSET


@dataclass
class Flagging:
    facts: Facts
    max_length: int

    async def set(self, caller: Caller, thread: Thread, flags: Flags) -> Thread:
        if flags.seen is not UNSET and (
            flags.unread is not False or not canonical.time(flags.seen)
        ):
            raise Invalid('`seen` is a preview\'s `updated_at`, and goes with `"unread": false`.')
        if flags == Flags():
            raise Invalid("Give `pinned`, `archived`, `unread` or `folder`.")
        given = {keys.PINNED: flags.pinned, keys.ARCHIVED: flags.archived}
        metadata: Json = {key: value or None for key, value in given.items() if value is not UNSET}
        if flags.folder is not UNSET:
            metadata[keys.FOLDER] = folder_name(flags.folder or "", self.max_length) or None
        if flags.unread is True and not thread.unread:
            metadata |= {keys.UNREAD_AT: thread.updated_at, keys.READ_AT: None}
        if (
            flags.unread is False
            and (canonical.time(flags.seen) or thread.unread_at) >= thread.unread_at
        ):
            metadata |= facts_for_reading(thread)
        return await self.facts.write(thread, metadata, caller) if metadata else thread


def folder_name(given: str, max_length: int) -> str:
    if not (name := clean_title(given, max_length)) and given:
        raise Invalid("The folder's name is empty.", "empty_title")
    return name
