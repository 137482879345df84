"""The node that writes a thread's title into its state at the end of a turn."""

import logging
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig

from threadgate_contracts import keys
from threadgate_contracts.messages import (
    awaits_tools,
    current_excerpt,
    derive_title,
    first_excerpt,
    has_topic,
    is_edited,
    is_placeholder,
)
from threadgate_contracts.precedence import Title, is_given_up, shown_title, stored_title
from threadgate_contracts.titler import TitlerInput, TitlerOutput
from threadgate_contracts.values import conversation_in
from threadgate_plugin.model import Model, TitleModel
from threadgate_plugin.prompt import DEFAULT_PROMPT, TitlePrompt
from threadgate_plugin.settings import INLINE_TIMEOUT, configured_max_length

logger = logging.getLogger(__name__)

Update = dict[str, Any] | None


class _Plan(NamedTuple):
    """The title to write, unless there is a request for the model and it does better."""

    title: Title | None = None
    request: TitlerInput | None = None


class TitleNode(Runnable[Any, Update]):
    """A Runnable, so that it serves sync and async graphs alike.

    It declares no input schema: LangGraph would hand it only the keys of that schema.
    """

    name = "write_title"

    def __init__(
        self, model: TitleModel | None, messages_key: str, timeout: float, max_length: int
    ) -> None:
        self._model = model
        self._messages_key = messages_key
        self._timeout = timeout
        self._max_length = max_length

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        title, request = self._plan(input, config or {})
        return _update(title, self._model.ask(request) if self._model and request else None)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Update:
        title, request = self._plan(input, config or {})
        return _update(title, await self._model.aask(request) if self._model and request else None)

    def _plan(self, state: object, config: RunnableConfig) -> _Plan:
        try:
            return self._plan_for(_values(state), config.get("metadata") or {})
        except Exception:
            # State can hold any object, and the user already has their answer.
            logger.exception("Could not read the conversation to title it")
            return _Plan()

    def _plan_for(self, values: Mapping[str, object], metadata: Mapping[str, object]) -> _Plan:
        if stored := stored_title(metadata, values, self._max_length):
            in_state = stored == (values.get(keys.TITLE), values.get(keys.TITLE_SOURCE))
            return _Plan(None if in_state else stored)
        messages = conversation_in(values, self._messages_key)
        if is_given_up(metadata, values):
            return _Plan(self._derived(messages))
        present = shown_title({}, values, self._max_length)
        if (present and present.source != "default") or awaits_tools(messages):
            return _Plan()
        if present is None:
            return self._plan_first_title(messages)
        if is_placeholder(present.text, messages, self._max_length):
            plan = self._plan_first_title(messages)
            return plan if has_topic(messages) and plan.title != present else _Plan()
        is_outdated = is_edited(present.text, messages, self._max_length)
        return _Plan(self._derived(messages) if is_outdated else None)

    def _derived(self, messages: object) -> Title | None:
        text = derive_title(messages, self._max_length)
        return Title(text, "default") if text else None

    def _plan_first_title(self, messages: object) -> _Plan:
        title = self._derived(messages)
        # A turn can end with no answer, on a tool's result or at a guardrail.
        excerpt = self._model and (first_excerpt(messages) or current_excerpt(messages))
        if not excerpt:
            return _Plan(title)
        request = TitlerInput(
            question=excerpt.question,
            answer=excerpt.answer,
            max_length=self._max_length,
            timeout=self._timeout,
        )
        return _Plan(title, request)


def title_node(
    model: Model | None = None,
    *,
    messages_key: str = "messages",
    prompt: TitlePrompt | str = DEFAULT_PROMPT,
    timeout: float = INLINE_TIMEOUT,
    max_length: int | None = None,
) -> TitleNode:
    """The last node of a turn. It titles an untitled thread and never fails a run.

    With no `model`, the title is what the user first asked. A `model` is asked once, inline, for at
    most `timeout` seconds, when there is a topic. A manual or model title that the proxy passes
    with the run is copied.
    """
    title_model = None if model is None else TitleModel(model, prompt)
    return TitleNode(title_model, messages_key, timeout, max_length or configured_max_length())


def _values(state: object) -> Mapping[str, object]:
    """State is a dict, a dataclass or a Pydantic model."""
    if is_dataclass(state):
        return {field.name: getattr(state, field.name) for field in fields(state)}
    return state if isinstance(state, Mapping) else vars(state)


def _update(title: Title | None, output: TitlerOutput | None) -> Update:
    if output and output["title"]:
        title = Title(output["title"], "auto")
    return {keys.TITLE: title.text, keys.TITLE_SOURCE: title.source} if title else None
