import pytest

from tests.faults.run import run
from tests.faults.stack import FAULTS


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_a_short_run_with_each_fault_finds_nothing(tmp_path):
    # Beside other tests any query may seem slow, and polls would then pause for minutes.
    report = await run(
        tmp_path, seed=1, operations=360, faults=len(FAULTS), users=12, runtime_share_percent=100
    )
    assert report.findings == []
    # The run means something only if work got through and the faults were felt.
    assert report.counts["acknowledged"] > 100
    assert report.counts["indeterminate"] + report.counts["refused"] > 5
    assert report.counts["stray answers"] > 5
    assert report.counts["cached heads"] > 5
    assert report.counts["title copies"] > 5
    assert report.counts["notifications"] > 5
    assert report.counts["refused notifications"] > 1
