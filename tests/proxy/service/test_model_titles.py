"""Model titles: never late for the answer, never over a manual name."""

import asyncio
import logging
import random

import pytest
from aiohttp import web

from tests.support.fixtures import imported
from tests.support.runtime import Latch, seed
from tests.support.users import eventually, say
from threadgate_contracts import keys, titler

pytestmark = pytest.mark.xdist_group("titling")


@pytest.fixture
def runtime(titling_runtime):
    return titling_runtime


def titler_runs(spy):
    return [seen for seen in spy.seen if seen.body and seen.path == "/runs/wait"]


async def state_agrees(direct, thread_id, title, source):
    async def agrees():
        values = (await direct.threads.get_state(thread_id))["values"]
        return (values.get("title"), values.get("title_source")) == (title, source)

    await eventually(agrees)


async def test_the_first_answer_gets_one_model_title_in_the_background(spy, spied, direct, latch):
    user, threads_before = spied.user(), await direct.threads.count()
    thread_id = await user.chat(f"Hello titler-waits:{latch.name} titler-says:Zebra")
    assert (await user.preview(thread_id))["title_generation_status"] in ("pending", "running")
    await eventually(latch.is_reached)
    await user.sees(thread_id, title_source="default", title_generation_status="running")

    await user.chat("A second turn is accepted", thread_id)
    newer = await user.chat("approve nothing yet")
    before = await user.preview(thread_id)
    latch.release()
    await user.sees(thread_id, title="Zebra", title_generation_status="succeeded")
    await state_agrees(direct, thread_id, "Zebra", "auto")

    detail = await user.preview(thread_id)
    messages = (await direct.threads.get_state(thread_id))["values"]["messages"]
    assert (detail["title_source"], detail["title_generation_error"]) == ("auto", None)
    assert detail["first_question_message_id"] == messages[0]["id"]
    assert detail["first_answer_message_id"] == messages[1]["id"]
    assert detail["title_prompt_version"]
    assert detail["title_generated_at"] > before["last_message_at"] == detail["last_message_at"]
    assert len(messages) == 4
    assert await user.ids() == [newer, thread_id]
    await user.chat("A third turn", thread_id)
    assert (await user.preview(thread_id))["title_generation_status"] == "succeeded"
    assert len(titler_runs(spy)) == 1
    assert await direct.threads.count() == threads_before + 2


async def test_no_job_before_a_complete_answer_or_over_another_title(spy, spied):
    user = spied.user()
    named = await user.new_thread()
    await user.rename(named, "Mine")
    paused, *_ = await asyncio.gather(
        user.chat("approve it"),
        user.chat("fail now"),
        user.chat("Hello", graph="own_title"),
        user.chat("Hello", named),
    )
    assert {p["title_generation_status"] for p in await user.previews()} == {"idle"}
    assert titler_runs(spy) == []

    await user.sdk.runs.wait(paused, "chat", command={"resume": "yes"})
    await user.sees(paused, title="Model title")


async def test_importing_spends_no_model_calls(spy, start_proxy, direct):
    thread_id = await seed(direct, "importer", "From before")
    proxy = await start_proxy(runtime_url=spy.url)
    await imported(proxy)
    await proxy.user("importer").sees(thread_id, title_generation_status="idle")
    assert titler_runs(spy) == []


async def test_images_never_reach_the_title_model(spy, spied):
    user = spied.user()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,PIXELS"}}
    thread_id = await user.chat(
        [{"type": "text", "text": "Name this fern " * 9}, image], graph="plain"
    )
    await user.sees(thread_id, title="Model title")
    [run] = titler_runs(spy)
    assert b"Name this fern" in run.content
    assert b"PIXELS" not in run.content


async def test_a_rename_ends_a_held_job_and_stays(alice, direct, latch):
    threads_before = await direct.threads.count()
    thread_id = await alice.chat(f"titler-waits:{latch.name}")
    await eventually(latch.is_reached)

    await alice.rename(thread_id, "Mine")
    assert (await alice.preview(thread_id))["title_generation_status"] == "idle"

    async def titler_thread_is_gone():
        return await direct.threads.count() == threads_before + 1

    await eventually(titler_thread_is_gone)
    latch.release()
    await alice.sees(await alice.chat("Later"), title="Model title")
    await alice.sees(thread_id, title="Mine", title_source="manual")
    await state_agrees(direct, thread_id, "Mine", "manual")


async def test_a_deleted_thread_stays_deleted_and_its_title_finds_no_new_home(alice, bob, latch):
    thread_id = await alice.chat(f"titler-waits:{latch.name} titler-says:Secret")
    await eventually(latch.is_reached)

    await alice.sdk.threads.delete(thread_id)
    await bob.new_thread(thread_id=thread_id)
    latch.release()
    await alice.sees(later := await alice.chat("Later"), title="Model title")
    assert (await alice.ids(), await bob.ids()) == ([later], [])


async def test_a_failure_is_recorded_and_then_retried_unaided(start_proxy, direct, latch):
    user = (await start_proxy(title_retry_seconds=1)).user()
    thread_id = await user.chat(f"Private words titler-down:{latch.name}")

    await user.sees(thread_id, title_generation_status="failed", title_source="default")
    reason = (await user.preview(thread_id))["title_generation_error"]
    assert reason == titler.FAILURE_REASONS[titler.MODEL_ERROR]
    assert "sk-not" not in str(await direct.threads.get(thread_id))
    latch.release()
    await user.sees(thread_id, title="Model title", title_generation_status="succeeded", seconds=40)
    assert (await user.preview(thread_id))["title_generation_error"] is None


