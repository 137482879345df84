"""Conversation titles for LangGraph graphs. This package runs inside the Runtime."""

from typing import TYPE_CHECKING

from threadgate_plugin.graph import title_graph
from threadgate_plugin.node import title_node
from threadgate_plugin.prompt import DEFAULT_PROMPT, TitlePrompt
from threadgate_plugin.state import TitleState

if TYPE_CHECKING:
    from threadgate_plugin.middleware import TitleMiddleware as TitleMiddleware

__all__ = ["DEFAULT_PROMPT", "TitlePrompt", "TitleState", "title_graph", "title_node"]


def __getattr__(name: str) -> object:
    # Only the middleware needs langchain, so it is imported when it is asked for.
    if name == "TitleMiddleware":
        from threadgate_plugin.middleware import TitleMiddleware

        return TitleMiddleware
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
