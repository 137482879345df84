"""The proxy's parts, wired together. Nothing here starts a task."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from threadgate_proxy.background import Background
from threadgate_proxy.gate.quotas import Quotas
from threadgate_proxy.gate.streams import OpenStreams
from threadgate_proxy.identity.tokens import Verifier
from threadgate_proxy.index.index import Index, open_index
from threadgate_proxy.previews.pages import Pages
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.context import ContextRule
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.settings import Settings
from threadgate_proxy.sync.mirror import Mirror
from threadgate_proxy.sync.poll import Poller
from threadgate_proxy.sync.replica import Replica
from threadgate_proxy.sync.sweep import Sweeper
from threadgate_proxy.sync.turns import Turns
from threadgate_proxy.titles.generator import Generator
from threadgate_proxy.titles.state import StateCopier


class Services:
    def __init__(self, settings: Settings, index: Index) -> None:
        self.settings = settings
        self.index = index
        self.background = background = Background()
        self.is_draining = False

        self.runtime = runtime = Runtime(settings)
        self.search = search = Search(runtime)
        self.reader = Reader(runtime, search, settings)
        self.assistants = assistants = Assistants(runtime)
        self.context_rule = ContextRule(runtime)

        self.mirror = mirror = Mirror(index, runtime, self.reader, assistants, settings.owner_key)
        self.copier = copier = StateCopier(index, runtime, assistants, mirror)
        self.generator = Generator(index, runtime, assistants, mirror, copier, background, settings)
        self.replica = Replica(index)
        self.turns = Turns(
            index, runtime, mirror, copier, self.generator, background, self.replica.name
        )
        self.poller = Poller(index, search, mirror, copier, background)
        self.sweeper = Sweeper(index, search, mirror, settings)

        self.verifier = Verifier(settings, background)
        self.quotas = Quotas(settings)
        self.streams = OpenStreams(index)
        self.pages = Pages(index, self.sweeper, settings)


@asynccontextmanager
async def open_services(
    settings: Settings, *, may_rebuild: bool = False
) -> AsyncIterator[Services]:
    settings.require_runtime()
    async with open_index(settings, may_rebuild=may_rebuild) as index:
        services = Services(settings, index)
        try:
            yield services
        finally:
            await services.background.close()
            await services.runtime.close()
