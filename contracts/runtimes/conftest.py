import os
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from contracts.runtimes import server, staging
from contracts.runtimes.steps import python_only
from tests.support.fixtures import *  # noqa: F403
from tests.support.runtime import Latch
from tests.support.users import User, say


def pytest_configure(config):
    """A Runtime mostly waits, so all xdist workers share the one that their parent starts."""
    if not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        os.environ["SHARED_RUNTIME_URL"] = stack.enter_context(server.started())


def pytest_runtest_setup(item):
    for mark in item.iter_markers("not_on"):
        if server.KIND in mark.args:
            pytest.skip(mark.kwargs["reason"])


@pytest.fixture(scope="session")
def runtime():
    return SimpleNamespace(url=os.environ["SHARED_RUNTIME_URL"], folder=server.FOLDER)


@pytest.fixture(scope="session")
def openapi(runtime):
    return httpx.get(f"{runtime.url}/openapi.json", timeout=60).raise_for_status().json()


@pytest.fixture
def offers(request):
    """Whether the Runtime has `copy` or `commands`. The JavaScript one has both, undescribed."""
    if server.KIND == "js":
        return lambda route: True
    paths = request.getfixturevalue("openapi")["paths"]
    return lambda route: f"/threads/{{thread_id}}/{route}" in paths


@pytest.fixture
def latch(runtime):
    latch = staging.RemoteLatch(runtime.url) if server.KIND == "staging" else Latch(runtime)
    yield latch
    latch.release()


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/index.db"


@pytest.fixture
async def backend(runtime):
    """A client that goes straight to the Runtime."""
    client = User(runtime.url)
    async with client.http:
        yield client


@pytest.fixture
def fact(record_property):
    """Notes a way in which Runtimes differ, as a row of docs/compatibility.md. Returns it."""

    def note(row, value):
        record_property(row, {True: "yes", False: "no"}[value] if type(value) is bool else value)
        return value

    return note


@pytest.fixture(params=["chat", pytest.param("contextual", marks=python_only)])
async def graph(request, backend, fact):
    """A graph without a context schema, and one with a dataclass for it."""
    if request.param == "contextual":
        answer = await backend.post(
            "/runs/wait", {"assistant_id": "contextual", "input": say("Hi")}
        )
        if not fact("Runs a graph whose context schema is a dataclass", "messages" in answer):
            pytest.skip("this Runtime fails every run of such a graph")
    return request.param
