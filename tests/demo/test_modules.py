"""Runs the JavaScript unit tests on the modules that an app would copy."""

import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from tests.demo.programs import find


@pytest.mark.parametrize("module", ["api", "list"])
def test_module_works_when_copied_alone(module, tmp_path):
    shutil.copy(files("threadgate_demo") / "web" / f"{module}.js", tmp_path)
    for path in Path(__file__).parent.glob("*.mjs"):
        shutil.copy(path, tmp_path)
    (tmp_path / "package.json").write_text('{"type": "module"}')

    command = [find("node"), "--test", "--test-reporter=tap", f"{module}.test.mjs"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    first_failure = result.stdout.partition("not ok")[2].partition("# Subtest")[0]
    assert result.returncode == 0, first_failure or result.stdout + result.stderr
