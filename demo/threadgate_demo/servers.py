"""Starting and stopping a real Runtime and a real proxy on free loopback ports."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, Self

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 15
NO_TELEMETRY = {
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGSMITH_TRACING": "false",
}


class StartError(Exception):
    """A server did not come up."""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Server:
    """A child process that serves HTTP. As a context manager, it runs for the block."""

    command: Sequence[str]
    folder: Path
    port: int
    health_path: str
    env: Mapping[str, str]
    process: subprocess.Popen[bytes] = field(init=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def log(self) -> Path:
        return self.folder / f"server-{self.port}.log"

    def end_of_log(self) -> str:
        return self.log.read_text(errors="replace")[-4000:]

    def start(self) -> None:
        # Settings meant for a real deployment must not reach a throwaway one.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("THREADGATE_")}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env={**inherited, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._wait_until_healthy()
        except BaseException:
            self.stop()
            raise

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Ends the process and its children."""
        if self.process.returncode is not None:
            return
        with suppress(subprocess.TimeoutExpired):
            # Not its children yet: a Runtime needs its core in order to stop.
            self.process.send_signal(how)
            self.process.wait(STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._is_healthy():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise StartError(f"{' '.join(self.command)} did not start:\n{self.end_of_log()}")
            time.sleep(0.05)

    def _is_healthy(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=5)
        try:
            connection.request("GET", self.health_path)
            return connection.getresponse().status == 200
        except OSError, HTTPException:
            return False
        finally:
            connection.close()


def runtime_server(
    folder: Path,
    config: Mapping[str, Any],
    *,
    env: Mapping[str, str] | None = None,
    python: str = sys.executable,
    workers: int = 10,
) -> Server:
    """`langgraph dev` in `folder`, with `config` as its langgraph.json."""
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], **config}))
    port = free_port()
    command = [str(Path(python).with_name("langgraph")), "dev", "--no-browser", "--no-reload"]
    command += ["--host", HOST, "--port", str(port), "--n-jobs-per-worker", str(workers)]
    # When a signal ends it, its temporary files stay.
    return Server(
        command, folder, port, "/ok", {**NO_TELEMETRY, "TMPDIR": str(folder), **(env or {})}
    )


def proxy_server(folder: Path, **settings: object) -> Server:
    """`threadgate serve` in `folder`. Keywords are settings, such as `runtime_url`."""
    port = free_port()
    env = {f"THREADGATE_{k.upper()}": str(v) for k, v in {"port": port, **settings}.items()}
    command = [sys.executable, "-m", "threadgate_proxy", "serve"]
    return Server(command, folder, port, "/healthz", env)
