from uuid import uuid4

from aiohttp import web

from tests.proxy.admin.marks import one_database
from tests.support.fixtures import imported
from tests.support.runtime import seed
from threadgate_proxy.model import canonical


async def stamps(direct, thread_ids):
    threads = [await direct.threads.get(thread_id) for thread_id in thread_ids]
    return [(thread["updated_at"], thread["metadata"]) for thread in threads]


async def owners(direct, owner_key, thread_ids):
    return [metadata.get(owner_key) for _, metadata in await stamps(direct, thread_ids)]


async def test_threads_keep_their_order_even_in_a_new_index(
    threadgate, direct, serving, owner_key, tmp_path
):
    old_key = f"old_{owner_key}"
    a, b, c = [await seed(direct, None, name, metadata={old_key: "ann"}) for name in "abc"]
    await direct.threads.update(a, metadata={"touched": True})
    times = [(await direct.threads.get(id_))["updated_at"] for id_ in (a, c, b)]
    proxy = await serving()
    await imported(proxy)
    ann = proxy.user("ann")
    assert await ann.titles() == []

    result = await threadgate("adopt", "--from-key", old_key)

    assert "Adopted: 3 threads" in result.stdout
    assert "100%" in result.stderr
    previews = await ann.previews()
    assert [preview["title"] for preview in previews] == ["a", "c", "b"]
    assert [preview["last_message_at"] for preview in previews] == list(map(canonical.time, times))
    rebuilt = await serving(database_url=f"{tmp_path}/new.db")
    assert await rebuilt.user("ann").previews() == previews


async def test_owners_keep_their_threads_and_a_second_run_changes_nothing(
    threadgate, direct, owner_key
):
    old_key = f"old_{owner_key}"
    given = [
        {old_key: 42},
        {old_key: "ann", owner_key: "bob"},
        {old_key: "ann", owner_key: ["team"]},
        {old_key: True},
    ]
    ids = [await seed(direct, None, metadata=metadata) for metadata in given]

    first = await threadgate("adopt", "--from-key", old_key)
    after = await stamps(direct, ids)
    second = await threadgate("adopt", "--from-key", old_key)

    assert await owners(direct, owner_key, ids) == ["42", "bob", ["team"], None]
    assert f"Left with another owner: 2 threads\n  {ids[1]}" in first.stdout
    assert "Adopted: 0 threads\nAlready owned: 1 thread" in second.stdout
    assert await stamps(direct, ids) == after


@one_database
async def test_a_dry_run_changes_nothing(threadgate, direct, owner_key, tmp_path):
    thread_id = await seed(direct, None, "Hi", metadata={f"old_{owner_key}": "ann"})
    before = await stamps(direct, [thread_id])
    (tmp_path / "owners.csv").write_text(f"{thread_id},ann")
    for source in (["--from-key", f"old_{owner_key}"], ["--csv", "owners.csv"]):
        result = await threadgate("adopt", *source, "--dry-run")
        assert f"Would adopt: 1 thread\n  {thread_id} for ann" in result.stdout
    assert await stamps(direct, [thread_id]) == before
    assert [path.name for path in tmp_path.iterdir()] == ["owners.csv"]


async def test_a_csv_is_checked_whole_before_anything_changes(
    threadgate, direct, owner_key, tmp_path
):
    free, bobs = await seed(direct, None, "Hi"), await seed(direct, None, metadata={owner_key: "b"})
    sound, unknown = f"user;thread_id\nann;{free}\nann;{bobs}\n", uuid4()
    (tmp_path / "owners.csv").write_text(f"{sound}ann;{unknown}\n")

    result = await threadgate("adopt", "--csv", "owners.csv", code=1)
    assert f"owners.csv, line 4: the Runtime has no thread {unknown}" in result.stderr
    assert await owners(direct, owner_key, [free, bobs]) == [None, "b"]

    (tmp_path / "owners.csv").write_text(sound)
    await threadgate("adopt", "--csv", "owners.csv")
    assert await owners(direct, owner_key, [free, bobs]) == ["ann", "b"]


