"""An app that is already shipping: its own graphs and headers, and the documented auth handler."""

import asyncio
import json
import re
import secrets
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.proxy.bodies import CRON
from tests.proxy.callers import TENANTS, backend, named
from tests.proxy.runtime.test_runtime_auth import VERIFY
from tests.support.docs import ROOT
from tests.support.fixtures import one_database
from tests.support.runtime import make_runtime
from tests.support.users import SECRET, eventually
from threadgate_proxy.app.cli import main

pytestmark = [
    pytest.mark.xdist_group("existing-app"),
    one_database,
    pytest.mark.usefixtures("database_url"),
]

KEY = secrets.token_hex(16)
GRAPHS = ("mirror", "exchange", "briefing", "functional")
FORGED = {"tenant_id": "globex", "user_claims": {"role": "admin"}, "store_namespace": ["all"]}
OWN_CRONS = """
auth.on.crons(own_threads)
"""


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    shutil.copy(Path(__file__).with_name("app_graphs.py"), folder)
    handler = re.search(r"```python\n(.*?)```", (ROOT / "docs/identity.md").read_text(), re.DOTALL)
    (folder / "auth.py").write_text(handler[1] + VERIFY + OWN_CRONS)
    config = {
        "auth": {"path": "./auth.py:auth"},
        "http": {"configurable_headers": {"includes": ["x-locale"]}},
    }
    graphs = {name: f"./app_graphs.py:{name}" for name in GRAPHS}
    with make_runtime(folder, graphs, config, env={"PROXY_KEY": KEY, "SECRET": SECRET}) as server:
        yield server


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(
        **TENANTS,
        runtime_api_key=KEY,
        pass_claims="role,plan",
        store_namespace="memories/{tenant}/{user}",
        forward_headers="x-locale,langsmith-trace,baggage",
        sync_seconds=0.3,
    )


async def told(user, **options):
    return json.loads(await user.last_answer(await user.chat("Hi", graph="mirror", **options)))


async def told_by_cron(user):
    """Makes the cron run, and tries to change what it tells the graph."""
    [cron] = await user.post("/runs/crons/search", {})
    path = f"/runs/crons/{cron['cron_id']}"
    patch = {"schedule": "* * * * * *", "config": {"configurable": FORGED}}
    assert (await user.http.patch(path, json=patch)).status_code == 200
    try:
        [thread, *_] = await eventually(lambda: user.sdk.threads.search(status="idle"), 40)
    finally:
        await user.http.delete(path)
    return json.loads(await user.last_answer(thread["thread_id"]))


def caller_in(configurable):
    return [configurable.get(key) for key in ("user_id", *FORGED)]


async def test_the_graph_knows_its_caller_and_a_client_cannot_forge_that(proxy):
    member = proxy.user("a@b.c", org="acme", role="editor", email="not passed")
    outside, acting = proxy.user("bob"), backend(proxy, "cy", "acme")
    forgeries = [{"config": {"configurable": FORGED}}, {"context": FORGED}, {"config": FORGED}]
    for user, wanted in [
        (member, ["a@b.c", "acme", {"role": "editor"}, ["memories", "acme", "a@b%2Ec"]]),
        (outside, ["bob", None, {}, ["memories", "%00", "bob"]]),
        (acting, ["cy", "acme", {}, ["memories", "acme", "cy"]]),
    ]:
        answers = await asyncio.gather(*(told(user, **forgery) for forgery in forgeries))
        assert [caller_in(answer) for answer in answers] == [wanted] * 3


async def test_until_they_are_set_those_keys_are_the_apps_own(start_proxy):
    user = (await start_proxy(runtime_api_key=KEY)).user(org="acme")
    assert FORGED.items() <= (await told(user, config={"configurable": FORGED})).items()


async def test_a_cron_tells_the_graph_too(proxy):
    user = proxy.user(org="acme", plan=["pro"])
    await user.post("/runs/crons", {**CRON, "assistant_id": "mirror", "on_run_completed": "keep"})
    wanted = [user.name, "acme", {"plan": ["pro"]}, ["memories", "acme", user.name]]
    assert caller_in(await told_by_cron(user)) == wanted


