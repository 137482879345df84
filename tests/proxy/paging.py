"""Making conversations, and reading them back page by page."""

SUMMARY_MARK = {"lc_source": "summarization"}


def message(id_, type_="human", **fields):
    return {"id": id_, "type": type_, "content": f"Text of {id_}", **fields}


def numbered(count, prefix="m"):
    return [message(f"{prefix}{n}", ("human", "ai")[n % 2]) for n in range(count)]


def tool_use(id_, results):
    """A message that calls tools, and their results."""
    calls = [{"id": f"{id_}-call{n}", "name": "look_up", "args": {}} for n in range(results)]
    answers = [message(f"{id_}-{n}", "tool", tool_call_id=c["id"]) for n, c in enumerate(calls)]
    return [message(id_, "ai", tool_calls=calls), *answers]


def removal(id_):
    return {"id": id_, "type": "remove", "content": ""}


def summarized(id_, kept):
    """The update that SummarizationMiddleware makes."""
    return [removal("__remove_all__"), message(id_, additional_kwargs=SUMMARY_MARK), *kept]


def ids(messages):
    return [each["id"] for each in messages]


async def write(user, thread_id, messages, **options):
    """Updates the messages of a `plain` thread without a run. Returns the new checkpoint's id."""
    values = {"messages": messages}
    await user.sdk.threads.update_state(thread_id, values, as_node="agent", **options)
    return (await user.sdk.threads.get_state(thread_id))["checkpoint"]["checkpoint_id"]


async def thread_of(user, messages):
    thread_id = await user.new_thread(metadata={"graph_id": "plain"})
    await user.sdk.threads.update_state(thread_id, {"messages": messages}, as_node="agent")
    return thread_id


async def in_state(user, thread_id, key="messages"):
    return (await user.sdk.threads.get_state(thread_id))["values"][key]


async def page(user, thread_id, **params):
    return await user.get(f"/threads/{thread_id}/messages", **params)


async def status_of(user, thread_id, tail="", **params):
    return (await user.http.get(f"/threads/{thread_id}/messages{tail}", params=params)).status_code


async def pages(user, thread_id, **params):
    """The messages of every page, newest page first."""
    found, cursors = [], []
    while True:
        answer = await page(user, thread_id, **params)
        found.append(answer["messages"])
        if not (cursor := answer["next_cursor"]):
            return found
        assert cursor not in cursors
        cursors.append(cursor)
        params["cursor"] = cursor


def joined(found):
    return [each for one_page in reversed(found) for each in one_page]


async def transcript(user, thread_id, **params):
    return joined(await pages(user, thread_id, **params))


async def caught_up(user, thread_id, after, **params):
    """The messages of every page after that one, oldest page first."""
    found = []
    while True:
        answer = await page(user, thread_id, after=after, **params)
        found.append(answer["messages"])
        if not answer["has_more"]:
            return found
        assert answer["messages"][-1]["id"] != after
        after = answer["messages"][-1]["id"]
