"""All that the index knows of one thread."""

from typing import Any, Literal

import msgspec

from threadgate_contracts import keys
from threadgate_contracts.precedence import Source
from threadgate_proxy.canonical import Json

JobState = Literal["pending", "running"]


class Row(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A row with no owner only keeps a slow read from bringing a thread back."""

    thread_id: str
    owner: str = ""
    # The Runtime's `updated_at`; empty once the thread is gone.
    stamp: str = ""
    created_at: str = ""
    runtime_status: str = "idle"
    metadata: Json = {}
    # The few state keys that lists show; None while the Runtime's row has no state.
    values: Json | None = None
    interrupts: Any = {}
    agent_id: str | None = None
    agent_name: str | None = None
    answered: bool = False
    last_message_id: str | None = None
    # When that message came. A run under way lifts the row above it, in the index only.
    settled_at: str = ""
    lifted_at: str = ""
    derived_title: str = ""
    job: JobState | None = None
    # Set as the row is saved.
    title: str | None = None
    title_source: Source | None = None
    version: int = 0

    @property
    def order_at(self) -> str:
        return max(self.settled_at, self.lifted_at)

    @property
    def status(self) -> str:
        return "busy" if self.lifted_at else self.runtime_status

    @property
    def pinned(self) -> bool:
        return self.metadata.get(keys.PINNED) is True

    @property
    def archived(self) -> bool:
        return self.metadata.get(keys.ARCHIVED) is True

    @property
    def temporary(self) -> bool:
        """A stateless run's thread: its owner may join the run, but no list shows it."""
        return self.metadata.get(keys.TEMPORARY) is True

    @property
    def listed(self) -> bool:
        return bool(self.owner and self.title and not self.temporary)


decode_row = msgspec.json.Decoder(Row).decode
