"""Loopback servers that stand in for the services that alerts go to."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t-t0ken"


@dataclass(frozen=True)
class Reply:
    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)


class Receiver:
    """Takes any JSON. Use it in a `with` block, and post to `url`, whose path holds `SECRET`.

    `received` has the accepted bodies, and `attempts` all of them. To fail, append `Reply`s to `script`, which are
    used up first, or set `fault` to a function of the body that returns a `Reply` or None.
    """

    def __init__(self, fault=None):
        self.fault = fault
        self.script = deque()
        self.attempts = []
        self.received = []
        self.headers = []

    def answer(self, body, size):
        """What the service says when it is up."""
        return Reply(200)

    def _handle(self, raw, headers):
        body = json.loads(raw, parse_constant=lambda name: 1 / 0)
        self.attempts.append(body)
        self.headers.append(headers)
        reply = self.script.popleft() if self.script else self.fault and self.fault(body)
        reply = reply or self.answer(body, len(raw))
        if 200 <= reply.status < 300:
            self.received.append(body)
        return reply

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                reply = receiver._handle(self.rfile.read(int(self.headers["Content-Length"])), self.headers)
                content = reply.body.encode()
                self.send_response(reply.status)
                for name, value in {**reply.headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks/{SECRET}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
