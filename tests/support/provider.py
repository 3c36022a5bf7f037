"""A company's proxy on loopback, which answers for every provider and passes nothing on."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx

HOSTS = (
    *("api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com"),
    *("chatgpt.com", "*.googleapis.com", "api.x.ai", "gateway.example.com"),
    *("*.us-east-1.amazonaws.com", "*.services.ai.azure.com"),
)


def certify(folder):
    """An authority's certificate, and a context that serves HOSTS under it."""

    def make(name, *more):
        new = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        argv = ["openssl", "req", *new, *files, *more]
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)

    make("ca")
    names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
    leaf = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
    make("host", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "host.pem", folder / "host.key")
    return folder / "ca.pem", context


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as secure:
            _Handler(secure, self.client_address, self.server)
        self.close_connection = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        address = self.headers["host"] + self.path
        self.server.seen.append(SimpleNamespace(address=address, headers=str(self.headers)))
        if self.path.endswith("/oauth/token"):
            self._reply(200, "application/json", json.dumps(self.server.renew(body)).encode())
        elif "amazonaws" in address:
            self._reply(400, "application/json", b'{"message": "not spoken here"}')
        else:
            reply = httpx.post(self.server.model + self.path, content=body, trust_env=False)
            self._reply(reply.status_code, reply.headers["content-type"], reply.content)

    def do_GET(self):
        # With this status, Codex gives up on its WebSocket at once.
        self._reply(426 if "upgrade" in self.headers else 404, "application/json", b"{}")

    def _reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def behind_proxy(folder, monkeypatch, model, renew=None):
    """Sets the runner's variables, and gives the posts. `model` is a scripted one's URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        authority, server.tls = certify(folder)
        server.model, server.renew, server.seen = model, renew, []
        server.handle_error = lambda *_: None
        for name in ("NODE_EXTRA_CA_CERTS", "https_proxy", "http_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.seen
        finally:
            server.shutdown()
