"""The Runtime under test. RUNTIME is its name in tox, and RUNTIME_HOME its installation."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from contracts.runtimes import staging
from tests.support.docs import ROOT
from tests.support.postgres import Postgres
from tests.support.runtime import GRAPHS, GUARDED, TITLER, make_runtime
from threadgate_contracts import keys
from threadgate_demo.servers import HOST, NO_TELEMETRY, Server, free_port

HERE = Path(__file__).parent
# api, aegra, js or staging.
KIND = os.environ["RUNTIME"].split("-")[0]
HOME = Path(os.environ["RUNTIME_HOME"])
PYTHON = str(HOME / "bin/python")
# Kept after the run, for the server's log.
FOLDER = HOME / "work"
EXCHANGE = {"exchange": "./exchange_graph.py:graph"}
_LIST = (
    "import importlib.metadata as m, json;"
    "print(json.dumps({d.name: d.version for d in m.distributions()}))"
)


@cache
def installed():
    versions = json.loads(subprocess.check_output([PYTHON, "-I", "-c", _LIST]))
    return {canonicalize_name(name): version for name, version in versions.items()}


def has_middleware():
    return KIND in ("api", "aegra") and Version(installed()["langchain"]).major >= 1


@contextmanager
def started():
    """Yields its URL."""
    if KIND == "staging":
        with staging.reached(
            os.environ.get("STAGING_URL"), os.environ.get("STAGING_API_KEY")
        ) as url:
            yield url
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    with {"api": _langgraph_dev, "aegra": _aegra, "js": _javascript}[KIND]() as server:
        yield server.url


def _langgraph_dev():
    for path in HERE.glob("*_graph.py"):
        shutil.copy(path, FOLDER)
    graphs = GRAPHS | TITLER | EXCHANGE | staging.LATCH | (GUARDED if has_middleware() else {})
    return make_runtime(FOLDER, graphs, python=PYTHON, workers=20)


@contextmanager
def _aegra():
    port = _langgraph_dev().port
    shutil.copy(FOLDER / "langgraph.json", FOLDER / "aegra.json")
    command = [PYTHON, "-m", "uvicorn", "aegra_api.main:app", "--host", HOST, "--port", str(port)]
    env = {"HOST": HOST, "PORT": str(port), "AUTH_TYPE": "noop", **NO_TELEMETRY}
    env |= {"REDIS_BROKER_ENABLED": "false", "CRON_ENABLED": "false"}
    with Postgres() as postgres:
        env["DATABASE_URL"] = postgres.new_database()
        with Server(command, FOLDER, port, "/health", env) as server:
            yield server


def _javascript():
    shutil.copytree(HERE / "js", FOLDER, dirs_exist_ok=True)
    shutil.copy(HOME / "package.json", FOLDER)
    titler = re.search(r"```js\n(.*?)```", (ROOT / "docs/cloud.md").read_text(), re.DOTALL)
    (FOLDER / "titler.js").write_text(titler[1])
    graphs = {name: f"./graphs.js:{name}" for name in (GRAPHS | EXCHANGE).keys() - {"contextual"}}
    graphs[keys.TITLER_GRAPH] = "./titler.js:titler"
    (FOLDER / "langgraph.json").write_text(json.dumps({"node_version": "20", "graphs": graphs}))
    port = free_port()
    command = [str(HOME / "node_modules/.bin/langgraphjs"), "dev", "--no-browser", "--no-reload"]
    command += ["--host", HOST, "--port", str(port), "--n-jobs-per-worker", "20"]
    return Server(command, FOLDER, port, "/ok", NO_TELEMETRY)
