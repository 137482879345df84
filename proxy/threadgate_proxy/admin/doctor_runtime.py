"""What this Runtime offers, and what its graphs lack."""

from threadgate_contracts import keys
from threadgate_proxy.admin.common import NOT_OFFERED, count_threads, opened
from threadgate_proxy.admin.doctor_owners import check_owners
from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Refusal
from threadgate_proxy.runtime.checks import check_access
from threadgate_proxy.runtime.client import OddAnswer, Refused
from threadgate_proxy.runtime.scans import scan
from threadgate_proxy.services import Services
from threadgate_proxy.settings import PREFIX, Settings

_SEE_LOG = "See the Runtime's log."
_SEE_PLUGIN = "See docs/plugin.md."


async def check_runtime(findings: Findings, settings: Settings) -> None:
    remedy = f"Check that it is up, and that {PREFIX}RUNTIME_URL is its own address."
    with findings.about("runtime", remedy):
        async with opened(settings, scratch_index=True) as services:
            try:
                await services.search.newest()
            except Refusal:
                await check_access(services.runtime, settings)  # it may know the cause
                raise
            for subject, check in (
                ("runtime", _check_access),
                ("runtime", _check_features),
                ("runtime", _check_workers),
                ("graphs", _check_graphs),
                ("graphs", _check_titler),
                ("threads", check_owners),
            ):
                with findings.about(subject, _SEE_LOG):
                    await check(findings, services)


async def _check_access(findings: Findings, services: Services) -> None:
    await check_access(services.runtime, services.settings)
    version = (await _optional(services, "/info")).get("version", "unknown")
    findings.ok(f"Version {version} accepts the proxy's calls.")


async def _check_features(findings: Findings, services: Services) -> None:
    offers = {
        "count": await count_threads(services) is not None,
        "crons": await _has_crons(services),
    }
    features = services.search.features
    is_known = await services.search.newest() is not None or features.refuses_select
    if is_known:
        offers = {"select": features.select, "extract": features.extract, **offers}
    findings.ok("Supports " + ", ".join(f"{n}: {'yes' if y else 'no'}" for n, y in offers.items()))
    if not is_known:
        findings.ok("Whether search takes `select` and `extract` shows once there is a thread.")
    elif not features.extract:
        findings.ok("Sync reads a changed thread whole. With `extract` it would read only a part.")


async def _has_crons(services: Services) -> bool:
    try:
        await services.runtime.call("POST", "/runs/crons/search", {"limit": 1}, answer=None)
    except Refused as refusal:
        if refusal.answered in NOT_OFFERED:
            return False
        raise
    return True


async def _check_workers(findings: Findings, services: Services) -> None:
    match await _optional(services, "/metrics?format=json"):
        case {"workers": {"max": 1}}:
            findings.warning(
                "It has one worker, so a model title and an answer would wait for each other.",
                "Start it with --n-jobs-per-worker 10, or set N_JOBS_PER_WORKER=10.",
            )
        case {"workers": {"max": int(workers)}} if 0 < workers <= services.settings.title_jobs:
            findings.warning(
                f"Model titles could take all of its {workers} workers.",
                f"Give it more, or lower {PREFIX}TITLE_JOBS.",
            )
        case {"workers": {"max": int(workers)}} if workers:
            findings.ok(f"It has {workers} workers.")
        case _:
            findings.ok("It does not say how many workers it has.")


async def _check_graphs(findings: Findings, services: Services) -> None:
    graph_ids = {a["graph_id"] async for a in scan(services.runtime, "/assistants/search", {})}
    for graph_id in sorted(graph_ids - {keys.TITLER_GRAPH}):
        try:
            graph = await services.assistants.graph(graph_id)
        except Refused as refusal:
            findings.warning(f"`{graph_id}` cannot be inspected. {refusal.detail}", _SEE_LOG)
            continue
        if not graph.has_title_channels:
            findings.warning(
                f"`{graph_id}` lacks the plugin: lists have its titles, but its state does not.",
                f"Add `TitleState` and `title_node()`, or `TitleMiddleware()`. {_SEE_PLUGIN}",
            )
        elif graph.last_node is None:
            findings.warning(
                f"`{graph_id}` has no last node, so a rename reaches its state only with a run.",
                f"Give the title node one edge, straight to END. {_SEE_PLUGIN}",
            )
        else:
            findings.ok(f"`{graph_id}` has the plugin.")


async def _check_titler(findings: Findings, services: Services) -> None:
    if await services.assistants.has_titler():
        findings.ok(f"`{keys.TITLER_GRAPH}` is there to make model titles.")
    else:
        findings.warning(
            f"There is no `{keys.TITLER_GRAPH}`, so titles stay the user's first words.",
            f"Register `title_graph(model)` under that name in langgraph.json. {_SEE_PLUGIN}",
        )


async def _optional(services: Services, target: str) -> Json:
    try:
        found: Json = await services.runtime.call("GET", target, answer=dict)
    except (Refused, OddAnswer):
        return {}
    return found
