"""What reaches the tracer's endpoint where the environment turns tracing on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.plugin.tracer import Tracer
from threadgate_demo.servers import runtime_server

pytestmark = pytest.mark.xdist_group("plugin-tracing")

APP = """
from graphs import Scripted
from threadgate_plugin import title_graph

quiet = title_graph(Scripted(reply="Tents"))
traced = title_graph(Scripted(reply="Stoves"), trace=True)
"""


@pytest.fixture(scope="module")
def uploaded():
    with Tracer() as tracer:
        command = [sys.executable, "-m", "tests.plugin.traced_runs"]
        root = Path(__file__).parents[2]
        subprocess.run(command, cwd=root, env=os.environ | tracer.env, check=True)
    return tracer.uploaded


def runs_named(name, uploaded):
    parts = [json.loads(line) for line in uploaded.splitlines() if line.startswith('{"')]
    return {p["id"]: p for p in parts if "trace_id" in p and p.get("name") == name}.values()


@pytest.mark.parametrize("case", ["opt-out", "nested-opt-out", "asked-titler-opt-out", "titler"])
def test_nothing_is_uploaded(uploaded, case):
    assert f"-of-{case}" not in uploaded


@pytest.mark.parametrize("case", ["hiding-context", "hiding-callback"])
def test_a_client_that_hides_inputs_hides_the_title_models_too(uploaded, case):
    assert len(runs_named(f"model-of-{case}", uploaded)) == 4
    assert f"question-of-{case}" not in uploaded


def test_an_inline_call_joins_the_runs_trace_and_project(uploaded):
    runs = runs_named("model-of-project", uploaded)
    assert [run["session_name"] for run in runs] == ["chosen-project"] * 4
    assert all(run["parent_run_id"] for run in runs)


def test_the_titler_is_traced_when_asked(uploaded):
    assert "question-of-asked-titler" in uploaded


def test_a_runtime_that_traces_by_default_traces_the_titler_only_when_asked(tmp_path):
    shutil.copy(Path(__file__).with_name("graphs.py"), tmp_path)
    (tmp_path / "app.py").write_text(APP)
    graphs = {name: f"./app.py:{name}" for name in ("quiet", "traced")}
    with Tracer() as tracer:
        # With a key and tracing on, a Runtime also reports its usage, to the same endpoint.
        with (
            runtime_server(tmp_path, {"graphs": graphs}, env=tracer.env) as server,
            get_sync_client(url=server.url, api_key=None) as client,
        ):
            assert client.runs.wait(None, "quiet", input={"question": "PRIVATE"})["title"]
            client.runs.wait(None, "traced", input={"question": "SHARED"})
            # Uploads keep their order, so the first run's would have come by now.
            tracer.wait_for("Stoves")
        assert "SHARED" in tracer.uploaded
        assert "PRIVATE" not in tracer.uploaded
        assert "Tents" not in tracer.uploaded
