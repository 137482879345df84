from functools import partial

import pytest

from tests.faults.receiver import Receiver
from tests.proxy.admin.conftest import owner_key, threadgate  # noqa: F401
from tests.proxy.callers import TENANTS
from tests.proxy.inbox.helpers import set_step_size
from tests.support.fixtures import imported


@pytest.fixture
def database_url(request, tmp_path):
    """SQLite, but under `both_databases`."""
    if getattr(request, "param", "sqlite") == "postgres":
        return request.getfixturevalue("shared_url")
    return f"sqlite:///{tmp_path}/index.db"


@pytest.fixture
def small_sheets(monkeypatch):
    """So that a message or two make a step, and get a word index."""
    set_step_size(monkeypatch, 15)


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        yield receiver


@pytest.fixture
def inbox_settings(owner_key, receiver):  # noqa: F811
    """Under an owner key of its own, a proxy takes in no other test's threads."""
    own = {"owner_key": owner_key, "search_messages": True, "sync_seconds": 0.1}
    return own | TENANTS | receiver.settings


@pytest.fixture
def make_settings(make_settings, inbox_settings):
    return partial(make_settings, **inbox_settings)


@pytest.fixture
async def proxy(spy, start_proxy):
    proxy = await start_proxy(runtime_url=spy.url)
    await imported(proxy)
    return proxy
