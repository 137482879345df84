import resource
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
async def test_the_process_may_open_as_many_files_as_the_system_allows(start_process):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, hard - 1), hard))
    try:
        process = await start_process()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(process.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)
