"""Runs one command to its end, its deadline or a stop, on the caller's thread."""

import errno
import math
import os
import select
import socket
import subprocess
import sys
import tempfile
import termios
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Self

from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged
from flipwatch.sandbox.leftovers import MARK, end_tree
from flipwatch.sandbox.output import MOST_EVENTS, LineSplitter, OutputBuffer
from flipwatch.sandbox.secrets import Secrets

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

# A new session has no controlling terminal until its leader takes one, and Python can run no code
# between fork and exec in a program with threads.
_TAKE_TERMINAL = """\
import _signal, fcntl, posix, sys
fcntl.ioctl(0, int(sys.argv[1]), 0)
for number in _signal.SIGPIPE, _signal.SIGXFSZ:
    _signal.signal(number, _signal.SIG_DFL)
posix.execv(sys.argv[2], sys.argv[2:])
"""

LineReader = Callable[[str], bool | None]

GRACE_SECONDS = 3.0
"""How long a CLI may take after its final event: time to save its session and exit."""
_CHUNK = 1 << 16
_TICK_SECONDS = 0.02


class Stop:
    """Set once, from any thread or a signal handler. Every running command then ends at once."""

    def __init__(self) -> None:
        self._set = False
        self._reader, self._writer = os.pipe()
        weakref.finalize(self, os.close, self._reader)
        weakref.finalize(self, os.close, self._writer)

    def set(self) -> None:
        if not self._set:
            self._set = True
            os.write(self._writer, b"!")

    def is_set(self) -> bool:
        return self._set

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep until stopped, or for `seconds`. Returns whether it is stopped."""
        poller = select.poll()
        poller.register(self._reader, select.POLLIN)
        poller.poll(None if seconds is None else max(seconds, 0) * 1000)
        return self._set

    def fileno(self) -> int:
        """Readable from the moment of the stop."""
        return self._reader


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


@dataclass(frozen=True)
class Pty:
    """A terminal of the command's own, as its stdin, stdout and stderr."""

    rows: int
    columns: int
    draw: Callable[[bytes], None]
    """Gets all its output, not masked. None is kept: a redraw can take a secret apart."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    timeout: float = field(kw_only=True)
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the allow-listed environment."""
    cwd: Path | None = None
    """By default the sandbox's `cwd`, or work/ where that does not exist."""
    stdin: bytes | None = None
    network: bool = True
    port: Port | None = None
    """The one thing that the command can reach, whatever `network` says."""
    mounts: Sequence[Path] = ()
    """More paths to show, read-only, when contained."""
    programs: Sequence[str] = ()
    """Those that it starts in turn. They are shown with their installations, as it is itself."""
    mount_root: bool = False
    """Show the suite's folder, read-only and less what is hidden from agents."""
    on_line: LineReader | None = None
    """Gets each masked line of stdout. True marks the final event: a short grace follows it.

    False after that means that the work goes on, and calls the grace off. None means neither.
    """
    on_stderr: LineReader | None = None
    """The same for stderr."""
    until: Callable[[], bool] | None = None
    """Asked whenever something has happened. True ends the command at once."""
    log: Path | None = None
    """Stdout is appended here, and any stderr to the same name with the suffix `.stderr`."""
    interactive: bool = False
    """In place of `stdin`, it is talked to through `Process.send` and `Process.output`."""
    pty: Pty | None = None
    """It is then talked to through `Process.send` and `Process.step`."""

    @property
    def online(self) -> bool:
        return self.network and self.port is None


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """None if flipwatch ended it. Death by signal N is 128 + N, as in a shell."""
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    lingered: bool = False
    """It was still running after its final event."""
    truncated: bool = False
    stdout_cut: bool = False
    lost_lines: bool = False
    """Some of stdout never reached `on_line`."""
    seconds: float = 0.0


@dataclass(frozen=True)
class SpawnArgs:
    """A command as the system gets it: after containment has wrapped it, if it does."""

    argv: list[str]
    env: dict[str, str]
    cwd: Path
    handover: Handover | None = None


