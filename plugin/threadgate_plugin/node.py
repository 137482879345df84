"""The node that writes a thread's title into its state at the end of a turn."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig

from threadgate_contracts import keys
from threadgate_contracts.messages import awaits_tools, current_excerpt, derive_title, first_excerpt
from threadgate_contracts.precedence import Title, shown_title, stored_title
from threadgate_contracts.titler import TitlerInput, TitlerOutput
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
            values = {key: _channel(state, key) for key in (keys.TITLE, keys.TITLE_SOURCE)}
            if stored := stored_title(config.get("metadata") or {}, values, self._max_length):
                in_state = stored == (values[keys.TITLE], values[keys.TITLE_SOURCE])
                return _Plan(None if in_state else stored)
            if shown_title({}, values, self._max_length):
                return _Plan()
            return self._plan_first_title(_channel(state, self._messages_key))
        except Exception:
            # State can hold any object, and the user already has their answer.
            logger.exception("Could not read the conversation to title it")
            return _Plan()

    def _plan_first_title(self, messages: object) -> _Plan:
        derived = "" if awaits_tools(messages) else derive_title(messages, self._max_length)
        if not derived:
            return _Plan()
        title = Title(derived, "default")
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

    With no `model`, the title is the user's first words. A `model` is asked once, inline, for at
    most `timeout` seconds. A manual or model title that the proxy passes with the run is copied.
    """
    title_model = None if model is None else TitleModel(model, prompt)
    return TitleNode(title_model, messages_key, timeout, max_length or configured_max_length())


def _channel(state: object, key: str) -> object:
    """State is a dict, a dataclass or a Pydantic model."""
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _update(title: Title | None, output: TitlerOutput | None) -> Update:
    if output and output["title"]:
        title = Title(output["title"], "auto")
    return {keys.TITLE: title.text, keys.TITLE_SOURCE: title.source} if title else None
