"""What the operator's backend does to owners."""

from dataclasses import dataclass

from aiohttp import web
from msgspec import Struct, field

from threadgate_proxy.common.background import Background
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.routes import BACKEND, Schema, route
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.owner import NAME_RULE, Owner, owner_named
from threadgate_proxy.service.transfer import Moved, Transfers


class NamedOwner(Struct, forbid_unknown_fields=True):
    user: str
    tenant: str | None = None

    def checked(self) -> Owner:
        if not (owner := owner_named(self.user, self.tenant)):
            raise Invalid(f"A user or a tenant is {NAME_RULE}.")
        return owner


class Transfer(Struct, forbid_unknown_fields=True):
    old: NamedOwner = field(name="from")
    new: NamedOwner = field(name="to")


@dataclass
class OwnerRoutes:
    transfers: Transfers
    background: Background

    @route(
        "POST",
        "/owners/transfer",
        BACKEND,
        "Move all of an owner's threads and crons",
        Schema("transferOwner", Moved, Transfer),
    )
    async def transfer(self, call: Call) -> web.Response:
        body = await call.body.struct(Transfer)
        moving = self.transfers.transfer(body.old.checked(), body.new.checked())
        return call.json(await self.background.to_the_end(moving))
