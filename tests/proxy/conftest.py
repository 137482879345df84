import asyncio
from contextlib import ExitStack

import pytest
from yarl import URL

from tests.faults.relay import Relay
from tests.support.fixtures import *  # noqa: F403
from tests.support.runtime import GRAPHS, GUARDED, OPAQUE, TITLER, make_runtime
from tests.support.users import SECRET, User
from threadgate_demo.servers import proxy_server


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS | GUARDED | OPAQUE) as server:
        yield server


@pytest.fixture(scope="session")
def titling_runtime(tmp_path_factory):
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS | TITLER) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path}/index.db"


@pytest.fixture
def shared_url(postgres):
    return postgres.new_database()


@pytest.fixture
async def runtime_link(runtime, cleanup):
    return await cleanup.enter_async_context(Relay(runtime.port))


@pytest.fixture
async def database_link(postgres, shared_url, cleanup):
    relay = await cleanup.enter_async_context(Relay(postgres.port))
    relay.database_url = str(URL(shared_url).with_port(relay.port))
    return relay


@pytest.fixture
def start_process(runtime, tmp_path, cleanup):
    """Starts `threadgate serve`. `process.user()` makes one of its users."""

    async def start(**given):
        server = proxy_server(
            tmp_path,
            **{
                "runtime_url": runtime.url,
                "jwt_secret": SECRET,
                "runtime_share_percent": 100,
                **given,
            },
        )
        await asyncio.to_thread(servers.enter_context, server)

        def user(name=None):
            made = User(server.url, name)
            cleanup.push_async_callback(made.http.aclose)
            return made

        server.user = user
        return server

    with ExitStack() as servers:
        yield start
