"""The Runtime under test. It has an environment of its own, whose Python RUNTIME_PYTHON names."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.postgres import Postgres
from tests.support.runtime import GRAPHS, GUARDED, TITLER, make_runtime
from threadgate_demo.servers import HOST, NO_TELEMETRY, Server

PYTHON = os.environ["RUNTIME_PYTHON"]
# Kept after the run, for the server's log.
FOLDER = Path(PYTHON).parents[1] / "work"
_LIST = (
    "import importlib.metadata as m, json;"
    "print(json.dumps({d.name: d.version for d in m.distributions()}))"
)


@cache
def installed():
    versions = json.loads(subprocess.check_output([PYTHON, "-I", "-c", _LIST]))
    return {canonicalize_name(name): version for name, version in versions.items()}


def has_middleware():
    return Version(installed()["langchain"]).major >= 1


@contextmanager
def started():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    graphs = GRAPHS | TITLER | (GUARDED if has_middleware() else {})
    server = make_runtime(FOLDER, graphs, python=PYTHON, workers=20)
    if "aegra-api" in installed():
        with Postgres() as postgres, _aegra(server.port, postgres.new_database()) as aegra:
            yield aegra
    else:
        with server:
            yield server


def _aegra(port, database_url):
    shutil.copy(FOLDER / "langgraph.json", FOLDER / "aegra.json")
    command = [PYTHON, "-m", "uvicorn", "aegra_api.main:app", "--host", HOST, "--port", str(port)]
    env = {"DATABASE_URL": database_url, "HOST": HOST, "PORT": str(port), "AUTH_TYPE": "noop"}
    env |= {"REDIS_BROKER_ENABLED": "false", "CRON_ENABLED": "false", **NO_TELEMETRY}
    return Server(command, FOLDER, port, "/health", env)
