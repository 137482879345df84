"""The servers of one benchmark. They all stop when it ends."""

import shutil
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web
from langgraph_sdk.client import LangGraphClient

from tests.support.runtime import GRAPHS, make_runtime
from tests.support.users import SECRET, User, http_client
from threadgate_demo.servers import Server, free_port, proxy_server

HERE = Path(__file__).parent
NGINX = """
daemon off; pid nginx.pid; events {{}}
http {{
    access_log off; proxy_max_temp_file_size 0; keepalive_requests 10000000;
    upstream behind {{ server {behind}; keepalive 64; keepalive_requests 10000000; }}
    server {{ listen 127.0.0.1:{port}; default_type application/json; {locations} }}
}}
"""
PASS = """location / {
    proxy_pass http://behind; proxy_http_version 1.1; proxy_set_header Connection "";
}"""
GZIP = "gzip on; gzip_comp_level 6; gzip_types application/json text/event-stream;"


class Stage(AsyncExitStack):
    def folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="threadgate-bench-")))

    def sqlite(self):
        return str(self.folder() / "index.db")

    def runtime(self, graphs=None, *, on_disk=False):
        folder = self.folder()
        graphs = {**GRAPHS, **(graphs or {})}
        for name in ("approval", "steps"):
            shutil.copy(HERE / f"{name}.py", folder)
            graphs[name] = f"./{name}.py:{name}"
        config = {"disable_persistence": not on_disk}
        return self.enter_context(make_runtime(folder, graphs, config))

    def proxy(self, upstream, database_url, **settings):
        """With default limits, and with logs and metrics on."""
        settings |= {"jwt_secret": SECRET, "database_url": database_url, "metrics_port": 0}
        return self.enter_context(proxy_server(self.folder(), runtime_url=upstream.url, **settings))

    def stand_in(self, kind, argument=""):
        port = free_port()
        command = [sys.executable, "-m", "bench.stand_ins", kind, str(port), str(argument)]
        return self.enter_context(
            Server(command, self.folder(), port, "/ok", {"PYTHONPATH": str(HERE.parent)})
        )

    async def serving(self, handle):
        """In this process. Gives the URL."""
        server = web.Server(handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await (site := web.TCPSite(runner, "127.0.0.1", 0)).start()
        return site.name

    def nginx(self, locations, behind=None):
        folder, port = self.folder(), free_port()
        address = f"127.0.0.1:{behind.port if behind else port}"
        config = NGINX.format(port=port, behind=address, locations=locations)
        (folder / "nginx.conf").write_text(config)
        command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        return self.enter_context(Server(command, folder, port, "/ok", {}))

    def gzipping(self, runtime):
        """What an operator can do without the proxy."""
        return self.nginx(GZIP + PASS, runtime)

    def direct(self, runtime):
        http = http_client(runtime.url)
        self.push_async_callback(http.aclose)
        return LangGraphClient(http)

    def user(self, proxy, name=None, **claims):
        user = User(proxy.url, name, **claims)
        self.push_async_callback(user.http.aclose)
        return user
