import shutil
from pathlib import Path

import pytest

from tests.support.runtime import GRAPHS, TITLER, make_runtime

AGENTS = ("agent", "bare_agent", "exchange", "bare_exchange")


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    shutil.copy(Path(__file__).with_name("agents.py"), folder)
    agents = {name: f"./agents.py:{name}" for name in AGENTS}
    with make_runtime(folder, GRAPHS | TITLER | agents) as server:
        yield server
