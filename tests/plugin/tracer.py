"""A stand-in for LangSmith's endpoint, on loopback, that keeps what is uploaded to it."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Condition, Thread


class Tracer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.uploaded = ""
        self.changed = Condition()
        self.env = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": self.url,
            "LANGSMITH_API_KEY": "for-the-stand-in",
            "LANGSMITH_DISABLE_RUN_COMPRESSION": "true",
        }

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def wait_for(self, text):
        with self.changed:
            assert self.changed.wait_for(lambda: text in self.uploaded, 60), f"No trace of {text}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"version": "0.12.0"}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.changed:
            self.server.uploaded += body.decode(errors="replace")
            self.server.changed.notify_all()
        self.do_GET()

    def do_PATCH(self):
        self.do_POST()

    def log_message(self, *_):
        pass
