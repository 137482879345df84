"""Steps that work alike on every Runtime, straight at it or through the proxy."""

import pytest

from tests.support.users import eventually, say

STATES = ("empty", "idle", "busy", "interrupted", "failed")
python_only = pytest.mark.not_on("js", reason="needs the plugin, or a graph in Python")


async def held_run(client, latch, thread_id, graph="chat"):
    """Starts a run that goes on until the latch is released. Returns its id."""
    run = await client.sdk.runs.create(thread_id, graph, input=say(f"hold:{latch.name}"))
    await eventually(latch.is_reached)
    return run["run_id"]


async def thread_in(state, client, latch):
    thread_id = await client.new_thread()
    if state == "busy":
        await held_run(client, latch, thread_id)
    elif state != "empty":
        text = {"idle": "Hello", "interrupted": "Please approve", "failed": "Please fail"}[state]
        await client.chat(text, thread_id)
    return thread_id


async def written_thread(backend, messages, **metadata):
    """A thread with state, made without a run and without `supersteps`, which Aegra lacks."""
    thread_id = await backend.new_thread(metadata={"graph_id": "plain"})
    await backend.sdk.threads.update_state(thread_id, {"messages": messages}, as_node="agent")
    # Last, since on some Runtimes the write alone does not move the time that sync looks at.
    await backend.sdk.threads.update(thread_id, metadata=metadata)
    return thread_id


async def resume(client, thread_id, answer):
    [task] = (await client.sdk.threads.get_state(thread_id))["tasks"]
    command = {"resume": {task["interrupts"][0]["id"]: answer}}
    await client.sdk.runs.wait(thread_id, "chat", command=command)


async def contents(client, thread_id):
    values = (await client.sdk.threads.get_state(thread_id))["values"]
    return [message["content"] for message in (values or {}).get("messages", [])]


async def history(client, thread_id):
    """Pairs of a checkpoint's id and its parent's, oldest first."""
    states = await client.sdk.threads.get_history(thread_id, limit=100)
    return [
        (s["checkpoint"]["checkpoint_id"], (s["parent_checkpoint"] or {}).get("checkpoint_id"))
        for s in reversed(states)
    ]


async def is_gone(backend, thread_id):
    return (await backend.http.get(f"/threads/{thread_id}")).status_code == 404


async def wait_for_run_status(client, thread_id, status):
    async def has_it():
        return [run["status"] for run in await client.sdk.runs.list(thread_id)] == [status]

    await eventually(has_it)


async def wait_for_state_title(backend, thread_id, title, source):
    async def is_copied():
        values = (await backend.sdk.threads.get_state(thread_id))["values"]
        return (values.get("title"), values.get("title_source")) == (title, source)

    await eventually(is_copied)


def query_used(requests):
    """How the proxy read threads, going by the requests that a spy saw."""
    reads = [
        seen.body for seen in requests if seen.path == "/threads/search" and "ids" in seen.body
    ]
    if any("extract" in read for read in reads):
        return "`extract`"
    return "`select`" if reads else "whole rows"
