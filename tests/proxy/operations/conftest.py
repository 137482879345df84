import asyncio
from contextlib import ExitStack

import pytest
from yarl import URL

from tests.faults.relay import Relay
from tests.support.users import SECRET, User
from threadgate_demo.servers import proxy_server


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
            tmp_path, **{"runtime_url": runtime.url, "jwt_secret": SECRET, **given}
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
