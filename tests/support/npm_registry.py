"""An npm registry on loopback, for packages of our own.

with NpmRegistry() as registry:
    registry.publish("tool", "1.0.0", "#!/bin/sh\\necho one\\n")
    registry.publish("tool", "1.1.0", broken=True)      # listed, but its download fails
    project.flipwatch("install", env=registry.env)      # with `package: tool` on the agent
    registry.downloads                                  # [("tool", "1.0.0"), ...]
"""

import hashlib
import io
import json
import tarfile
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class NpmRegistry:
    def __init__(self):
        self.downloads = []
        self.refusal = 404
        """The status for what it does not have."""
        self.open = threading.Event()
        """Downloads wait while this is cleared."""
        self.open.set()
        self._packages = {}
        self._tarballs = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "npm_config_registry": self.url,
            "npm_config_noproxy": "127.0.0.1",
            "npm_config_fetch_retries": "0",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    def publish(
        self,
        name,
        version,
        program="#!/bin/sh\n",
        *,
        broken=False,
        files=None,
        days_old=100,
        **keys,
    ):
        """`program` is the package's one `bin`, and `keys` go in its package.json.

        The last stable release to be published is `latest`.
        """
        manifest = {"name": name, "version": version, "bin": {"cli": "cli"}, **keys}
        data = _tarball({"package.json": json.dumps(manifest), "cli": program, **(files or {})})
        path = f"{name}/-/{version}.tgz"
        self._tarballs[path] = (name, version, None if broken else data)
        dist = {"tarball": f"{self.url}/{path}", "shasum": hashlib.sha1(data).hexdigest()}
        package = self._packages.setdefault(name, {"name": name, "versions": {}, "dist-tags": {}})
        package["versions"][version] = {**manifest, "dist": dist}
        published = datetime.now(UTC) - timedelta(days=days_old)
        package.setdefault("time", {})[version] = published.isoformat(timespec="milliseconds")
        if "-" not in version:
            package["dist-tags"]["latest"] = version

    def answer(self, path):
        if path in self._packages:
            return json.dumps(self._packages[path]).encode()
        if path not in self._tarballs:
            return None
        name, version, data = self._tarballs[path]
        self.downloads.append((name, version))
        self.open.wait()
        return data


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.registry.answer(unquote(self.path[1:]))
        self.send_response(self.server.registry.refusal if body is None else 200)
        self.send_header("content-length", str(len(body or b"")))
        self.send_header("cache-control", "no-store")
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


def _tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
