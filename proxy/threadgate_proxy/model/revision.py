"""A revision stands for an owner's whole list at one time: ETag, change cursor and event id."""

import re
import secrets
import time
from typing import NamedTuple

from threadgate_proxy.model.errors import Invalid, Outdated


class RevisionTooOld(Outdated):
    def __init__(self) -> None:
        super().__init__("That revision is too old: fetch the list again.")


class Revision(NamedTuple):
    # Drawn anew with the owner's row, so that no revision of a rebuilt index passes for ours.
    epoch: str
    number: int
    # Deletions up to this number are forgotten.
    oldest_number: int
    # Until when lists wait for a run that has ended to reach the index.
    wait_until: float | None

    def text(self, number: int | None = None) -> str:
        return f"{self.epoch}.{self.number if number is None else number}"

    def number_of(self, earlier: str) -> int:
        match = re.fullmatch(r"([0-9a-z]+)\.([0-9]{1,18})", earlier)
        if not match:
            raise Invalid("That is not a revision: send one as a list or an event gave it.")
        if match[1] != self.epoch or not self.oldest_number <= int(match[2]) <= self.number:
            raise RevisionTooOld
        return int(match[2])


def new_epoch() -> str:
    return secrets.token_hex(6)


def number_for_now() -> int:
    """Numbers keep up with the clock, so that none is issued twice even if commits are lost."""
    return time.time_ns() // 1000
