import pytest

from tests.support.fixtures import *  # noqa: F403
from tests.support.runtime import GRAPHS, GUARDED, OPAQUE, TITLER, make_runtime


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
