"""A real HTTP server on loopback, to receive a webhook."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """Gives the `statuses` first, then 200. Hangs while `awake` is clear. Any path but that of `url` is down."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.posts, self.accepted, self.statuses, self.awake = [], [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.awake.set()

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.posts.append(body)
        server.authorization = self.headers["Authorization"]
        server.awake.wait()
        status = 503 if self.path != "/secret-path" else server.statuses.pop(0) if server.statuses else 200
        server.accepted += [body] * (status == 200)
        self.send_response_only(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@contextlib.contextmanager
def receiving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.awake.set()
            server.shutdown()
