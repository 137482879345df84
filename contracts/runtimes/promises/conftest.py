from functools import partial
from uuid import uuid4

import pytest


@pytest.fixture
def owner_key():
    """With a key of its own, a test's proxy leaves the threads of concurrent tests alone."""
    return f"owner_{uuid4().hex[:8]}"


@pytest.fixture
def make_settings(make_settings, owner_key):
    return partial(make_settings, owner_key=owner_key)


@pytest.fixture
async def proxy(start_proxy):
    """At the default pace of sync."""
    return await start_proxy()
