"""What a user gets from a wheel or a git URL, outside the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.demo.programs import demo_process, find, run, wait_until_ready

pytestmark = pytest.mark.xdist_group("packaging")

ROOT = Path(__file__).parents[1]
PARTS = ("contracts", "plugin", "proxy", "demo")


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", *arguments, cwd=cwd)


def install(requirement, folder, python=sys.executable):
    """Makes a new environment that holds `requirement`, and returns its bin folder."""
    uv("venv", "--python", python, "venv", cwd=folder)
    uv("pip", "install", "--python", "venv", requirement, cwd=folder)
    return folder / "venv" / "bin"


def installed(folder):
    packages = json.loads(uv("pip", "list", "--python", "venv", "--format", "json", cwd=folder))
    return {package["name"] for package in packages}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, because a build leaves files beside its source."""
    copy = tmp_path_factory.mktemp("source")
    for part in PARTS:
        shutil.copytree(
            ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    shutil.copytree(ROOT / "client/src", copy / "client/src")
    for path in ROOT.iterdir():
        if path.is_file() and not path.name.startswith("."):
            shutil.copy(path, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    uv("build", "--wheel", "--python", sys.executable, cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def test_the_wheel_holds_every_source_file_and_web_asset(source, wheel):
    expected = {
        path.relative_to(source / part).as_posix()
        for part in PARTS
        for path in (source / part / f"threadgate_{part}").rglob("*")
        if path.is_file()
    }
    expected |= {f"threadgate_demo/client/{path.name}" for path in ROOT.glob("client/src/*")}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert "threadgate_demo/web/index.html" in packed
    assert packed == expected


def test_the_proxy_extra_works_with_no_langgraph(wheel, tmp_path):
    programs = install(f"{wheel}[proxy]", tmp_path)

    assert [name for name in installed(tmp_path) if name.startswith("lang")] == []
    assert "serve" in run(programs / "threadgate", "--help", cwd=tmp_path)


def test_the_plugin_extra_works_with_no_aiohttp(wheel, tmp_path):
    programs = install(f"{wheel}[plugin]", tmp_path)

    assert "aiohttp" not in installed(tmp_path)
    code = "from threadgate_plugin import TitleState, title_graph, title_node; title_node()"
    run(programs / "python", "-c", code, cwd=tmp_path)


def test_with_no_extra_the_demo_says_what_to_install(wheel, tmp_path):
    programs = install(str(wheel), tmp_path)

    result = subprocess.run([programs / "threadgate-demo"], capture_output=True, text=True)

    assert result.returncode == 1
    assert "threadgate[demo]" in result.stderr
    assert "Traceback" not in result.stderr


def test_on_an_older_python_the_plugin_works_and_the_commands_name_theirs(wheel, tmp_path):
    programs = install(f"{wheel}[plugin]", tmp_path, python="3.11")

    run(programs / "python", "-c", "import threadgate_plugin", cwd=tmp_path)
    for command in ("threadgate", "threadgate-demo"):
        result = subprocess.run([programs / command], capture_output=True, text=True)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert "needs Python 3.14" in result.stderr


def test_the_demo_runs_from_the_wheel(wheel, tmp_path):
    assert_demo_runs(install(f"{wheel}[demo]", tmp_path), tmp_path)


def test_in_a_checkout_the_page_is_served_the_packages_own_files(source, tmp_path):
    uv("venv", "--python", sys.executable, "venv", cwd=tmp_path)
    uv("pip", "install", "--python", "venv", "--editable", f"{source}[demo]", cwd=tmp_path)

    code = "from threadgate_demo.page import CLIENT; print(CLIENT)"
    found = run(tmp_path / "venv/bin/python", "-I", "-c", code, cwd=tmp_path)
    assert Path(found.strip()) == source / "client/src"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_the_demo_runs_from_a_git_url(tmp_path):
    head = run(find("git"), "rev-parse", "HEAD", cwd=ROOT).strip()

    assert_demo_runs(install(f"threadgate[demo] @ git+{ROOT.as_uri()}@{head}", tmp_path), tmp_path)


def assert_demo_runs(programs, folder):
    direct = build_opener(ProxyHandler({}))
    with demo_process(folder, programs / "threadgate-demo") as process:
        demo = wait_until_ready(process)
        with direct.open(f"{demo.page}/client/list.js") as response:
            assert response.read() == (ROOT / "client/src/list.js").read_bytes()
        headers = {"Authorization": f"Bearer {demo.tokens['bob']}"}
        with direct.open(Request(f"{demo.proxy}/previews", headers=headers)) as response:
            assert json.load(response)["previews"]