async def test_retries_are_bounded_and_a_rename_clears_the_error(spy, start_proxy, latch):
    quick = {"title_timeout_seconds": 0.2, "title_retry_seconds": 0.01, "title_attempts": 2}
    proxy = await start_proxy(runtime_url=spy.url, **quick)
    user = proxy.user()
    thread_id = await user.chat(f"titler-waits:{latch.name}")

    async def has_given_up():
        jobs = await proxy.parts.index.database.fetch("SELECT 1 FROM jobs")
        return titler_runs(spy) and not jobs

    await eventually(has_given_up)
    assert len(titler_runs(spy)) == 2
    reason = (await user.preview(thread_id))["title_generation_error"]
    assert reason == titler.FAILURE_REASONS[titler.TIMEOUT]
    await user.rename(thread_id, "Mine")
    detail = await user.preview(thread_id)
    assert (detail["title_generation_status"], detail["title_generation_error"]) == ("idle", None)


async def test_a_title_that_cannot_be_saved_is_not_asked_for_without_end(spy, start_proxy):
    async def refuse_the_title(request, seen):
        return web.Response(status=500) if keys.MODEL_TITLE.encode() in seen.content else None

    spy.intercept = refuse_the_title
    user = (await start_proxy(runtime_url=spy.url, title_attempts=1)).user()
    thread_id = await user.chat("Tents")
    await eventually(lambda: titler_runs(spy))
    await user.sees(thread_id, title="Tents", title_generation_status="idle")
    assert len(titler_runs(spy)) == 1


async def test_no_more_jobs_run_at_once_than_the_cap(alice, runtime):
    latches = [Latch(runtime) for _ in range(4)]
    await asyncio.gather(*(alice.chat(f"titler-waits:{latch.name}") for latch in latches))
    await eventually(lambda: sum(latch.is_reached() for latch in latches) == 2)

    statuses = sorted(p["title_generation_status"] for p in await alice.previews())
    assert statuses == ["pending", "pending", "running", "running"]
    for latch in latches:
        latch.release()
    for thread_id in await alice.ids():
        await alice.sees(thread_id, title="Model title")


async def test_regenerate_retitles_from_the_conversation_as_it_stands(start_proxy, direct):
    user = (await start_proxy(regenerates_per_minute=1)).user()
    thread_id = await user.chat("Boots")
    await user.sees(thread_id, title="Model title")
    await user.chat("Now about titler-says:Tents", thread_id)
    path = f"/threads/{thread_id}/title/regenerate"

    assert (await user.post(path, status=202))["title_generation_status"] == "pending"
    await user.sees(thread_id, title="Tents", title_generation_status="succeeded")
    await state_agrees(direct, thread_id, "Tents", "auto")
    assert "REGENERATES_PER_MINUTE" in (await user.post(path, status=429))["detail"]
    await user.rename(thread_id, "Mine")
    assert "manual" in (await user.post(path, status=409))["detail"]


async def test_the_titler_is_closed_to_end_users(alice, direct):
    [assistant] = await direct.assistants.search(graph_id=keys.TITLER_GRAPH)
    assert keys.TITLER_GRAPH not in str(await alice.sdk.assistants.search(limit=100))
    for name in (keys.TITLER_GRAPH, assistant["assistant_id"], assistant["assistant_id"].upper()):
        await alice.post("/runs/wait", {"assistant_id": name, "input": {"question": "Hi"}}, 403)
        assert (await alice.http.get(f"/assistants/{name}/graph")).status_code == 403


@pytest.mark.parametrize("seed_number", [1, 2])
async def test_the_last_manual_title_is_shown_whatever_happens_around_it(
    start_proxy, direct, seed_number, caplog
):
    proxy = await start_proxy(regenerates_per_minute=1000, title_jobs=4, sync_seconds=0.3)
    user = proxy.user()

    async def live_one_thread(chance):
        thread_id, manual = await user.chat("Hello"), None
        for step in range(14):
            action = chance.choice(["rename", "run", "fork", "regenerate"] * 3 + ["delete"])
            if action == "rename":
                manual = (await user.rename(thread_id, f"Name {step}"))["title"]
            elif action == "regenerate":
                await user.post(
                    f"/threads/{thread_id}/title/regenerate", None, 409 if manual else 202
                )
            elif action == "delete":
                await user.sdk.threads.delete(thread_id)
                manual = None
                await user.chat("Again", await user.new_thread(thread_id=thread_id))
            else:
                history = await user.sdk.threads.get_history(thread_id, limit=50)
                fork = chance.choice(history)["checkpoint"] if action == "fork" else None
                await user.sdk.runs.create(thread_id, "chat", input=say("More"), checkpoint=fork)
            await asyncio.sleep(chance.choice([0, 0.02, 0.3, 0.8]))
            shown = await user.preview(thread_id)
            assert (shown["title"] if shown["title_source"] == "manual" else None) == manual
        await user.sees(thread_id, status="idle", title=manual or "Model title", seconds=60)
        await state_agrees(
            direct, thread_id, manual or "Model title", "manual" if manual else "auto"
        )

    await asyncio.gather(*(live_one_thread(random.Random(f"{seed_number}.{n}")) for n in range(5)))
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
