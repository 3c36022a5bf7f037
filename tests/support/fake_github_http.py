"""A loopback HTTP server around one function, for the fake GitHub and Gitea's proxy."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body or "null")

    @property
    def is_write(self):
        return self.method != "GET"

    def __repr__(self):
        return f"{self.method} {self.target}"


@dataclass
class Reply:
    status: int
    data: object = None
    """Bytes, or anything that JSON can hold."""
    headers: dict = field(default_factory=dict)


class LoopbackServer:
    """`respond` takes a Request and returns a Reply, or None to drop the connection."""

    def __init__(self, respond):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.respond = respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.respond(Request(self.command, self.path, headers, self._body()))
        if reply is None:
            return
        body, headers = reply.data, reply.headers
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
            headers = {"content-type": "application/json"} | headers
        self.send_response(reply.status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve  # noqa: N815

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while True:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:size]
            if not size:
                return body

    def log_message(self, *args):
        pass
