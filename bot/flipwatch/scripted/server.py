"""HTTP on listening sockets that someone else opened, perhaps in another network namespace."""

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from selectors import EVENT_READ, DefaultSelector
from typing import Any

from flipwatch.scripted.exchange import NO_WAIT_MS, Response

Respond = Callable[[str, Mapping[str, str], bytes | None], Response]
_MAX_CONNECTIONS = 64


class Server:
    def __init__(self, respond: Respond, max_body: int) -> None:
        self.respond = respond
        self.max_body = max_body
        # Closing one end wakes every thread that waits to accept, so stopping needs no polling.
        self._bell, self._ringer = socket.socketpair()
        self._lock = threading.Lock()
        self._acceptors: list[threading.Thread] = []
        self._connections: dict[socket.socket, threading.Thread] = {}

    def add(self, listener: socket.socket) -> None:
        # A copy, so that whoever opened the socket may close it.
        thread = threading.Thread(target=self._accept, args=(listener, listener.dup()), daemon=True)
        self._acceptors.append(thread)
        thread.start()

    def close(self) -> None:
        self._ringer.close()
        for thread in self._acceptors:
            thread.join()
        self._bell.close()
        with self._lock:
            talkers = list(self._connections.values())
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        for thread in talkers:
            thread.join()

    def _accept(self, handed: socket.socket, listener: socket.socket) -> None:
        with handed, listener, DefaultSelector() as selector:
            listener.setblocking(False)
            selector.register(listener, EVENT_READ)
            selector.register(self._bell, EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                try:
                    self._admit(listener.accept()[0])
                except (BlockingIOError, ConnectionError):
                    continue
                except OSError:
                    return

    def _admit(self, connection: socket.socket) -> None:
        with self._lock:
            if len(self._connections) >= _MAX_CONNECTIONS:
                connection.close()
                return
            thread = threading.Thread(target=self._talk, args=(connection,), daemon=True)
            self._connections[connection] = thread
            thread.start()

    def _talk(self, connection: socket.socket) -> None:
        try:
            # A CLI that is ended hangs up in the middle of anything.
            with suppress(OSError):
                connection.setblocking(True)
                _Handler(connection, self)
        finally:
            with self._lock:
                del self._connections[connection]
                connection.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # Headers and body leave in one write; two would wait 40 ms for a delayed ACK.
    wbufsize = 2**16

    def __init__(self, connection: socket.socket, owner: Server) -> None:
        self._owner = owner
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def do_GET(self) -> None:
        self._send(Response(b"", 404))

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_POST(self) -> None:
        data: bytes | None = None
        try:
            data = self._body()
        except ValueError:
            self.close_connection = True
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._send(self._owner.respond(self.path, headers, data))

    def _body(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("content-length", 0)), 0)
        data = bytearray()
        while size := int(self.rfile.readline(64).partition(b";")[0], 16):
            data += self._read(size, len(data))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(data)

    def _read(self, size: int, so_far: int) -> bytes:
        if not 0 <= size <= self._owner.max_body - so_far:
            raise ValueError("the body is too large")
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionError("the body was cut short")
        return data

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(response.body)))
        if response.retry_after:
            self.send_header("retry-after", str(response.retry_after))
        elif response.status == 429 or response.status >= 500:
            self.send_header("retry-after-ms", str(NO_WAIT_MS))
        self.end_headers()
        self.wfile.write(response.body)