class Process:
    """A running command, as a context manager. Its output is read only inside its methods."""

    def __init__(self, command: Command, spawn: SpawnArgs, stop: Stop, secrets: Secrets) -> None:
        if stop.is_set():
            raise Cancelled
        self._command, self._spawn, self._stop = command, spawn, stop
        self._stdout, self._stderr = OutputBuffer(secrets), OutputBuffer(secrets)
        self._splitters: list[LineSplitter] = []
        self._unread: deque[str] = deque(maxlen=MOST_EVENTS)
        self._unsent = bytearray()
        self._grace_ends = math.inf
        self._said_final: set[object] = set()
        self._finished: Finished | None = None
        self._poller = select.poll()
        self._resources = ExitStack()
        self._started, self._started_at = time.monotonic(), time.time()
        self._stdin: IO[bytes] | None
        if command.pty:
            child = self._start_on(command.pty)
        else:
            child = self._resources.enter_context(_spawn(spawn, command))
            assert child.stdout and child.stderr
            stdout = self._hear if command.interactive else command.on_line
            self._stdin = child.stdin
            self._streams = {
                child.stdout.fileno(): self._feeds(self._stdout, stdout, secrets),
                child.stderr.fileno(): self._feeds(self._stderr, command.on_stderr, secrets),
            }
        self._child = child
        self._channel = spawn.handover.outer.fileno() if spawn.handover else None
        self._exited = None
        with suppress(AttributeError, OSError):  # Only Linux can wake us at the exit.
            self._exited = os.pidfd_open(child.pid)
            self._resources.callback(os.close, self._exited)
        for descriptor in (*self._streams, stop.fileno(), self._channel, self._exited):
            if descriptor is not None:
                self._poller.register(descriptor, select.POLLIN)
        if self._stdin:
            os.set_blocking(self._stdin.fileno(), False)

    def _start_on(self, pty: Pty) -> subprocess.Popen[bytes]:
        ours, theirs = os.openpty()
        with ExitStack() as on_failure, open(theirs, "rb", buffering=0):  # noqa: PTH123
            on_failure.callback(os.close, ours)
            termios.tcsetwinsize(theirs, (pty.rows, pty.columns))
            child = self._resources.enter_context(_spawn(self._spawn, self._command, theirs))
            self._resources.enter_context(on_failure.pop_all())
        # A second descriptor, so that typing can end as a pipe's input does, with no hang-up.
        self._stdin = self._resources.enter_context(os.fdopen(os.dup(ours), "wb", buffering=0))
        self._streams = {ours: [pty.draw]}
        return child

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            if self._finished is None:
                self._end_tree()

    def send(self, data: bytes) -> None:
        """To an `interactive` command's stdin. It goes out as the command reads, so none blocks."""
        assert self._stdin, "the command is not interactive"
        if data and not self._stdin.closed:
            self._unsent += data
            self._poller.register(self._stdin, select.POLLOUT)

    def allow(self, seconds: float) -> None:
        """Its work is done. If it is still running after so long, it is ended as lingering."""
        self._grace_ends = min(self._grace_ends, time.monotonic() + seconds)

    def await_output(self, seconds: float) -> None:
        """If it prints nothing for so long, it is ended."""
        ends = time.monotonic() + seconds
        while not self._stdout.size and self.step(max(ends - time.monotonic(), 0)):
            if not self._stdout.size and time.monotonic() >= ends:
                self.allow(0)

    def output(self) -> Iterator[str]:
        """An `interactive` command's masked lines, until its exit, its deadline or a stop."""
        while self._unread or self.step():
            while self._unread:
                yield self._unread.popleft()
        self.wait()
        while self._unread:
            yield self._unread.popleft()

    def wait(self) -> Finished:
        """Close its stdin, and see it to its end. Raises Cancelled after a stop."""
        if self._finished:
            return self._finished
        while self._unsent and self.step():
            pass
        if self._stdin:
            self._stop_sending()
            self._unsent.clear()
            self._stdin.close()
        # Its exit counts, not the end of its output, which a child may hold open.
        while self.step():
            pass
        exit_code = self._child.poll()
        lingered = exit_code is None and self._grace_ends < math.inf
        self._end_tree()
        seconds = time.monotonic() - self._started
        self._drain()
        stdout, stderr = self._stdout.take(), self._stderr.take()
        if log := self._command.log:
            _append(log, stdout)
            _append(log.with_suffix(".stderr"), stderr)
        # A service manager may signal the agent together with flipwatch. That is no crash.
        if self._stop.is_set() and exit_code != 0:
            raise Cancelled
        self._finished = Finished(
            exit_code=128 - exit_code if exit_code and exit_code < 0 else exit_code,
            stdout=stdout.decode(errors="replace"),
            stderr=stderr.decode(errors="replace"),
            timed_out=exit_code is None and not lingered,
            lingered=lingered,
            truncated=self._stdout.truncated or self._stderr.truncated,
            stdout_cut=self._stdout.truncated,
            lost_lines=bool(self._command.on_line) and self._splitters[0].lost_lines,
            seconds=seconds,
        )
        return self._finished

    def _feeds(
        self, buffer: OutputBuffer, reader: LineReader | None, secrets: Secrets
    ) -> list[Callable[[bytes], None]]:
        if reader is None:
            return [buffer.feed]
        self._splitters.append(LineSplitter(secrets, partial(self._tell, reader)))
        return [buffer.feed, self._splitters[-1].feed]

    def _hear(self, line: str) -> bool | None:
        self._unread.append(line)
        return self._command.on_line(line) if self._command.on_line else None

    def _tell(self, reader: LineReader, line: str) -> None:
        final = reader(line)
        if final:
            self._said_final.add(reader)
            self._grace_ends = min(self._grace_ends, time.monotonic() + GRACE_SECONDS)
        elif final is not None and reader in self._said_final:
            self._grace_ends = math.inf

    def step(self, at_most: float = 60) -> bool:
        """Wait until something happens, and deal with it. False once the command's time is over."""
        if self._command.until and self._command.until():
            self.allow(0)
        left = min(self._started + self._command.timeout, self._grace_ends) - time.monotonic()
        if self._stop.is_set() or self._child.poll() is not None or left <= 0:
            return False
        seconds = min(left, at_most, math.inf if self._exited else _TICK_SECONDS)
        for ready, _ in self._poller.poll(1000 * seconds):
            if ready == self._channel and self._spawn.handover:
                self._spawn.handover.receive()
                self._poller.unregister(ready)
            elif ready in self._streams and not self._read(ready):
                self._poller.unregister(ready)
        if self._unsent:
            self._write()
        return True

    def _write(self) -> None:
        assert self._stdin
        try:
            del self._unsent[: self._stdin.write(self._unsent) or 0]
        except OSError:  # It has stopped listening, and its ending will say why.
            self._unsent.clear()
        if not self._unsent:
            self._stop_sending()

    def _stop_sending(self) -> None:
        assert self._stdin
        with suppress(KeyError, ValueError):
            self._poller.unregister(self._stdin)

    def _read(self, descriptor: int) -> bool:
        try:
            chunk = os.read(descriptor, _CHUNK)
        except OSError as error:
            if error.errno != errno.EIO:  # That is how a terminal's output ends on Linux.
                raise
            chunk = b""
        if not chunk:
            del self._streams[descriptor]
            return False
        for feed in self._streams[descriptor]:
            feed(chunk)
        return True

    def _drain(self) -> None:
        """Take what the pipes still hold, without waiting for a writer that got away."""
        for descriptor in list(self._streams):
            os.set_blocking(descriptor, False)
            with suppress(BlockingIOError):
                for _ in range(32):
                    if not self._read(descriptor):
                        break
        for splitter in self._splitters:
            splitter.close()

    def _end_tree(self) -> None:
        end_tree(self._child.pid, self._spawn.env[MARK], self._started_at)


