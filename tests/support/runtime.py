"""A real Runtime with the test graphs, and direct access to it."""

import shutil
import uuid
from pathlib import Path

from threadgate_contracts import keys
from threadgate_demo.servers import runtime_server

HERE = Path(__file__).parent
GRAPHS = {
    name: f"./graphs.py:{name}" for name in ("chat", "contextual", "plain", "own_title", "routed")
}
OPAQUE = {"opaque": "./graphs.py:opaque"}
GUARDED = {"guarded": "./guarded.py:guarded"}
TITLER = {keys.TITLER_GRAPH: "./graphs.py:titler"}


def make_runtime(folder, graphs, config=None, **options):
    """Not yet started: use it as a context manager."""
    for name in ("graphs.py", "guarded.py"):
        shutil.copy(HERE / name, folder)
    return runtime_server(folder, {"graphs": graphs, **(config or {})}, **options)


class Latch:
    """A file that the test graphs wait for."""

    def __init__(self, server):
        self.name = uuid.uuid4().hex[:8]
        self._path = server.folder / self.name

    def is_reached(self):
        return self._path.with_suffix(".started").exists()

    def release(self):
        self._path.touch()

    def reset(self):
        self._path.unlink()
        self._path.with_suffix(".started").unlink()


def conversation(question, answer="An answer."):
    return [{"type": "human", "content": question}, {"type": "ai", "content": answer}]


async def seed(direct, owner, messages=None, *, graph="plain", metadata=None, **values):
    """Makes a thread with state behind the proxy's back, without a run. Returns its id."""
    messages = conversation(messages) if isinstance(messages, str) else messages
    metadata = {"graph_id": graph, **({keys.OWNER: owner} if owner else {}), **(metadata or {})}
    update = {
        "values": {"messages": messages, **values},
        "as_node": "write_title" if graph == "chat" else "agent",
    }
    steps = [{"updates": [update]}] if messages else None
    return (await direct.threads.create(metadata=metadata, supersteps=steps))["thread_id"]
