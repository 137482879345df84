import asyncio
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pytest

from tests.support.postgres import Postgres
from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET, User
from tests.upgrade.release import SETTINGS, as_released, fill, install_release
from threadgate_demo.servers import proxy_server


class Upgraded(NamedTuple):
    proxy: Any
    left: dict
    # What today's `doctor` said before the upgrade.
    doctor_before: str
    released_doctor: Callable


def doctor(python, folder, settings):
    """With no Runtime, it looks only at settings, keys and index."""
    flags = [
        f"--{name.replace('_', '-')}={settings[name]}" for name in ("database_url", "jwt_secret")
    ]
    isolated = [] if python == sys.executable else ["-I"]
    command = [python, *isolated, "-m", "threadgate_proxy", "doctor", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def released_python(tmp_path_factory):
    return install_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS | TITLER) as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database_url(request, tmp_path_factory):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path_factory.mktemp('index')}/index.db"
    else:
        with Postgres() as server:
            yield server.new_database()


@pytest.fixture(scope="module")
def upgraded(released_python, runtime, database_url, tmp_path_factory):
    """Today's proxy on the index that the release filled, and what was left there."""
    folder = tmp_path_factory.mktemp("proxy")
    given = {"runtime_url": runtime.url, "database_url": database_url, "jwt_secret": SECRET}
    with as_released(proxy_server(folder, **given, **SETTINGS), released_python) as release:
        left = asyncio.run(fill(release, runtime))
    assert release.process.returncode == 0, release.log.read_text()
    examined = doctor(sys.executable, folder, given)
    left["run"].agent.release()
    # On a busy machine, 2% of the Runtime's time would take minutes to read the old threads.
    new = {"search_messages": True, "runtime_share_percent": 100}
    with proxy_server(folder, **given, **SETTINGS, **new) as proxy:
        yield Upgraded(proxy, left, examined, partial(doctor, released_python, folder, given))


@pytest.fixture
async def returning(upgraded):
    """Gives a subject's user, now at today's proxy, and what they left."""
    proxy, left = upgraded.proxy, upgraded.left
    users = {subject: User(proxy.url, theirs.user) for subject, theirs in left.items()}
    yield lambda subject: (users[subject], left[subject])
    for user in users.values():
        await user.http.aclose()
