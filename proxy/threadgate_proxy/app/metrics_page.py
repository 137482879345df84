"""What Prometheus reads, on a port of its own."""

from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from threadgate_proxy.common import metrics
from threadgate_proxy.common.background import logged
from threadgate_proxy.service.activity import Activity
from threadgate_proxy.store import jobs, notifications
from threadgate_proxy.store.index import Index


@dataclass
class MetricsPage:
    index: Index
    activity: Activity

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        with logged("Reading metrics from the index"):
            for state, count in (await jobs.counts(self.index)).items():
                metrics.TITLE_JOBS.labels(state).set(count)
            metrics.NOTIFICATIONS.set(await notifications.count(self.index))
        # The lag grows while the index is down too, and before the first poll.
        metrics.SYNC_LAG.set(self.activity.poll_lag if self.activity.is_awake else 0)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
