"""Starting from the command line: settings, refusals and `threadgate token`."""

import jwt
import pytest
from click.testing import CliRunner

from tests.support.users import SECRET
from threadgate_proxy.cli import main

URL = ["--runtime-url", "http://127.0.0.1:9"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("threadgate_proxy.logs.configure", lambda: None)
    return lambda *arguments, **env: CliRunner().invoke(main, arguments, env=env)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--jwt-secret", SECRET], "RUNTIME_URL"),
        (["--runtime-url", "localhost:9", "--jwt-secret", SECRET], "http://"),
        (URL, "JWT_SECRET or THREADGATE_JWKS_URL"),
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
    assert jwt.decode(token, SECRET, ["HS256"], audience="app")["sub"] == "ann"


def test_a_flag_wins_over_a_variable_and_that_over_dotenv(run, tmp_path):
    (tmp_path / ".env").write_text(f"THREADGATE_JWT_SECRET={SECRET}\nTHREADGATE_JWT_ISSUER=file")

    def issuer(*flags, **env):
        return jwt.decode(run("token", "ann", *flags, **env).output.strip(), SECRET, ["HS256"])[
            "iss"
        ]

    assert issuer() == "file"
    assert issuer(THREADGATE_JWT_ISSUER="variable") == "variable"
    assert issuer("--jwt-issuer", "flag", THREADGATE_JWT_ISSUER="variable") == "flag"


def test_a_dotenv_in_another_encoding_is_named(run, tmp_path):
    (tmp_path / ".env").write_text(f"THREADGATE_JWT_SECRET={SECRET}", encoding="utf-16")
    assert "UTF-8" in run("token", "ann").output
