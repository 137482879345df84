"""The two state channels that hold a thread's title."""

from typing import Annotated

# Pydantic, which draws the Runtime's schemas, refuses typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict


def _latest(_old: str | None, new: str | None) -> str | None:
    # With no reducer, two branches that write a title in one step would fail the run.
    return new


class TitleState(TypedDict, total=False):
    """Mix into a graph's state: `class State(MessagesState, TitleState): ...`"""

    title: Annotated[str | None, _latest]
    title_source: Annotated[str | None, _latest]