async def test_after_a_transfer_the_runtimes_own_auth_knows_the_new_owner(proxy):
    guest, member = proxy.user(role="guest"), proxy.user(org="acme")
    [thread_id] = await named(guest, "Trip")
    body = {"from": {"user": guest.name}, "to": {"user": member.name, "tenant": "acme"}}
    assert await backend(proxy).post("/owners/transfer", body) == {"threads": 1, "crons": 0}

    assert (await guest.ids(), await member.titles()) == ([], ["Trip"])
    await member.chat("Hi", thread_id, graph="mirror")
    assert json.loads(await member.last_answer(thread_id))["user_id"] == member.name


async def test_a_transferred_cron_runs_for_its_new_owner(proxy):
    guest, member = proxy.user(role="guest"), proxy.user(org="acme")
    cron = {**CRON, "assistant_id": "mirror", "on_run_completed": "keep"}
    await guest.post("/runs/crons", {**cron, "schedule": "* * * * * *"})
    body = {"from": {"user": guest.name}, "to": {"user": member.name, "tenant": "acme"}}
    await backend(proxy).post("/owners/transfer", body)

    async def resumed():
        crons = await member.post("/runs/crons/search", {})
        return all(cron["enabled"] for cron in crons) and crons

    [moved] = await eventually(resumed)
    assert await guest.post("/runs/crons/search", {}) == []
    path = f"/runs/crons/{moved['cron_id']}"
    earlier = await member.sdk.threads.search()

    async def later():
        found = await member.sdk.threads.search(status="idle")
        return [t for t in found if t["thread_id"] not in {e["thread_id"] for e in earlier}]

    try:
        [thread, *_] = await eventually(later, 30)
    finally:
        await member.http.delete(path)
    told_now = json.loads(await member.last_answer(thread["thread_id"]))
    user_id, tenant, claims, namespace = caller_in(told_now)
    assert (user_id, tenant, namespace) == (member.name, "acme", ["memories", "acme", member.name])
    assert not claims
    assert told_now.get("langgraph_auth_user_id") != guest.name


async def test_the_graph_gets_its_locale_and_its_callers_trace(proxy):
    trace = "20270102T120000000000Z0b0e5c1a-7f43-4c58-9d1e-3a6f2b8c9d01"
    headers = {"X-Locale": "pl", "langsmith-trace": trace, "baggage": "langsmith-project=shop"}
    seen = await told(proxy.user(), headers=headers)
    wanted = {"x-locale": "pl", "langsmith-trace": trace, "langsmith-project": "shop"}
    assert wanted.items() <= seen.items()


@pytest.mark.parametrize(
    ("graph", "given", "title"),
    [
        ("exchange", {"question": "Size a heat pump"}, "Size a heat pump"),
        ("briefing", {"messages": []}, "Rain is due at noon"),
        ("functional", {"messages": [{"type": "human", "content": "Plan Porto"}]}, "Plan Porto"),
    ],
)
async def test_every_conversation_is_listed(proxy, start_proxy, tmp_path, graph, given, title):
    user = proxy.user()
    thread_id = await user.new_thread()
    await user.sdk.runs.wait(thread_id, graph, input=given)
    await user.sees(thread_id, 5, title=title)

    rebuilt = await start_proxy(runtime_api_key=KEY, database_url=f"{tmp_path}/new.db")
    assert await rebuilt.user(user.name).titles() == [title]


async def test_the_doctor_offers_no_node_to_a_graph_of_the_functional_api(
    runtime, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    flags = [f"--runtime-url={runtime.url}", f"--runtime-api-key={KEY}", f"--jwt-secret={SECRET}"]
    report = (await asyncio.to_thread(CliRunner().invoke, main, ["doctor", *flags])).stdout
    findings = re.split(r"\n(?=\S)", report)
    [functional], [mirror] = (
        [f for f in findings if f"`{g}`" in f] for g in ("functional", "mirror")
    )
    assert "title_node" in mirror
    assert "title_node" not in functional or "Functional API" in functional
