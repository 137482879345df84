"""The servers of one benchmark. They all stop when it ends."""

import shutil
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from langgraph_sdk.client import LangGraphClient

from tests.support.runtime import GRAPHS, make_runtime
from tests.support.users import SECRET, User, http_client
from threadgate_demo.servers import Server, free_port, proxy_server

HERE = Path(__file__).parent
NGINX = """
daemon off; pid nginx.pid; events {{}}
http {{
    access_log off; keepalive_requests 10000000;
    upstream behind {{ server {behind}; keepalive 64; keepalive_requests 10000000; }}
    server {{ listen 127.0.0.1:{port}; default_type application/json; {locations} }}
}}
"""


class Stage(AsyncExitStack):
    def folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="threadgate-bench-")))

    def sqlite(self):
        return str(self.folder() / "index.db")

    def runtime(self, graphs=None):
        folder = self.folder()
        shutil.copy(HERE / "filler.py", folder)
        graphs = {**GRAPHS, "filler": "./filler.py:filler", **(graphs or {})}
        # Saving every thread to disk each ten seconds would only slow the Runtime down.
        env = {"LANGGRAPH_DISABLE_FILE_PERSISTENCE": "true"}
        config = {"disable_persistence": True}
        return self.enter_context(make_runtime(folder, graphs, config, env=env))

    def proxy(self, upstream, database_url, **settings):
        """With default limits, and with logs and metrics on."""
        settings |= {"jwt_secret": SECRET, "database_url": database_url, "metrics_port": 0}
        return self.enter_context(proxy_server(self.folder(), runtime_url=upstream.url, **settings))

    def stand_in(self, kind, argument=""):
        port = free_port()
        command = [sys.executable, str(HERE / "stand_ins.py"), kind, str(port), str(argument)]
        return self.enter_context(Server(command, self.folder(), port, "/ok", {}))

    def nginx(self, locations, behind=None):
        folder, port = self.folder(), free_port()
        address = f"127.0.0.1:{behind.port if behind else port}"
        config = NGINX.format(port=port, behind=address, locations=locations)
        (folder / "nginx.conf").write_text(config)
        command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        return self.enter_context(Server(command, folder, port, "/ok", {}))

    def direct(self, runtime):
        http = http_client(runtime.url)
        self.push_async_callback(http.aclose)
        return LangGraphClient(http)

    def user(self, proxy, name=None):
        user = User(proxy.url, name)
        self.push_async_callback(user.http.aclose)
        return user
