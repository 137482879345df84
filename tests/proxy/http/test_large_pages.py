"""The largest search is answered whole. Its threads get a Runtime of their own."""

import asyncio
import random

import pytest

from tests.support.fixtures import one_database
from tests.support.runtime import GRAPHS, make_runtime, seed

pytestmark = one_database

ROWS = 1000


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS) as server:
        yield server


async def test_a_thousand_rows_with_large_metadata_come_whole(start_proxy, direct):
    noise, metadata = random.Random(1), {}
    for _ in range(ROWS // 10 + 1):
        notes = [{"note": f'"é\n{noise.randbytes(3000).hex()}'} for _ in range(10)]
        ids = await asyncio.gather(*(seed(direct, "ann", metadata=note) for note in notes))
        metadata |= zip(ids, notes, strict=True)
    user = (await start_proxy()).user("ann")
    query = {"limit": ROWS, "sort_by": "thread_id", "sort_order": "asc"}
    wanted = [(thread_id, metadata[thread_id]["note"]) for thread_id in sorted(metadata)[:ROWS]]

    for encoding in ("identity", "gzip"):
        for more in ({}, {}, {"select": ["thread_id", "metadata"]}):
            response = await user.http.post(
                "/threads/search", json=query | more, headers={"Accept-Encoding": encoding}
            )
            assert response.headers.get("content-encoding", "identity") == encoding
            assert response.headers["x-pagination-next"] == str(ROWS)
            assert [(t["thread_id"], t["metadata"]["note"]) for t in response.json()] == wanted
