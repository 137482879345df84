"""Starting from the command line: settings, refusals and `threadgate token`."""

import os

import jwt
import pytest
from click.testing import CliRunner

from tests.support.users import SECRET
from threadgate_proxy.app.cli import main
from threadgate_proxy.app.loading import load_leniently, load_settings

URL = ["--runtime-url", "http://127.0.0.1:9"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.upper().startswith("THREADGATE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("threadgate_proxy.common.logs.configure", lambda: None)
    return lambda *arguments, **env: CliRunner().invoke(main, arguments, env=env)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--jwt-secret", SECRET], "RUNTIME_URL"),
        (["--runtime-url", "localhost:9", "--jwt-secret", SECRET], "http://"),
        (URL, "JWT_SECRET, THREADGATE_JWKS_URL"),
        ([*URL, "--jwt-secret", "short-and-guessable"], "too weak"),
        ([*URL, "--jwt-secret", "ab" * 32], "too weak"),
        ([*URL, "--jwks-url", "https://id.example.com/keys"], "JWT_ISSUER"),
        ([*URL, "--jwt-secret", SECRET, "--jwt-algorithms", "none"], "JWT_ALGORITHMS"),
        ([*URL, "--jwt-secret", SECRET, "--owner-key", "graph_id"], "overwrites"),
        ([*URL, "--jwt-secret", SECRET, "--cors-origins", "*"], "whole origins"),
        ([*URL, "--jwt-secret", SECRET, "--store-namespace", "memories"], "{user}"),
        ([*URL, "--jwt-secret", SECRET, "--database-url", "mysql://db"], "DATABASE_URL"),
    ],
)
def test_serve_refuses_to_start_and_says_why(run, flags, cause):
    result = run("serve", "--port", "0", *flags)
    assert result.exit_code == 1
    assert cause in result.output
    assert "guessable" not in result.output


@pytest.mark.parametrize(
    "dotenv",
    [
        f"THREADGATE_JWT_SECRET={SECRET}\nTHREADGATE_JWT_AUDIENCE=app\n",
        f"\ufeffTHREADGATE_JWT_SECRET={SECRET}\r\nTHREADGATE_JWT_AUDIENCE=app\r\nTHREADGATE_PORT=\r\n",
        f"export THREADGATE_JWT_SECRET = '{SECRET}'\nthreadgate_jwt_audience=app, b # 2\nA=1",
    ],
)
def test_a_token_is_made_from_the_secret_in_dotenv_however_it_was_saved(run, tmp_path, dotenv):
    (tmp_path / ".env").write_bytes(dotenv.encode())
    token = run("token", "ann").output.strip()
    assert jwt.decode(token, jwt.Key.load(SECRET, "HS256"), audience="app")["sub"] == "ann"


def test_a_flag_wins_over_a_variable_and_that_over_dotenv(run, tmp_path):
    (tmp_path / ".env").write_text(f"THREADGATE_JWT_SECRET={SECRET}\nTHREADGATE_JWT_ISSUER=file")

    def issuer(*flags, **env):
        return jwt.decode(
            run("token", "ann", *flags, **env).output.strip(), jwt.Key.load(SECRET, "HS256")
        )["iss"]

    assert issuer() == "file"
    assert issuer(THREADGATE_JWT_ISSUER="variable") == "variable"
    assert issuer("--jwt-issuer", "flag", THREADGATE_JWT_ISSUER="variable") == "flag"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_dotenv_in_another_encoding_is_named(run, tmp_path, encoding):
    (tmp_path / ".env").write_text(f"THREADGATE_JWT_SECRET={SECRET}", encoding=encoding)
    assert "UTF-8" in run("token", "ann").output


PRIVATE = "hunter2-0123456789abcdef0123456789"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("THREADGATE_JWT_AUDIENCES=api", "Did you mean THREADGATE_JWT_AUDIENCE?"),
        ("THREDGATE_JWT_AUDIENCE=api", "Did you mean THREADGATE_JWT_AUDIENCE?"),
        ("THREADGATE-JWT-AUDIENCE=api", "Did you mean THREADGATE_JWT_AUDIENCE?"),
        (f'THREADGATE_JWT_SECRET="{PRIVATE}', "close any quote"),
        (f"THREADGATE_JWT_SECRET: {PRIVATE}", "NAME=value"),
        (f"THREADGATE_JWT_SECRET:{PRIVATE}==", "NAME=value"),
        (f"THREADGATE_JWT_SECRET{PRIVATE}", "NAME=value"),
        ("THREADGATE_JWT_SECREThunter2==", "is no setting"),
        ("THREADGATE_JWT_AUDIENCE", "NAME=value"),
        ("set THREADGATE_JWT_AUDIENCE=api", "NAME=value"),
        ("  - THREADGATE_JWT_AUDIENCE=api", "NAME=value"),
        ("\ufeffTHREADGATE_JWT_AUDIENCE=api", "NAME=value"),
        ('OTHER="open\nTHREADGATE_JWT_AUDIENCE=api\nLAST=closed"', "runs on"),
        ('OTHER="open\nTHREADGATE_JWT_AUDIENCE="api"', "runs on"),
        ("OTHER=1THREADGATE_JWT_AUDIENCE=api", "runs on"),
        (f'THREADGATE_JWT_SECRET="{PRIVATE}\nOTHER=1"', "runs on"),
        ("THREADGATE_HOST=0.0.0.0", "another value in .env line 1"),
        (f"THREADGATE_JWT_SECRET=“{PRIVATE}”", "quotes"),
        ('THREADGATE_JWT_ISSUER=me"', "quote"),
        ("THREADGATE_JWT_ISSUER=me\u200b", "invisible"),
        ("THREADGATE_JWT_ISSUER=caf\udce9", "UTF-8"),
        ("THREADGATE_JWT_AUDIENCE=api;web", "commas"),
        ("THREADGATE_JWT_AUDIENCE=api web", "commas"),
        ("THREADGATE_JWT_AUDIENCE=['api']", "JSON"),
        ("THREADGATE_REQUESTS_PER_MINUTE=12.000", "12000"),
        ("THREADGATE_REQUESTS_PER_MINUTE=12,000", "12000"),
        ("THREADGATE_SWEEP_SECONDS=3.600", "12000"),
        ("THREADGATE_SWEEP_SECONDS=inf", "finite"),
        ("THREADGATE_DRAIN_SECONDS=nan", "DRAIN_SECONDS"),
        (f'THREADGATE_JWT_SECRET="{PRIVATE}${{hunter2}}"', "not set"),
        ("THREADGATE_JWT_SECRET='${THE_LONG_NAME_OF_SOME_OTHER_VARIABLE}'", "single quotes"),
        ("THREADGATE_JWT_SECRET=$THE_LONG_NAME_OF_SOME_OTHER_VARIABLE", "filled in"),
        ("THREADGATE_JWKS_URL=https://id.example.com/keys", "JWT_ISSUER"),
    ],
)
def test_a_doubtful_line_stops_a_command_and_is_named_without_its_value(
    run, tmp_path, lines, cause
):
    text = f"THREADGATE_HOST=127.0.0.1\n\n{lines}\n"
    (tmp_path / ".env").write_text(text, errors="surrogateescape")
    result = run("token", "ann")
    assert result.exit_code == 1
    assert ".env line 3: " in result.output
    assert cause in result.output
    assert "hunter2" not in result.output.lower()


