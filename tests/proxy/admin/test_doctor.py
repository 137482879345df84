import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from tests.proxy.admin.marks import one_database
from tests.support.runtime import seed
from threadgate_demo.servers import free_port
from threadgate_proxy.store.opening import open_database


async def test_it_describes_a_deployment_and_leaves_nothing_behind(
    threadgate, direct, owner_key, database_url, tmp_path
):
    for user in ["ann", "bob"] * 10:
        await seed(direct, None, metadata={"userId": user, "user_agent": "curl"})
    await seed(direct, None, metadata={owner_key: "ann"})
    total = await direct.threads.count()
    hinted = await direct.threads.count(metadata={"user_agent": "curl"})

    report = (await threadgate("doctor")).stdout

    assert "select: yes, extract: yes, count: yes, crons: yes" in report
    assert "It has 10 workers" in report
    assert "`chat` has the plugin" in report
    assert "`plain` lacks the plugin" in report
    assert "`threadgate_titler` is there" in report
    assert f"1 owned, {total - 1} ownerless" in report
    assert f"({hinted} threads, 2 values): threadgate adopt --from-key userId" in report
    assert "user_agent" not in report
    assert await direct.threads.count() == total
    assert list(tmp_path.iterdir()) == []
    if database_url.startswith("postgres"):
        database = await open_database(database_url)
        assert not await database.fetch("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")
        await database.aclose()


async def test_an_index_is_judged_and_not_changed(threadgate, direct, sql, owner_key):
    await seed(direct, None, "Hi", metadata={owner_key: "ann"})
    await threadgate("reindex")
    notes = await sql("SELECT * FROM notes ORDER BY name")
    report = (await threadgate("doctor", title_max_length=20)).stdout
    assert "served with other settings" in report
    assert "It holds 1 thread." in (await threadgate("doctor")).stdout
    assert await sql("SELECT * FROM notes ORDER BY name") == notes

    await sql("UPDATE threadgate_version SET version_num = '99'")
    assert "from a newer release" in (await threadgate("doctor", code=1)).stdout


@one_database
async def test_one_problem_does_not_hide_the_next(threadgate, spy, tmp_path, monkeypatch):
    async def no_keys(request, seen):
        return web.Response(status=404)

    spy.intercept = no_keys
    monkeypatch.setenv("THREADGATE_CORS_ORIGIN", "x")
    (tmp_path / ".env").write_text("THREADGATE_TOKEN_COOKIE: hunter2")
    (tmp_path / "index.db").write_text("not a database" * 100)
    result = await threadgate(
        "doctor",
        jwt_secret="hunter2",
        jwks_url=f"{spy.url}/keys",
        jwt_issuer="me",
        jwt_audience="app",
        runtime_url=f"http://127.0.0.1:{free_port()}",
        code=1,
    )
    problems = [line.split()[1] for line in result.stdout.splitlines() if "PROBLEM" in line]
    assert problems == ["settings"] * 3 + ["keys", "index", "runtime"]
    for remedy in ("openssl rand", "jwks_uri", "delete the index file", "THREADGATE_RUNTIME_URL"):
        assert remedy in result.stdout
    assert "Did you mean THREADGATE_CORS_ORIGINS?" in result.stdout
    assert ".env line 1: THREADGATE_TOKEN_COOKIE" in result.stdout
    assert "hunter2" not in result.output
    assert "6 problems" in result.stderr


@one_database
async def test_warnings_do_not_fail_it(threadgate, direct, spy):
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    answers = {
        "/keys": {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key, as_dict=True)]},
        "/metrics": {"workers": {"max": 1}},
        "/assistants/search": [],
    }

    async def answer(request, seen):
        return web.json_response(answers[seen.path]) if seen.path in answers else None

    spy.intercept = answer
    for _ in range(3):
        await seed(direct, None, metadata={"\x1b[2J_owner": "ann"})
    identity = {"jwks_url": f"{spy.url}/keys", "jwt_issuer": "me", "jwt_audience": "app"}
    report = (await threadgate("doctor", runtime_url=spy.url, **identity)).stdout
    assert "signing keys were fetched" in report
    assert "one worker" in report
    assert "There is no `threadgate_titler`" in report
    assert r"`\x1b[2J_owner` looks like their owner" in report


@one_database
async def test_a_runtime_that_refuses_the_proxy_names_the_key_to_set(threadgate, spy):
    async def refuse(request, seen):
        return web.Response(status=401)

    spy.intercept = refuse
    report = (await threadgate("doctor", runtime_url=spy.url, code=1)).stdout
    assert "set THREADGATE_RUNTIME_API_KEY" in report
