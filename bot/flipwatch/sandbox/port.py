"""The loopback port on which a probe finds its scripted model."""

import socket
import sys
from collections.abc import Callable

# A contained command has a network of its own, where every port is free.
_CONTAINED_PORT = 18431

# Runs inside that network: it listens, hands the socket out, and becomes the command. It imports
# only built-in modules, which keeps it to a few milliseconds. Python ignores two signals that the
# command would otherwise inherit as ignored.
_SHIM = """\
import _signal, _socket, posix, sys
channel = _socket.socket(fileno=int(sys.argv[1]))
listener = _socket.socket()
listener.bind((b"127.0.0.1", int(sys.argv[2])))
listener.listen(128)
descriptor = listener.fileno().to_bytes(4, sys.byteorder)
channel.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
channel.close()
for number in _signal.SIGPIPE, _signal.SIGXFSZ:
    _signal.signal(number, _signal.SIG_DFL)
posix.execv(sys.argv[3], sys.argv[3:])
"""


class Port:
    """`serve` is handed each listening socket, and closes it when it is done."""

    def __init__(self, serve: Callable[[socket.socket], None], *, contained: bool) -> None:
        self.serve = serve
        self.number = _CONTAINED_PORT
        if not contained:
            listener = socket.create_server(("127.0.0.1", 0), backlog=128)
            self.number = listener.getsockname()[1]
            serve(listener)


class Handover:
    """Brings a listening socket out of one contained command's network."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self.outer, self.inner = socket.socketpair()

    def wrap(self, argv: list[str]) -> list[str]:
        numbers = [str(self.inner.fileno()), str(self._port.number)]
        return [sys.executable, "-I", "-S", "-c", _SHIM, *numbers, *argv]

    def receive(self) -> None:
        for descriptor in socket.recv_fds(self.outer, 1, 1)[1]:
            listener = socket.socket(fileno=descriptor)
            listener.set_inheritable(False)
            self._port.serve(listener)

    def close(self) -> None:
        self.outer.close()
        self.inner.close()
