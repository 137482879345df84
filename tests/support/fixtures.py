"""Fixtures on top of `runtime` and `database_url`, which each suite provides."""

from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from langgraph_sdk.client import LangGraphClient

from tests.support.postgres import Postgres
from tests.support.runtime import Latch
from tests.support.spy import Spy
from tests.support.users import SECRET, User, eventually, http_client
from threadgate_proxy.app.server import running
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.service import active_owners, lists, runs, titles
from threadgate_proxy.store.database import Notes

one_database = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """The proxy gives up these waits to stay quick, which a busy machine would make it do."""
    monkeypatch.setattr(titles, "COPY_WAIT_SECONDS", 2)
    monkeypatch.setattr(active_owners, "CATCH_UP_SECONDS", 20)
    for module in (runs, lists):
        monkeypatch.setattr(module, "RECORDING_SECONDS", 20)


@pytest.fixture
async def cleanup():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def direct(runtime):
    """The SDK, straight at the Runtime."""
    async with http_client(runtime.url) as http:
        yield LangGraphClient(http)


@pytest.fixture
def latch(runtime):
    latch = Latch(runtime)
    yield latch
    latch.release()


@pytest.fixture
async def spy(runtime, aiohttp_raw_server):
    spy = Spy(runtime.url)
    server = await aiohttp_raw_server(spy.handle)
    spy.url = str(server.make_url(""))
    async with spy.session:
        yield spy


@pytest.fixture
def make_settings(runtime, database_url):
    def make(**given):
        defaults = {"runtime_url": runtime.url, "database_url": database_url, "port": 0}
        # Tests share a small machine, on which any query may seem slow.
        defaults["runtime_share_percent"] = 100
        return Settings(**{"jwt_secret": SECRET, **defaults, **given})

    return make


@pytest.fixture
def proxy_running(make_settings):
    """A context manager for a proxy in this process. `proxy.user()` makes one of its users."""

    @asynccontextmanager
    async def run(**given):
        async with running(make_settings(**given)) as proxy, AsyncExitStack() as clients:

            def user(name=None, **claims):
                made = User(proxy.url, name, **claims)
                clients.push_async_callback(made.http.aclose)
                return made

            proxy.user = user
            yield proxy

    return run


@pytest.fixture
def start_proxy(proxy_running, cleanup):
    return lambda **given: cleanup.enter_async_context(proxy_running(**given))


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(sync_seconds=0.3)


@pytest.fixture
async def spied(spy, start_proxy):
    """A proxy behind the spy that has finished its import and does not poll again."""
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=600)
    await imported(proxy)
    await proxy.parts.assistants.mirrors_context()  # whose question looks like a run
    spy.seen.clear()
    return proxy


@pytest.fixture
def alice(proxy):
    return proxy.user()


@pytest.fixture
def bob(proxy):
    return proxy.user()


async def imported(proxy):
    await eventually(lambda: proxy.parts.index.note(Notes.SWEPT_AT), 60)