@one_database
async def test_a_run_that_the_runtime_cuts_short_can_be_finished(
    threadgate, direct, spy, owner_key
):
    old_key = f"old_{owner_key}"
    ids = [await seed(direct, None, metadata={old_key: "ann"}) for _ in range(3)]

    async def fail_on_the_last(request, seen):
        return web.Response(status=502) if seen.path.endswith(ids[-1]) else None

    spy.intercept = fail_on_the_last
    result = await threadgate("adopt", "--from-key", old_key, runtime_url=spy.url, code=1)
    assert "Adopted: 2 threads" in result.stdout
    assert "answered 502. Not finished" in result.stderr
    await threadgate("adopt", "--from-key", old_key)
    assert await owners(direct, owner_key, ids) == ["ann"] * 3


@one_database
async def test_a_missing_or_mistyped_source_is_an_error(threadgate, direct):
    await seed(direct, None)
    assert "either --from-key or --csv" in (await threadgate("adopt", code=2)).stderr
    result = await threadgate("adopt", "--from-key", "usr", code=1)
    assert "No thread names a user in the metadata key 'usr'" in result.stderr


async def test_tenants_come_from_a_key(threadgate, direct, serving, owner_key):
    user, org = f"old_{owner_key}", f"org_{owner_key}"
    given = [
        {user: "ann", org: "acme"},
        {user: "ann", org: 7},
        {user: "ann"},
        {user: "ann", org: "acme", owner_key: "ann"},
        {user: "ann", org: "acme", owner_key: "ann", "threadgate_tenant": "globex"},
        {user: "ann", org: ["acme"]},
    ]
    ids = [await seed(direct, None, "Hi", metadata=metadata) for metadata in given]
    command, claim = ["adopt", "--from-key", user, "--tenant-from-key", org], "org"

    await threadgate(*command, jwt_tenant_claim=claim)

    proxy = await serving(jwt_tenant_claim=claim)
    wanted = {"acme": [ids[3], ids[0]], "7": [ids[1]], None: [], "globex": [ids[4]]}
    assert {tenant: await proxy.user("ann", org=tenant).ids() for tenant in wanted} == wanted
    assert "Adopted: 0 threads" in (await threadgate(*command, jwt_tenant_claim=claim)).stdout


@one_database
async def test_tenants_come_from_a_column(threadgate, direct, serving, tmp_path):
    inside, outside = [await seed(direct, None, "Hi") for _ in range(2)]
    (tmp_path / "owners.csv").write_text(
        f"thread_id,user,tenant\n{inside},ann,acme\n{outside},ann,"
    )
    await threadgate("adopt", "--csv", "owners.csv", jwt_tenant_claim="org")

    proxy = await serving(jwt_tenant_claim="org")
    assert await proxy.user("ann", org="acme").ids() == [inside]
    assert await proxy.user("ann").ids() == [outside]


@one_database
async def test_a_mistyped_tenant_key_adopts_nothing(threadgate, direct, owner_key):
    user = f"old_{owner_key}"
    thread_id = await seed(direct, None, metadata={user: "ann", "org": "acme"})
    command = ["adopt", "--from-key", user, "--tenant-from-key", "ogr"]
    assert "no tenant in that key" in (await threadgate(*command, jwt_tenant_claim="org")).stdout
    assert await owners(direct, owner_key, [thread_id]) == [None]


async def test_no_thread_gets_a_tenant_that_no_token_could_name(threadgate, direct, tmp_path):
    thread_id = await seed(direct, None, "Tents")
    (tmp_path / "owners.csv").write_text(f"thread_id,user,tenant\n{thread_id},ann,acme")

    result = await threadgate("adopt", "--csv", "owners.csv", code=1)

    assert "JWT_TENANT_CLAIM" in result.stderr
    assert "ann" not in (await direct.threads.get(thread_id))["metadata"].values()
