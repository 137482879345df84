"""Asking a model for a title: under a deadline, and out of the conversation's sight.

The call runs in an empty context. LangChain finds a run's callbacks through context variables,
and those callbacks feed every stream mode. A `nostream` tag would hide it from only some.
"""

import asyncio
import logging
from concurrent import futures
from contextvars import Context
from threading import Thread

from langchain_core.language_models import LanguageModelLike
from langgraph.errors import GraphBubbleUp

from threadgate_contracts.message_forms import read_message
from threadgate_contracts.model_output import clean_model_title
from threadgate_contracts.titler import (
    MODEL_ERROR,
    TIMEOUT,
    UNUSABLE_TITLE,
    TitlerInput,
    TitlerOutput,
)
from threadgate_plugin.prompt import TitlePrompt, as_prompt

logger = logging.getLogger(__name__)

# A chat model, or a name for `init_chat_model` such as "provider:model".
Model = LanguageModelLike | str


class TitleModel:
    """Reports a model's failure as a code. Only cancellation and interrupts are raised."""

    def __init__(self, model: Model, prompt: TitlePrompt | str) -> None:
        self._model = model
        self._prompt = as_prompt(prompt)

    def ask(self, request: TitlerInput) -> TitlerOutput:
        if not (request["question"] or request["answer"]):
            return self._failure(UNUSABLE_TITLE)
        reply: futures.Future[object] = futures.Future()

        def call() -> None:
            try:
                reply.set_result(self._loaded().invoke(self._prompt.messages(request)))
            except BaseException as error:
                reply.set_exception(error)

        # A daemon, since a blocking call cannot be cancelled and must not hold up an exit.
        Thread(target=Context().run, args=(call,), name="threadgate-title", daemon=True).start()
        futures.wait([reply], request["timeout"])
        return self._outcome(reply, request["max_length"])

    async def aask(self, request: TitlerInput) -> TitlerOutput:
        if not (request["question"] or request["answer"]):
            return self._failure(UNUSABLE_TITLE)

        async def call() -> object:
            # Loading by name imports a provider and reads files, which would block the loop.
            model = self._model
            if isinstance(model, str):
                model = await asyncio.to_thread(self._loaded)
            return await model.ainvoke(self._prompt.messages(request))

        reply = asyncio.create_task(call(), context=Context())
        try:
            # Not `wait_for`, which would also wait for a model that is slow to be cancelled.
            await asyncio.wait([reply], timeout=request["timeout"])
            return self._outcome(reply, request["max_length"])
        finally:
            reply.cancel()

    def _loaded(self) -> LanguageModelLike:
        if isinstance(self._model, str):
            from langchain.chat_models import init_chat_model

            self._model = init_chat_model(self._model)
        return self._model

    def _outcome(
        self, reply: futures.Future[object] | asyncio.Task[object], max_length: int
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
        message = read_message(reply.result())
        title = clean_model_title("".join(message.texts), max_length) if message else ""
        if not title:
            return self._failure(UNUSABLE_TITLE)
        return {"title": title, "prompt_version": self._prompt.version, "error": None}

    def _failure(self, code: str, cause: str = "") -> TitlerOutput:
        logger.warning("The title model gave no title: %s %s", code, cause)
        return {"title": "", "prompt_version": self._prompt.version, "error": code}
