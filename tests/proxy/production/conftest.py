"""The proxy before a Runtime that is large, limited, encrypted or locked."""

import secrets
from functools import partial

import pytest

from tests.proxy.admin.conftest import threadgate  # noqa: F401


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/index.db"


@pytest.fixture
def owner_key():
    """Under a key of its own, each test starts with no owned threads."""
    return f"owner_{secrets.token_hex(4)}"


@pytest.fixture
def make_settings(make_settings, owner_key):
    return partial(make_settings, owner_key=owner_key)
