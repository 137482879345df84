"""Chat models that follow the script, so that the demo needs no key."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, SimpleChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from threadgate_demo import script

TOKEN_SECONDS = 0.02
STORY_TOKEN_SECONDS = 0.1
TITLE_WORDS = 5
FILLER = re.compile(
    r"a|an|the|i|me|my|you|please|can|could|would|should|do|does|is|are|how|what", re.IGNORECASE
)


class ScriptedAgent(BaseChatModel):
    """Streams its answer word by word. With tools bound, the word "email" calls `send_email`."""

    has_tools: bool = False

    @property
    def _llm_type(self) -> str:
        return "scripted-agent"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Self:
        return self.model_copy(update={"has_tools": bool(tools)})

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(
        self, messages: list[BaseMessage], *_: Any, **__: Any
    ) -> Iterator[ChatGenerationChunk]:
        last = messages[-1]
        if self.has_tools and last.type == "human" and "email" in last.text.lower():
            args = {"to": "someone@example.com", "body": str(last.text)}
            call = ToolCall(name="send_email", args=args, id=uuid4().hex)
            yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_calls=[call]))
            return
        answer = _answer(last)
        for word in re.findall(r"\S+\s*", answer):
            time.sleep(STORY_TOKEN_SECONDS if answer == script.STORY else TOKEN_SECONDS)
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))


class ScriptedTitler(SimpleChatModel):
    """Knows the script's titles. For any other question it picks out the first few words."""

    @property
    def _llm_type(self) -> str:
        return "scripted-titler"

    def _call(self, messages: list[BaseMessage], *_: Any, **__: Any) -> str:
        question: str = json.loads(messages[-1].text)["question"]
        if question == script.STORY_QUESTION:
            return "The ferryman's notebook"
        if topic := _topic(question):
            return topic.title
        words = [word for word in question.split() if not FILLER.fullmatch(word)]
        title = " ".join(words[:TITLE_WORDS]).rstrip(".,?!") or "A short chat"
        return title[0].upper() + title[1:]


def _answer(last: BaseMessage) -> str:
    if isinstance(last, ToolMessage):
        return script.REJECTED_ANSWER if last.status == "error" else script.APPROVED_ANSWER
    if "story" in last.text.lower().split():
        return script.STORY
    topic = _topic(last.text)
    return topic.answer if topic and topic.answer else script.STOCK_ANSWER


def _topic(question: str) -> script.Topic | None:
    return next((topic for topic in script.TOPICS if topic.question == question), None)
