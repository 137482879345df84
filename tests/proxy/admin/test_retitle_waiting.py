from tests.proxy.admin.marks import one_database


@one_database
async def test_a_thread_that_waits_for_approval_is_titled_and_still_waits(threadgate, serving):
    user = (await serving()).user()
    thread_id = await user.chat("Please approve titler-says:Refund")
    await user.sees(thread_id, status="interrupted", title_source="default")

    assert (await threadgate("retitle")).stdout == "Titled: 1 thread\n"

    await user.sees(thread_id, status="interrupted", title="Refund")
    await user.sdk.runs.wait(thread_id, "chat", command={"resume": "yes"})
    assert await user.last_answer(thread_id) == "The tool ran."
