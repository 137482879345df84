"""What this Runtime offers, and what its graphs lack."""

from dataclasses import dataclass
from functools import partial

from threadgate_contracts import keys
from threadgate_proxy.admin.doctor_owners import check_owners
from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.admin.walking import Walk
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.runtime import catalog
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.checks import RuntimeChecks
from threadgate_proxy.runtime.outcomes import Declined

_SEE_LOG = "See the Runtime's log."
_SEE_PLUGIN = "See docs/plugin.md."


@dataclass
class RuntimeExam:
    findings: Findings
    walk: Walk
    checks: RuntimeChecks
    assistants: Assistants
    title_jobs: int
    title_key: str

    async def run(self) -> None:
        try:
            await self.walk.search.newest()
        except ApiError:
            await self.checks.access()  # it may know the cause, or another way in
            await self.walk.search.newest()
        for subject, check in (
            ("runtime", self._access),
            ("runtime", self._features),
            ("runtime", self._workers),
            ("graphs", self._graphs),
            ("graphs", self._titler),
            ("threads", partial(check_owners, self.findings, self.walk, self.title_key)),
        ):
            with self.findings.about(subject, _SEE_LOG):
                await check()

    async def _access(self) -> None:
        if await self.checks.access() and await self.checks.refuses_users():
            self.findings.warning(
                "It refuses a token that was made for a test user.",
                "If it knows only its API key, set THREADGATE_FORWARD_TOKEN=false.",
            )
        self.findings.ok(f"Version {await self.checks.version()} accepts the proxy's calls.")

    async def _features(self) -> None:
        search, ok = self.walk.search, self.findings.ok
        offers = {
            "count": await self.walk.count() is not None,
            "crons": await catalog.has_crons(self.walk.runtime),
        }
        if is_known := await search.newest() is not None or search.features.refuses_select:
            offers = {
                "select": search.features.select,
                "extract": search.features.extract,
                **offers,
            }
        ok("Supports " + ", ".join(f"{n}: {'yes' if y else 'no'}" for n, y in offers.items()))
        if not is_known:
            ok("Whether search takes `select` and `extract` shows once there is a thread.")
        elif not search.features.extract:
            ok("Sync reads a changed thread whole. With `extract` it would read only a part.")

    async def _workers(self) -> None:
        workers = await self.checks.workers()
        if not workers:
            self.findings.ok("It does not say how many workers it has.")
        elif workers == 1:
            self.findings.warning(
                "It has one worker, so a model title and an answer would wait for each other.",
                "Start it with --n-jobs-per-worker 10, or set N_JOBS_PER_WORKER=10.",
            )
        elif workers <= self.title_jobs:
            self.findings.warning(
                f"Model titles could take all of its {workers} workers.",
                "Give it more, or lower THREADGATE_TITLE_JOBS.",
            )
        else:
            self.findings.ok(f"It has {workers} workers.")

    async def _graphs(self) -> None:
        graph_ids = {
            a["graph_id"] async for a in catalog.scan(self.walk.runtime, catalog.ASSISTANTS, {})
        }
        for graph_id in sorted(graph_ids - {keys.TITLER_GRAPH}):
            try:
                graph = await self.assistants.graph(graph_id)
            except Declined as declined:
                self.findings.warning(
                    f"`{graph_id}` cannot be inspected. {declined.detail}", _SEE_LOG
                )
                continue
            if not graph.has_title_channels:
                self.findings.warning(
                    f"`{graph_id}` lacks the plugin: lists have its titles, but state does not.",
                    f"Add `TitleState` and `title_node()`, or `TitleMiddleware()`. {_SEE_PLUGIN}",
                    "The Functional API has no state to add it to, and needs nothing.",
                )
            elif graph.last_node is None:
                self.findings.warning(
                    f"`{graph_id}` has no last node, so a rename reaches state only with a run.",
                    f"Give the title node one edge, straight to END. {_SEE_PLUGIN}",
                )
            else:
                self.findings.ok(f"`{graph_id}` has the plugin.")

    async def _titler(self) -> None:
        if await self.assistants.has_titler():
            self.findings.ok(f"`{keys.TITLER_GRAPH}` is there to make model titles.")
        else:
            self.findings.warning(
                f"There is no `{keys.TITLER_GRAPH}`, so titles stay the user's first words.",
                f"Register `title_graph(model)` under that name in langgraph.json. {_SEE_PLUGIN}",
            )
