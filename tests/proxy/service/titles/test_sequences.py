"""What a thread is called after each way in which a conversation can begin."""

import pytest

from tests.proxy.service.titles.helpers import (
    first_checkpoint,
    model_inputs,
    reaches_state,
    shared_runtime,
)
from tests.support.fixtures import one_database
from tests.support.runtime import conversation, seed
from tests.support.users import eventually, say
from threadgate_contracts import keys

pytestmark = [shared_runtime, one_database]

CODE = "def join(xs):\n    out = []\n    for x in xs:\n        out = out + [x]\n" * 25
SUMMARY = {
    "type": "human",
    "content": "Here is a summary of the conversation to date:\n\nSizing a heat pump for a barn.",
}


@pytest.mark.parametrize("graph", ["chat", "plain"])
@pytest.mark.parametrize("greeting", ["hi", "/plan", "你好"])
async def test_both_titles_wait_for_a_topic(spy, spied, latch, graph, greeting):
    user = spied.user()
    thread_id = await user.chat(greeting, graph=graph)
    await user.sees(thread_id, title=greeting, status="idle", title_generation_status="idle")

    question = f"Plan Porto titler-waits:{latch.name} titler-says:Porto"
    await user.chat(question, thread_id, graph)
    await user.sees(thread_id, title=question, title_source="default")
    latch.release()
    await user.sees(thread_id, title="Porto", title_source="auto")

    await user.chat("And Braga?", thread_id, graph)
    await user.sees(thread_id, title="Porto", title_generation_status="succeeded")
    assert [sent["question"] for sent in model_inputs(spy)] == [question]


@pytest.mark.parametrize("after", ["", CODE], ids=["last", "in the middle"])
async def test_the_model_sees_a_question_among_code(spy, spied, after):
    user = spied.user()
    await user.sees(await user.chat(f"{CODE * 2}\nWhy is this slow?\n{after}"), title_source="auto")
    [sent] = model_inputs(spy)
    assert "Why is this slow?" in sent["question"]


async def test_a_key_reaches_no_title_and_no_model(spy, spied, latch):
    user, key = spied.user(), "sk-proj-" + "Ab3dE9xQ" * 6
    thread_id = await user.chat(f"{key} is rejected, why? titler-waits:{latch.name}")
    await eventually(latch.is_reached)
    assert (await user.preview(thread_id))["title"].startswith("[secret] is rejected")
    assert "Ab3dE9xQ" not in str(model_inputs(spy))


async def test_think_tags_stay_in_a_rename_and_a_question(spy, spied, direct):
    user, question = spied.user(), "How do I remove </think> from replies?"
    thread_id = await user.chat(question)
    await user.sees(thread_id, title_source="auto")
    assert [sent["question"] for sent in model_inputs(spy)] == [question]

    assert (await user.rename(thread_id, "Parsing <think> tags"))["title"] == "Parsing <think> tags"
    await user.chat("More", thread_id)
    await user.sees(thread_id, title="Parsing <think> tags")
    await reaches_state(direct, thread_id, "Parsing <think> tags", "manual")
    assert (await user.rename(thread_id, "<think>hm</think>Tags"))["title"] == "Tags"


@pytest.mark.parametrize("graph", ["chat", "plain"])
async def test_a_derived_title_follows_an_edit_of_the_only_message(alice, graph):
    thread_id = await alice.chat("Porto titler-down:ever", graph=graph)
    await alice.sees(thread_id, title_generation_status="failed")
    start = await first_checkpoint(alice.sdk, thread_id)
    await alice.chat("Braga titler-down:ever", thread_id, graph, checkpoint=start)
    await alice.sees(thread_id, title="Braga titler-down:ever", title_source="default")


@pytest.mark.parametrize("graph", ["chat", "plain"])
async def test_a_model_title_follows_an_edit_and_a_manual_one_does_not(alice, graph):
    thread_id = await alice.chat("Trip titler-says:Porto", graph=graph)
    await alice.sees(thread_id, title="Porto")
    start = await first_checkpoint(alice.sdk, thread_id)
    await alice.chat("Walk titler-says:Braga", thread_id, graph, checkpoint=start)
    await alice.sees(thread_id, title="Braga", title_source="auto")

    await alice.rename(thread_id, "Mine")
    await alice.chat("Ride titler-says:Faro", thread_id, graph, checkpoint=start)
    await alice.sees(thread_id, title="Mine", status="idle", title_source="manual")


async def test_an_edit_of_a_later_message_asks_no_model(spy, spied):
    user = spied.user()
    thread_id = await user.chat("Trip titler-says:Porto", graph="plain")
    await user.sees(thread_id, title="Porto")
    head = (await user.sdk.threads.get_state(thread_id))["checkpoint"]
    for text in ("Walk titler-says:Braga", "Ride titler-says:Faro"):
        await user.chat(text, thread_id, "plain", checkpoint=head)
    await user.sees(thread_id, title="Porto", status="idle", title_generation_status="succeeded")
    assert len(model_inputs(spy)) == 1


@pytest.mark.parametrize("graph", ["exchange", "bare_exchange"])
async def test_a_graph_with_no_messages_is_titled_from_its_input(alice, latch, graph):
    thread_id, question = await alice.new_thread(), f"Tower height titler-waits:{latch.name}"
    await alice.sdk.runs.wait(thread_id, graph, input={"question": question})
    await alice.sees(thread_id, title=question, status="idle")
    latch.release()
    await alice.sees(thread_id, title="Model title")


@pytest.mark.parametrize("graph", ["chat", "plain"])
async def test_a_thread_where_only_the_assistant_speaks_is_titled_from_that(alice, latch, graph):
    thread_id, brief = await alice.new_thread(), f"Tide tables titler-waits:{latch.name}"
    await alice.sdk.runs.wait(thread_id, graph, input={"messages": [("system", brief)]})
    await alice.sees(thread_id, title=f"You said: {brief}")
    latch.release()
    await alice.sees(thread_id, title="Model title")


async def test_a_thread_that_a_backend_began_gets_a_model_title(alice, direct):
    await alice.sees(await alice.chat("The proxy is polling"), title_source="auto")
    thread = await direct.threads.create(metadata={keys.OWNER: alice.name})
    await direct.runs.wait(thread["thread_id"], "chat", input=say("Report titler-says:Nightly"))
    await alice.sees(thread["thread_id"], title="Nightly", title_source="auto")
    await reaches_state(direct, thread["thread_id"], "Nightly", "auto")


async def test_an_old_summarised_thread_is_not_titled_from_mid_chat(start_proxy, direct):
    thread_id = await seed(direct, "summarised", [SUMMARY, *conversation("And in blue?")])
    user = (await start_proxy()).user("summarised")
    await user.sees(thread_id, title="Sizing a heat pump for a barn")
