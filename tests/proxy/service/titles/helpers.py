import pytest

from tests.support.users import eventually

shared_runtime = pytest.mark.xdist_group("title-sequences")


def model_inputs(spy):
    """What the title model has been sent."""
    return [seen.body["input"] for seen in spy.seen if seen.path == "/runs/wait"]


async def title_in_state(client, thread_id):
    values = (await client.threads.get_state(thread_id))["values"]
    return values.get("title"), values.get("title_source")


async def reaches_state(direct, thread_id, title, source):
    async def has_arrived():
        return await title_in_state(direct, thread_id) == (title, source)

    await eventually(has_arrived)


async def first_checkpoint(client, thread_id):
    """Where a fork replaces the first message."""
    return (await client.threads.get_history(thread_id, limit=100))[-1]["checkpoint"]
