"""The OpenAPI document and the route page say what the proxy does."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import assert_current
from threadgate_proxy.gate.table import ROUTES
from threadgate_proxy.previews import openapi

SCHEMATHESIS = """
parameters.thread_id = "{thread_id}"
generation.allow-extra-parameters = false

# The list also takes `archived=0` and `archived=1`, which a boolean schema cannot say.
[[operations]]
include-operation-id = "listPreviews"
checks.negative_data_rejection.enabled = false
"""


def test_the_route_page_is_the_route_table():
    lines = [f"| {r.method} `{r.path}` | {r.access.value} | {r.note} |" for r in ROUTES]
    head = ["| Route | Who may call it | Notes |", "|---|---|---|"]
    assert_current("docs/routes.md", "routes", "\n".join(head + lines).replace("| * ", "| Any "))


def test_the_openapi_file_is_the_served_document():
    assert_current("docs/openapi.json", None, json.dumps(openapi.document(), indent=2) + "\n")


def test_the_document_has_every_route_of_our_own():
    ours = ("previews.routes", "previews.events", "titles.routes")
    routes = {f"{r.method} {r.path}" for r in ROUTES if r.handler.__module__.endswith(ours)}
    assert routes == {operation.route for operation in openapi.OPERATIONS}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_schemathesis_finds_the_proxy_true_to_its_document(proxy, alice, tmp_path):
    thread_id = await alice.chat("Hello")
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS.format(thread_id=thread_id))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{proxy.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {alice.token}", "--seed", "1", "-n", "15"]
    command += ["--exclude-operation-id", "streamEvents", "--phases", "coverage,fuzzing"]
    # No schema can say which strings are cursors, or usable titles.
    command += ["--exclude-checks", "positive_data_acceptance"]
    process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stdout=subprocess.PIPE)
    report = (await process.communicate())[0].decode()
    assert process.returncode == 0, report
    assert "Tested: 6" in report
