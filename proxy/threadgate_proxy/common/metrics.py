"""What the proxy reports to Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

REQUEST_SECONDS = Histogram(
    "threadgate_request_seconds",
    "Time to answer a request; for a stream, until it ends.",
    ["method", "route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300),
)
REFUSALS = Counter("threadgate_refusals", "Requests that the proxy refused.", ["status"])
_PAGES = Counter("threadgate_page_cache", "Look-ups of encoded pages.", ["result"])
CACHE_HITS = _PAGES.labels("hit")
CACHE_MISSES = _PAGES.labels("miss")
OPEN_STREAMS = Gauge("threadgate_open_streams", "Streams and WebSockets now open.")
SYNC_LAG = Gauge("threadgate_sync_lag_seconds", "Time since any replica last polled the Runtime.")
TITLE_JOBS = Gauge("threadgate_title_jobs", "Title jobs in the shared queue.", ["state"])
TITLE_RESULTS = Counter("threadgate_title_results", "Finished tries at a title.", ["state"])
NOTIFICATIONS = Gauge("threadgate_notifications", "Notifications that have yet to be delivered.")
