"""What one user, or one thread, costs everyone else.

Every case has a new proxy on SQLite, with default limits and 2 GB of memory (RLIMIT_DATA), in
front of the real Runtime. Only the owner of 50,000 threads is made up, in the index alone.
"""

from bench.fairness import loads
from bench.fairness.backlog import backlog
from bench.fairness.trial import OTHER, Trial
from tests.support.runtime import TITLER, seed

CASES = {
    case.__name__: case
    for case in (
        *(loads.unread, loads.objects, loads.filter_key, loads.gzip, loads.message, loads.sorts),
        *(loads.approval, loads.broken, loads.batches, loads.patches, backlog),
    )
}
SIZES = {"tenth": 10, "full": 1}


async def fairness(stage, cases=None, sizes=None):
    runtime = stage.runtime(TITLER)
    direct = stage.direct(runtime)
    kept = {await seed(direct, OTHER, f"Question {number}") for number in range(20)}
    for case in cases or CASES:
        for size in sizes or SIZES:
            async with Trial(runtime, divisor=SIZES[size]) as trial:
                yield await CASES[case](trial)
            await _delete_threads(direct, kept)


async def _delete_threads(direct, kept):
    """Or the next proxy would import them."""
    while True:
        rows = await direct.threads.search(select=["thread_id"], limit=1000)
        if not (ids := {row["thread_id"] for row in rows} - kept):
            return
        for thread_id in ids:
            answer = await direct.http.client.delete(f"/threads/{thread_id}")
            assert answer.status_code in (204, 404), answer.text  # a title run's goes by itself
