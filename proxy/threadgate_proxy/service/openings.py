"""What a run's message does to its thread's title: it gives the first, or an edit replaces it."""

from dataclasses import dataclass
from typing import NamedTuple

from threadgate_contracts import keys
from threadgate_contracts.messages import has_topic, is_first_turn
from threadgate_contracts.values import conversation_in
from threadgate_proxy.common.large_json import Unopened, abridged
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.merge import with_opening
from threadgate_proxy.model.thread import Opening, Thread, kept_id
from threadgate_proxy.model.titles import takes_model_title
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.service.facts import Facts
from threadgate_proxy.store import jobs
from threadgate_proxy.store.index import Index

MAX_IDS = 100


class Said(NamedTuple):
    """What is kept of a run's input while it lasts."""

    opening: Opening = Opening()
    has_message: bool = False
    message_ids: tuple[str, ...] = ()
    # Its message has the id of the thread's first.
    replaces_first: bool = False
    # The checkpoint that it goes on from, and the thread's first message until then.
    fork: tuple[str, str | None] | None = None

    @property
    def may_be_edit(self) -> bool:
        return self.replaces_first or self.fork is not None


@dataclass
class Openings:
    index: Index
    assistants: Assistants
    facts: Facts
    messages_key: str
    max_length: int

    async def read(self, run: Json, thread: Thread) -> Said:
        given = run.get("input")
        messages = given.get(self.messages_key) if isinstance(given, dict) else None
        if not messages:  # then state will tell better
            texts = None if thread.title else conversation_in(given, self.messages_key)
            return Said(Opening.of(texts, self.max_length)._replace(awaits_topic=True))
        if isinstance(messages, Unopened):
            messages = await abridged(messages.raw, threads.MESSAGES_BYTES)
        listed = messages if isinstance(messages, list) else [messages]
        ids = [m.get("id") for m in listed[:MAX_IDS] if isinstance(m, dict)]
        said = Said(
            has_message=True,
            message_ids=tuple(i for i in ids if isinstance(i, str) and i.isprintable()),
        )
        if not thread.title or thread.awaits_topic:
            return said._replace(opening=Opening.of(messages, self.max_length))
        replaces_first = bool(ids and ids[0]) and kept_id(ids[0]) == thread.first_message_id
        checkpoint_id = rewrite.named_checkpoint(run)
        if (replaces_first or checkpoint_id) and is_first_turn(messages):
            return said._replace(
                opening=Opening.of(messages, self.max_length),
                replaces_first=replaces_first,
                fork=(checkpoint_id, thread.first_message_id) if checkpoint_id else None,
            )
        return said

    async def show(self, thread_id: str, said: Said) -> None:
        """Lists a new thread at once."""
        if said.opening.title and not said.may_be_edit:
            async with self.index.editing(thread_id) as edit:
                if (thread := edit.threads.get(thread_id)) and thread.owner:
                    edit.put(with_opening(thread, said.opening))

    async def follow_edit(self, thread: Thread, said: Said) -> Thread:
        """Once the run has ended."""
        if said.opening.title == thread.derived_title or not await self._was_edit(thread, said):
            return thread
        async with self.index.editing(thread.thread_id) as edit:
            await jobs.drop(edit, thread.thread_id)
        anew = {
            keys.DERIVED_TITLE: said.opening.title,
            keys.MODEL_TITLE: None,
            keys.GENERATION: None,
        }
        thread = await self.facts.write(thread, anew)
        # The old question's model title may be left in state, where only a new one replaces it.
        if (
            thread.title_source == "auto"
            and takes_model_title(thread)
            and await self.assistants.has_titler()
        ):
            async with self.index.editing(thread.thread_id) as edit:
                edit.owned(thread.thread_id, thread.owner)
                await jobs.enqueue(edit, thread.thread_id)
        return thread

    async def _was_edit(self, thread: Thread, said: Said) -> bool:
        if said.replaces_first or not said.fork:
            return said.replaces_first
        checkpoint_id, first_message_id = said.fork
        if first_message_id == thread.first_message_id:
            return False
        # A summary, or a graph that trims its messages, also takes the first one away.
        before = await threads.state_at(self.facts.runtime, thread.thread_id, checkpoint_id)
        return not has_topic(await threads.conversation(before.values, self.messages_key))
