"""The proxy's parts, each given what it uses. Nothing here starts a task."""

import math
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from tempfile import TemporaryDirectory

from threadgate_proxy.app.settings import Settings
from threadgate_proxy.common.background import Background
from threadgate_proxy.http import resources
from threadgate_proxy.http.bodies import BodyRules
from threadgate_proxy.http.compression import Compressors
from threadgate_proxy.http.credentials import Credentials
from threadgate_proxy.http.forwarding import Forwarding
from threadgate_proxy.http.gateway import Gateway
from threadgate_proxy.http.pages import PageCache
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.router import Router
from threadgate_proxy.http.routes import ROUTES
from threadgate_proxy.model.claims import Introduction
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.titles import TitleKey
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.checks import PROBE_OWNER, RuntimeChecks
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.runtime.vocabulary import Vocabulary
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.active_owners import ActiveOwners
from threadgate_proxy.service.activity import Activity
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.creation import Creation
from threadgate_proxy.service.cron_transfers import CronTransfers
from threadgate_proxy.service.deletion import Deletion
from threadgate_proxy.service.endings import Endings
from threadgate_proxy.service.facts import Facts
from threadgate_proxy.service.flags import Flagging
from threadgate_proxy.service.history import Histories
from threadgate_proxy.service.identities import Identities
from threadgate_proxy.service.jwks import KeySet
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.service.message_search import MessageSearch
from threadgate_proxy.service.messages import Messages
from threadgate_proxy.service.notifier import Notifier, signing_key
from threadgate_proxy.service.openings import Openings
from threadgate_proxy.service.poll import Poller
from threadgate_proxy.service.quotas import Quotas, Rate
from threadgate_proxy.service.recording import Recorder
from threadgate_proxy.service.replica import Replica
from threadgate_proxy.service.runs import Runs
from threadgate_proxy.service.search import Searches
from threadgate_proxy.service.streams import OpenStreams
from threadgate_proxy.service.sweep import Sweeper
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.text_indexing import TextIndexing
from threadgate_proxy.service.threads import Threads
from threadgate_proxy.service.title_copies import TitleCopies
from threadgate_proxy.service.title_jobs import TitleJobs
from threadgate_proxy.service.titles import Titles
from threadgate_proxy.service.tokens import Verifier, make_token
from threadgate_proxy.service.transfer import Transfers
from threadgate_proxy.service.userinfo import UserInfo
from threadgate_proxy.service.views import Views
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.opening import open_index


