"""Asking a model for a title: under a deadline, and out of the conversation's sight.

The call runs in an empty context. LangChain finds a run's callbacks through context variables,
and those callbacks feed every stream mode. A `nostream` tag would hide it from only some.
"""

import asyncio
import json
import logging
from concurrent import futures
from contextvars import Context
from threading import Thread
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelLike
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp

from threadgate_contracts.message_forms import read_message
from threadgate_contracts.model_output import clean_model_title, is_off_task
from threadgate_contracts.titler import (
    MODEL_ERROR,
    TIMEOUT,
    UNUSABLE_TITLE,
    TitlerInput,
    TitlerOutput,
)
from threadgate_plugin.prompt import DEFAULT_PROMPT, TitlePrompt, as_prompt
from threadgate_plugin.tracing import as_the_run_is_traced

logger = logging.getLogger(__name__)

# A chat model, or a name for `init_chat_model` such as "provider:model".
Model = LanguageModelLike | str

_SCHEMA = {
    "title": "conversation_title",
    "description": "Gives the conversation its title.",
    "type": "object",
    "properties": {"title": {"type": "string", "description": "The title, and nothing else"}},
    "required": ["title"],
    "additionalProperties": False,
}


class TitleModel:
    """Reports a model's failure as a code. Only cancellation and interrupts are raised."""

    def __init__(self, model: Model, prompt: TitlePrompt | str) -> None:
        self._model = model
        self._prompt = as_prompt(prompt)
        self._ready: Runnable[Any, Any] | None = None

    def ask(self, request: TitlerInput) -> TitlerOutput:
        if not (request["question"] or request["answer"]):
            return self._failure(UNUSABLE_TITLE)
        reply: futures.Future[object] = futures.Future()
        tracing = as_the_run_is_traced()

        def call() -> None:
            try:
                with tracing:
                    message = self._loaded().invoke(self._prompt.messages(request))
                reply.set_result(message)
            except BaseException as error:
                reply.set_exception(error)

        # A daemon, since a blocking call cannot be cancelled and must not hold up an exit.
        Thread(target=Context().run, args=(call,), name="threadgate-title", daemon=True).start()
        futures.wait([reply], request["timeout"])
        return self._outcome(reply, request)

    async def aask(self, request: TitlerInput) -> TitlerOutput:
        if not (request["question"] or request["answer"]):
            return self._failure(UNUSABLE_TITLE)
        tracing = as_the_run_is_traced()

        async def call() -> object:
            # Loading imports a provider and reads files, which would block the loop.
            model = self._ready or await asyncio.to_thread(self._loaded)
            with tracing:
                return await model.ainvoke(self._prompt.messages(request))

        reply = asyncio.create_task(call(), context=Context())
        try:
            # Not `wait_for`, which would also wait for a model that is slow to be cancelled.
            await asyncio.wait([reply], timeout=request["timeout"])
            return self._outcome(reply, request)
        finally:
            reply.cancel()

    def _loaded(self) -> Runnable[Any, Any]:
        if isinstance(self._model, str):
            from langchain.chat_models import init_chat_model

            self._model = init_chat_model(self._model)
        self._ready = self._ready or _structured_where_offered(self._model)
        return self._ready

    def _outcome(
        self, reply: futures.Future[object] | asyncio.Task[object], request: TitlerInput
    ) -> TitlerOutput:
        if not reply.done():
            return self._failure(TIMEOUT)
        if reply.cancelled():
            return self._failure(MODEL_ERROR)
        if error := reply.exception():
            if isinstance(error, GraphBubbleUp):
                raise error
            # A provider's message may quote a key or the prompt; a missing package's does not.
            cause = repr(error) if isinstance(error, ImportError) else type(error).__name__
            return self._failure(TIMEOUT if isinstance(error, TimeoutError) else MODEL_ERROR, cause)
        if not (title := self._title_in(reply.result(), request)):
            return self._failure(UNUSABLE_TITLE)
        return {"title": title, "prompt_version": self._prompt.version, "error": None}

    def _title_in(self, reply: object, request: TitlerInput) -> str:
        message, question = read_message(reply), request["question"]
        text = "".join(message.texts) if message else ""
        title = clean_model_title(text, request["max_length"], question)
        # Another prompt may set another task, such as titles in English.
        is_default = self._prompt is DEFAULT_PROMPT
        return "" if is_default and is_off_task(title, question, request["answer"]) else title

    def _failure(self, code: str, cause: str = "") -> TitlerOutput:
        logger.warning("The title model gave no title: %s %s", code, cause)
        return {"title": "", "prompt_version": self._prompt.version, "error": code}


def _structured_where_offered(model: LanguageModelLike) -> Runnable[Any, Any]:
    profile = getattr(model, "profile", None) or {}
    if not isinstance(model, BaseChatModel) or profile.get("structured_output") is False:
        return model
    try:
        structured = model.with_structured_output(_SCHEMA, include_raw=True)
    except NotImplementedError:
        return model
    # A client class offers it for every server that speaks its API, and some of those refuse.
    return structured.pipe(_reply).with_fallbacks([model])


def _reply(output: Any) -> object:
    """A server may also ignore the schema, and answer in plain text."""
    return json.dumps(output["parsed"], ensure_ascii=False) if output["parsed"] else output["raw"]
