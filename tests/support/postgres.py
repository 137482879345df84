"""A throwaway PostgreSQL server, from the installed binaries."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from threadgate_demo.servers import HOST, free_port


def missing(program):
    """A user's machine may lack a system program. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def find_binaries():
    # Debian keeps them off the PATH.
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


class Postgres:
    def __init__(self):
        self.binaries = find_binaries() or missing("PostgreSQL")
        self.port = free_port()
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="threadgate-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)

    def __enter__(self):
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(check=False)
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h {HOST} -p {self.port} -k '' -c max_connections=200"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def stop(self, mode="immediate", check=True):
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", mode, check=check)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", HOST, "-p", str(self.port), "-U", "postgres", name)
        return f"postgresql://postgres@{HOST}:{self.port}/{name}"

    def _run(self, program, *arguments, check=True):
        command = [self.binaries / program, *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=check, stdout=subprocess.DEVNULL
        )