@pytest.mark.parametrize(
    ("lines", "setting", "value"),
    [
        ('THREADGATE_JWT_AUDIENCE=["My API", "web"]', "jwt_audience", ("My API", "web")),
        ('THREADGATE_JWT_AUDIENCE="api,\n  web"', "jwt_audience", ("api", "web")),
        ("THREADGATE_CUSTOM_ROUTES=GET /a/*, /b", "custom_routes", ("GET /a/*", "/b")),
        (f"THREADGATE_JWT_SECRET='{PRIVATE}${{x}} #'", "jwt_secret", PRIVATE + "${x} #"),
        ("AT=db\nTHREADGATE_HOST=${AT}.${ZONE_OF_IT:-local}", "host", "db.local"),
        ("THREADGATE_PORT=\nTHREADGATE_PORT=1\nTHREADGATE_PORT=1 # again", "port", 1),
        ("THREADGATE_JWT_ISSUER= # none yet", "jwt_issuer", ()),
        ("THREADGATE_SYNC_SECONDS=0.500", "sync_seconds", 0.5),
    ],
)
def test_a_line_is_read_as_it_was_meant(run, tmp_path, lines, setting, value):
    (tmp_path / ".env").write_text(lines)
    assert getattr(load_settings(), setting) == value


def test_other_programs_lines_stop_nothing(run, tmp_path):
    lines = [
        "# caf\udce9, THREADGATE_OLD=1",
        "IMAGE: threadgate_proxy",
        "PASSED_THROUGH",
        "A=${NOT_SET_ANYWHERE}",
        "A=caf\udce9",
        "MY_THREADGATE_PORT=1",
        'KEY="two\nlines"',
        "OPEN='quote",
        "THREADGATE_DEMO_MODEL=any",
        "THREADGATE_PORT=7",
    ]
    (tmp_path / ".env").write_text("\n".join(lines), errors="surrogateescape")
    assert load_settings().port == 7


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("THREADGATE_JWT_AUDIENCES", "api", "Did you mean THREADGATE_JWT_AUDIENCE?"),
        ("THREADGATE_JWT_SECRET", f'"{PRIVATE}"', "quotes"),
        ("THREADGATE_JWT_AUDIENCE", "'api'", "quote"),
        ("THREADGATE_JWT_ISSUER", "me # ours", "comment"),
    ],
)
def test_a_doubtful_variable_stops_a_command(run, name, value, cause):
    result = run("token", "ann", **{"THREADGATE_JWT_SECRET": SECRET, name: value})
    assert result.exit_code == 1
    assert name in result.output and cause in result.output
    assert "hunter2" not in result.output


def test_what_kubernetes_and_docker_links_set_is_no_setting(run, monkeypatch):
    for service in ("THREADGATE", "THREADGATE_METRICS", "THREADGATE_RUNTIME"):
        for name, value in {
            "SERVICE_HOST": "10.0.0.1",
            "SERVICE_PORT_HTTP": "80",
            "PORT": "tcp://10.0.0.1:80",
            "PORT_80_TCP_ADDR": "10.0.0.1",
            "NAME": "/web/threadgate",
            "ENV_LANG": "C",
        }.items():
            monkeypatch.setenv(f"{service}_{name}", value)
    settings = load_settings()
    assert (settings.port, settings.metrics_port) == (8400, None)


def test_each_fault_is_one_problem_and_the_sound_settings_stay(run, tmp_path):
    (tmp_path / ".env").write_text(
        "THREADGATE_JWT_ISSUER: me\nTHREADGATE_PORT=x\nTHREADGATE_HOST=h"
    )
    loaded = load_leniently(jwks_url="https://id.example.com/keys", jwt_audience="app")
    assert [problem.place for problem in loaded.problems] == [".env line 1", ".env line 2"]
    assert loaded.invalid == {"jwt_issuer", "port"}
    assert loaded.settings.host == "h"
