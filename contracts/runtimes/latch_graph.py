"""Lets the suite reach the files that its graphs wait for, on a Runtime on another machine."""

from pathlib import Path

from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict


class Latch(TypedDict, total=False):
    number: int
    release: bool
    is_reached: bool


def work(latch):
    path = Path(f"{latch['number']:08x}")
    if latch.get("release"):
        path.touch()
    return {"is_reached": path.with_suffix(".started").exists()}


graph = StateGraph(Latch).add_node(work).add_edge(START, "work").compile()
