import argparse
import asyncio
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.run import run

parser = argparse.ArgumentParser("python -m tests.faults", description="Users under faults.")
for name, default in {"seed": 1, "operations": 10_000, "faults": 50, "users": 32}.items():
    parser.add_argument(f"--{name}", type=int, default=default, help=f"{default} if not given")
options = vars(parser.parse_args())
folder, began = Path(tempfile.mkdtemp(prefix="threadgate-faults-")), time.monotonic()


def say(words):
    print(f"{time.monotonic() - began:5.0f} s  {words}", flush=True)


say(f"Logs are in {folder}, and stay if something is found.")
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
report = asyncio.run(run(folder, say=say, **options))
say(f"{len(report.findings)} findings; {dict(sorted(report.counts.items()))}")
if report.findings:
    sys.exit(1)
shutil.rmtree(folder)
