"""What a user sets on a row of the list: its title and its flags."""

from dataclasses import dataclass
from typing import Literal

from aiohttp import web
from msgspec import Struct

from threadgate_proxy.http.call import Call
from threadgate_proxy.http.routes import OWNER, THREAD, Schema, route
from threadgate_proxy.model.previews import Preview, preview
from threadgate_proxy.service.flags import Flagging, Flags
from threadgate_proxy.service.titles import Titles


class TitleBody(Struct, forbid_unknown_fields=True):
    title: str


class Renamed(Struct):
    thread_id: str
    title: str
    title_source: Literal["manual"]


@dataclass
class TitleRoutes:
    titles: Titles
    flagging: Flagging

    @route("POST", THREAD + "/title", OWNER, "Rename", Schema("renameThread", Renamed, TitleBody))
    async def rename(self, call: Call) -> web.Response:
        title = await self.titles.rename(
            call, call.thread, (await call.body.struct(TitleBody)).title
        )
        return call.json(Renamed(call.thread_id, title, "manual"))

    @route(
        "POST",
        THREAD + "/title/regenerate",
        OWNER,
        "Ask for a new model title",
        Schema("regenerateTitle", Preview, status=202, problems=(409,)),
    )
    async def regenerate(self, call: Call) -> web.Response:
        return call.json(preview(await self.titles.regenerate(call, call.thread)), 202)

    @route(
        "POST",
        THREAD + "/title/reset",
        OWNER,
        "Give up a manual title",
        Schema("resetTitle", Preview),
    )
    async def reset(self, call: Call) -> web.Response:
        return call.json(preview(await self.titles.reset(call, call.thread)))

    @route(
        "POST",
        THREAD + "/flags",
        OWNER,
        "Pin, archive, mark as read or unread, or put in a folder",
        Schema("setFlags", Preview, Flags),
    )
    async def set_flags(self, call: Call) -> web.Response:
        flags = await call.body.struct(Flags)
        return call.json(preview(await self.flagging.set(call, call.thread, flags)))
