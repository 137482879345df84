"""`threadgate doctor` finds no problem with a Runtime on which the promises hold."""

import os
import subprocess
import sys

from tests.support.users import SECRET


def test_doctor_passes(runtime, database_url, owner_key, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("THREADGATE_")}
    command = [sys.executable, "-m", "threadgate_proxy", "doctor", f"--runtime-url={runtime.url}"]
    command += [f"--database-url={database_url}", f"--owner-key={owner_key}"]
    env["THREADGATE_JWT_SECRET"] = SECRET
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "accepts the proxy's calls" in done.stdout
