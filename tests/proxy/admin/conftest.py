import asyncio
import secrets

import pytest
from click.testing import CliRunner

from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET
from threadgate_proxy.app.cli import main
from threadgate_proxy.store.opening import open_database


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    """One of their own, since these commands walk every thread."""
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS | TITLER) as server:
        yield server


@pytest.fixture
def owner_key():
    """Under a key of its own, each test starts with no owned threads."""
    return f"held_{secrets.token_hex(4)}"


@pytest.fixture
def threadgate(runtime, database_url, owner_key, tmp_path, monkeypatch):
    """Runs a command, checks its exit code, and returns click's result. Keywords are settings."""
    monkeypatch.chdir(tmp_path)
    usual = {
        "runtime_url": runtime.url,
        "database_url": database_url,
        "jwt_secret": SECRET,
        "owner_key": owner_key,
    }

    async def run(*arguments, code=0, typed=None, **settings):
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in (usual | settings).items()]
        line = [*map(str, arguments), *flags]
        result = await asyncio.to_thread(
            CliRunner().invoke, main, line, input=typed, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def serving(start_proxy, owner_key):
    """Starts a proxy that polls only once, so whatever it shows later is a command's doing."""
    return lambda **given: start_proxy(**{"owner_key": owner_key, "sync_seconds": 600, **given})


@pytest.fixture
async def sql(database_url):
    """Runs a statement on the index."""
    database = await open_database(database_url)

    async def run(query, *values):
        async with database.transaction() as transaction:
            return [tuple(record) for record in await transaction.fetch(query, *values)]

    yield run
    await database.aclose()
