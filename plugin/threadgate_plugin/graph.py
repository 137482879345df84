"""The titler: a graph of one node that holds the model, so that the proxy holds no keys."""

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from typing_extensions import TypedDict

from threadgate_contracts import keys
from threadgate_contracts.messages import EXCERPT_LENGTH
from threadgate_contracts.redaction import without_secrets
from threadgate_contracts.titler import TitlerInput, TitlerOutput
from threadgate_plugin.model import Model, TitleModel
from threadgate_plugin.prompt import DEFAULT_PROMPT, TitlePrompt
from threadgate_plugin.settings import BACKGROUND_TIMEOUT, configured_max_length
from threadgate_plugin.tracing import Graph, untraced

# Code points, of which a visible character may take several.
_MAX_TEXT = 4 * EXCERPT_LENGTH


# The wire contract, in the kind of TypedDict that Pydantic accepts on Python 3.11.
class _Input(TypedDict, total=False):
    question: str
    answer: str
    max_length: int
    timeout: float


class _Output(TypedDict):
    title: str
    prompt_version: str
    error: str | None


class _State(_Input, _Output):
    pass


def title_graph(
    model: Model, *, prompt: TitlePrompt | str = DEFAULT_PROMPT, trace: bool = False
) -> Graph:
    """The graph to register as "threadgate_titler" in langgraph.json. The proxy finds it there.

    Its runs are traced only with `trace`: it cannot know which conversations opted out.
    """
    title_model = TitleModel(model, prompt)

    def ask(state: _Input) -> TitlerOutput:
        return title_model.ask(_request(state))

    async def aask(state: _Input) -> TitlerOutput:
        return await title_model.aask(_request(state))

    builder = StateGraph(_State, input_schema=_Input, output_schema=_Output)
    builder.add_node("ask_model", RunnableLambda(ask, aask))
    builder.add_edge(START, "ask_model")
    builder.add_edge("ask_model", END)
    graph = builder.compile(name=keys.TITLER_GRAPH)
    return graph if trace else untraced(graph)


def _request(state: _Input) -> TitlerInput:
    return {
        "question": without_secrets((state.get("question") or "")[:_MAX_TEXT]),
        "answer": without_secrets((state.get("answer") or "")[:_MAX_TEXT]),
        "max_length": state.get("max_length") or configured_max_length(),
        "timeout": state.get("timeout") or BACKGROUND_TIMEOUT,
    }
