"""Keeps the generated parts of the docs true. `UPDATE_DOCS=1 pytest` rewrites them."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def assert_current(path, marker_name, text):
    """With no marker, `text` is the whole file."""
    file = ROOT / path
    present = file.read_text() if file.exists() else ""
    wanted = text
    if marker_name:
        start = f"<!-- generated: {marker_name} -->"
        block = re.compile(re.escape(start) + ".*?<!-- end -->", re.DOTALL)
        wanted, found = block.subn(lambda _: f"{start}\n{text.strip()}\n<!-- end -->", present)
        assert found == 1, f"{path} needs one block that starts with {start}"
    if os.environ.get("UPDATE_DOCS"):
        file.write_text(wanted)
    assert file.read_text() == wanted, f"{path} is out of date: run the tests with UPDATE_DOCS=1"
