"""All that the index knows of one thread."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct, field

from threadgate_contracts import keys
from threadgate_contracts.messages import derive_title, is_placeholder
from threadgate_contracts.precedence import Source
from threadgate_contracts.rules import clean_title
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.limits import MAX_TITLE_LENGTH
from threadgate_proxy.model.owner import NOBODY, Owner

JobState = Literal["pending", "running"]
# The status of a thread that the Runtime says it lacks, though the proxy did not delete it.
MISSING = "missing"
STATE_KEYS = (keys.TITLE, keys.TITLE_SOURCE, keys.SOURCE_AGENT_ID, keys.SOURCE_AGENT_NAME)


class Thread(Struct, frozen=True, omit_defaults=True, gc=False):
    """One with no owner only keeps a slow read from bringing a thread back.

    A field's `name` is the one under which format 1 stored it.
    """

    thread_id: str
    owner: Owner = NOBODY
    # The Runtime's, which any change moves. Empty once the thread is gone.
    updated_at: str = field(default="", name="stamp")
    created_at: str = ""
    # As of the last read; a run that has been admitted since makes it busy.
    runtime_status: str = "idle"
    metadata: Json = {}
    # The few state keys that lists show; None while the thread has no state.
    values: Json | None = None
    interrupts: Any = {}
    # It was paused with no interrupt when it last stood still.
    at_breakpoint: bool = False
    # The Runtime calls it interrupted only because its answer was stopped.
    was_stopped: bool = False
    agent_id: str | None = None
    agent_name: str | None = None
    # Its last message is an answer, or it has no messages to tell by.
    answered: bool = False
    # Some agents answer with a tool's result.
    ends_with_tool: bool = False
    first_message_id: str | None = None
    last_message_id: str | None = None
    # When the last finished turn began, and when the one under way did.
    finished_turn_at: str = field(default="", name="settled_at")
    open_turn_at: str = field(default="", name="lifted_at")
    # Goes up as a run or a state write is let onto it, and as that ends.
    admissions: int = 0
    # While it is busy: its `updated_at` and last message when it last stood still.
    before_run: tuple[str, str | None] | None = None
    # The latest run whose end has been dealt with.
    ended_run_id: str = ""
    derived_title: str = ""
    awaits_topic: bool = False
    # The checkpoint that the latest copy of a title into state made.
    title_copy_id: str = ""
    job: JobState | None = None
    # Set as it is saved.
    title: str | None = None
    title_source: Source | None = None
    # So that a thread that was changed and changed back differs from what sync read before.
    version: int = 0

    @property
    def exists(self) -> bool:
        return bool(self.updated_at)

    @property
    def last_message_at(self) -> str:
        return max(self.finished_turn_at, self.open_turn_at)

    @property
    def status(self) -> str:
        return "busy" if self.open_turn_at else self.runtime_status

    @property
    def graph_id(self) -> str | None:
        return self._text_at("graph_id") or None

    @property
    def pinned(self) -> bool:
        return self.metadata.get(keys.PINNED) is True

    @property
    def archived(self) -> bool:
        return self.metadata.get(keys.ARCHIVED) is True

    @property
    def folder(self) -> str | None:
        name = self._text_at(keys.FOLDER)
        return (name and clean_title(name, MAX_TITLE_LENGTH)) or None

    @property
    def unread_at(self) -> str:
        return self._text_at(keys.UNREAD_AT)

    @property
    def unread(self) -> bool:
        return self.unread_at > self._text_at(keys.READ_AT)

    @property
    def last_still(self) -> tuple[str, str | None]:
        return self.before_run or (self.updated_at, self.last_message_id)

    @property
    def has_unseen_end(self) -> bool:
        """It was busy, is so no longer, and how it ended has yet to be looked at."""
        return bool(self.owner and self.before_run and self.status != "busy")

    @property
    def temporary(self) -> bool:
        """A stateless run's thread: its owner may join the run, but no list shows it."""
        return self.metadata.get(keys.TEMPORARY) is True

    @property
    def listed(self) -> bool:
        return bool(self.owner and self.title and not self.temporary)

    def _text_at(self, key: str) -> str:
        value = self.metadata.get(key)
        return value if isinstance(value, str) else ""


class Opening(NamedTuple):
    """The title that a conversation's first messages give it."""

    title: str = ""
    awaits_topic: bool = False

    @classmethod
    def of(cls, messages: object, max_length: int) -> Self:
        title = derive_title(messages, max_length)
        return cls(title, bool(title) and is_placeholder(title, messages, max_length))


@dataclass
class Snapshot:
    """What one read of the Runtime says of a thread."""

    thread_id: str
    created_at: str
    updated_at: str
    status: str
    metadata: Json
    # None from a Runtime whose rows never have them.
    interrupts: Json | None
    values: Json | None
    first_message_id: str | None
    last_message_id: str | None
    # Who spoke last; empty where there are no messages.
    speaker: str
    # None if the first messages were not read.
    opening: Opening | None


def kept_id(message_id: object) -> str | None:
    """A client chooses its messages' ids, and one of them rides in metadata."""
    return message_id[-64:] if isinstance(message_id, str) else None
