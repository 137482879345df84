"""The title node as middleware for `create_agent`."""

from typing import Any

from langgraph.config import get_config
from langgraph.runtime import Runtime

from threadgate_plugin.model import Model
from threadgate_plugin.node import Update, title_node
from threadgate_plugin.prompt import DEFAULT_PROMPT, TitlePrompt
from threadgate_plugin.settings import INLINE_TIMEOUT
from threadgate_plugin.state import TitleState

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState
except ImportError as error:
    raise ImportError("TitleMiddleware needs langchain>=1.0; title_node() does not") from error


class TitledAgentState(AgentState[Any], TitleState):
    pass


class TitleMiddleware(AgentMiddleware[TitledAgentState, Any]):
    """`title_node` as an `after_agent` hook, with the same options.

    List it first. These hooks run in reverse, so it is then the agent's last node.
    """

    state_schema = TitledAgentState

    def __init__(
        self,
        model: Model | None = None,
        *,
        messages_key: str = "messages",
        prompt: TitlePrompt | str = DEFAULT_PROMPT,
        timeout: float = INLINE_TIMEOUT,
        max_length: int | None = None,
    ) -> None:
        super().__init__()
        self._node = title_node(
            model, messages_key=messages_key, prompt=prompt, timeout=timeout, max_length=max_length
        )

    def after_agent(self, state: TitledAgentState, runtime: Runtime[Any]) -> Update:
        return self._node.invoke(state, get_config())

    async def aafter_agent(self, state: TitledAgentState, runtime: Runtime[Any]) -> Update:
        return await self._node.ainvoke(state, get_config())