def _spawn(launch: SpawnArgs, command: Command, tty: int | None = None) -> subprocess.Popen[bytes]:
    with ExitStack() as stack:
        argv, output = launch.argv, subprocess.PIPE
        stdin = subprocess.PIPE if command.interactive else subprocess.DEVNULL
        if tty is not None:
            argv = [sys.executable, "-I", "-S", "-c", _TAKE_TERMINAL, str(termios.TIOCSCTTY), *argv]
            stdin = output = tty
        elif command.stdin is not None:
            # A nameless file, unlike a pipe, cannot block on a command that never reads it.
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(command.stdin)
            file.seek(0)
            stdin = file.fileno()
        inner = [stack.enter_context(launch.handover.inner)] if launch.handover else []
        try:
            return subprocess.Popen(
                argv,
                env=launch.env,
                cwd=launch.cwd,
                stdin=stdin,
                stdout=output,
                stderr=output,
                bufsize=0,
                pass_fds=[each.fileno() for each in inner],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            kind = ErrorKind.NOT_INSTALLED if missing else ErrorKind.CRASHED
            cause = getattr(error, "strerror", error)
            raise NotJudged(kind, f"cannot start `{command.argv[0]}`: {cause}") from None


def _append(path: Path, data: bytes) -> None:
    if data:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
