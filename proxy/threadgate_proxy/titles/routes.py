"""The routes that change a thread's title."""

from aiohttp import web

from threadgate_proxy.errors import NotFound, Refusal
from threadgate_proxy.gate.call import Call
from threadgate_proxy.index import jobs
from threadgate_proxy.previews.shapes import Renamed, TitleBody, preview
from threadgate_proxy.titles.generator import takes_model_title
from threadgate_proxy.titles.rename import rename


async def set_title(call: Call) -> web.Response:
    body = await call.body(TitleBody)
    title = await rename(call.services, call.row, body.title)
    return call.json(Renamed(call.row.thread_id, title, "manual"))


async def regenerate(call: Call) -> web.Response:
    services, thread_id = call.services, call.row.thread_id
    if not takes_model_title(call.row):
        whose = "is manual" if call.row.title_source == "manual" else "is the graph's own"
        raise Refusal(409, f"The title {whose}, and only a rename replaces it.")
    if not await services.assistants.has_titler():
        raise Refusal(409, "The Runtime has no `threadgate_titler` graph to make titles with.")
    services.quotas.regenerates.spend(call.user)
    async with services.index.editing(thread_id) as edit:
        if thread_id not in edit.rows or edit.rows[thread_id].owner != call.user:
            raise NotFound
        await jobs.enqueue(edit, thread_id, regenerate=True)
    services.generator.wake.set()
    return call.json(preview(edit.rows[thread_id]), status=202)