class Parts:
    """Only this layer sees them all."""

    def __init__(self, settings: Settings, index: Index, runtime: Runtime) -> None:
        self.settings, self.index, self.runtime = settings, index, runtime
        self.background = background = Background()
        self.ownership = ownership = settings.ownership
        messages_key, max_length = settings.messages_key, settings.title_max_length

        title_key = TitleKey(settings.title_key)

        self.search = search = Search(runtime)
        self.reader = Reader(
            runtime, search, messages_key, settings.list_values, max_length, title_key
        )
        self.assistants = assistants = Assistants(runtime)
        forwards = settings.forward_token if "forward_token" in settings.model_fields_set else None
        self.runtime_checks = RuntimeChecks(
            runtime, search, ownership, forwards, _probe_token(settings)
        )

        self.replica = Replica(index)
        # A notification is for one who is away, so with those the Runtime is always watched.
        idle_seconds = math.inf if settings.notify_url else settings.idle_seconds
        self.activity = activity = Activity(index, idle_seconds, settings.sync_seconds)
        self.streams = OpenStreams(index)
        self.endings = endings = Endings(
            index, runtime, self.reader, background, self.replica.name, bool(settings.notify_url)
        )
        self.notifier = Notifier(
            index,
            background,
            settings.notify_url,
            signing_key(settings.notify_secret),
            endings.has_notification,
        )
        self.indexing = (
            TextIndexing(index, runtime, self.reader, background, messages_key)
            if settings.search_messages
            else None
        )
        self.sync = sync = Sync(index, runtime, self.reader, assistants, ownership, endings)
        self.facts = facts = Facts(runtime, sync)
        self.views = views = Views(runtime, search, sync, ownership)
        self.access = access = Access(runtime, assistants, sync, views, activity, ownership)
        introduction = Introduction(
            settings.has_tenants, bool(settings.pass_claims), settings.store_namespace
        )
        self.checks = checks = BodyChecks(
            access,
            assistants,
            ownership,
            introduction,
            settings.max_metadata_bytes,
            settings.webhook_urls,
        )
        self.deletion = Deletion(index, runtime, sync, views)
        self.creation = Creation(
            index, runtime, sync, access, checks, self.deletion, background, ownership
        )
        self.title_copies = copies = TitleCopies(index, runtime, search, assistants, sync, facts)
        self.title_jobs = jobs = TitleJobs(
            index,
            runtime,
            assistants,
            copies,
            background,
            messages_key,
            max_length,
            at_once=settings.title_jobs,
            attempts=settings.title_attempts,
            timeout_seconds=settings.title_timeout_seconds,
            retry_seconds=settings.title_retry_seconds,
        )
        openings = Openings(index, assistants, facts, messages_key, max_length)
        replica = self.replica.name
        recorder = Recorder(index, sync, facts, openings, endings, jobs, copies, replica)
        self.runs = Runs(
            index,
            runtime,
            sync,
            access,
            self.creation,
            openings,
            endings,
            recorder,
            background,
            replica,
        )
        self.sweeper = Sweeper(index, search, sync, settings.sweep_seconds)
        self.poller = Poller(index, search, sync, self.sweeper, copies, background)
        self.active_owners = ActiveOwners(index, search, sync, activity, self.indexing)
        self.lists = lists = Lists(index, sync, self.sweeper, views, self.active_owners)
        self.messages = Messages(index, runtime, messages_key, settings.messages_megabytes)
        self.searches = Searches(index, search, lists, ownership, settings.stand_in_message)
        regenerations = Rate(settings.regenerates_per_minute, "REGENERATES_PER_MINUTE")
        self.titles = Titles(
            index,
            search,
            assistants,
            facts,
            lists,
            copies,
            jobs,
            background,
            regenerations,
            title_key,
            max_length,
        )
        self.threads = Threads(
            index,
            runtime,
            search,
            sync,
            access,
            checks,
            facts,
            self.deletion,
            self.runs,
            self.titles,
            background,
        )
        self.cron_transfers = CronTransfers(index, runtime, checks, background, ownership)
        self.transfers = Transfers(index, runtime, search, sync, self.cron_transfers, ownership)

    def gateway(self) -> Gateway:
        settings, runtime = self.settings, self.runtime
        relay = Relay(runtime, self.sync, self.streams, Compressors(settings.compression_megabytes))
        cache = PageCache(settings.cache_megabytes)
        quotas = Quotas(
            settings.requests_per_minute, settings.max_open_streams, settings.max_body_bytes
        )
        protocol = resources.protocol.ProtocolRoutes(self.access, self.checks, self.runs, relay)
        handlers = [
            protocol,
            resources.catalog.CatalogRoutes(self.access, self.checks, self.runs, relay),
            resources.messages.MessageRoutes(
                self.messages,
                MessageSearch(self.index, self.lists, self.indexing),
                self.lists,
                relay,
            ),
            resources.others.OtherRoutes(self.lists, relay),
            resources.owners.OwnerRoutes(self.transfers, self.background),
            resources.previews.PreviewRoutes(self.lists, cache),
            resources.runs.RunRoutes(self.runs, self.threads, self.checks, relay),
            resources.search.SearchRoutes(self.searches, self.lists, self.checks, cache),
            resources.state.StateRoutes(
                self.runs, self.titles, Histories(runtime, self.assistants), relay
            ),
            resources.store.StoreRoutes(settings.store_namespace, relay),
            resources.threads.ThreadRoutes(self.creation, self.threads, self.endings, relay),
            resources.titles.TitleRoutes(
                self.titles, Flagging(self.facts, settings.title_max_length)
            ),
            resources.websocket.WebSocketRoutes(protocol, quotas),
        ]
        router = Router(ROUTES + resources.others.custom_routes(settings.custom_routes), handlers)
        credentials = Credentials(
            settings.token_header, settings.token_cookie, settings.cors_origins
        )
        forwarding = Forwarding(
            settings.forward_headers,
            settings.token_header,
            runtime.own_headers,
            settings.forward_token,
        )
        keys = KeySet(settings.jwks_url, self.background) if settings.jwks_url else None
        verifier = Verifier(settings.token_rules, keys) if keys or settings.jwt_secret else None
        userinfo = (
            UserInfo(settings.userinfo_url, settings.claim_names) if settings.userinfo_url else None
        )
        identities = Identities(settings.claim_names, verifier, userinfo, settings.service_keys)
        body_rules = BodyRules(settings.max_body_bytes, Vocabulary(runtime))
        return Gateway(
            router,
            credentials,
            forwarding,
            identities,
            quotas,
            self.access,
            self.activity,
            self.cron_transfers,
            body_rules,
        )


def _probe_token(settings: Settings) -> str | None:
    with suppress(SetupError):
        return make_token(settings.token_rules, settings.claim_names.claims_of(PROBE_OWNER), 3600)
    return None


@asynccontextmanager
async def opened(
    settings: Settings, *, may_rebuild: bool = False, scratch_index: bool = False
) -> AsyncIterator[Parts]:
    """With a scratch index, the real one is neither needed nor made."""
    settings.require_runtime()
    async with AsyncExitStack() as stack:
        url = settings.database_url
        if scratch_index:
            url = f"{stack.enter_context(TemporaryDirectory(prefix='threadgate-'))}/index.db"
        index = await stack.enter_async_context(
            open_index(url, settings.index_shape, may_rebuild=may_rebuild)
        )
        runtime = Runtime(settings.runtime_url, settings.runtime_api_key, settings.stall_seconds)
        parts = Parts(settings, index, await stack.enter_async_context(aclosing(runtime)))
        stack.push_async_callback(parts.background.close)
        yield parts
