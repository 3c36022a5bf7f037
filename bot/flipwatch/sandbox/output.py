"""Keeps a command's output masked and in bounded memory."""

from collections.abc import Callable

from flipwatch.sandbox.secrets import Secrets

KEPT_BYTES = 1 << 20
"""Of each stream's start, and as much of its end."""
LONGEST_LINE = 8 << 20
MOST_EVENT_BYTES = 32 << 20
MOST_EVENTS = 200_000
_LOOK_BACK = 512
"""Enough for the first few characters of a secret, which are too few to hold a line back for."""


class OutputBuffer:
    """The head and tail of a stream."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0

    @property
    def truncated(self) -> bool:
        return self.size > 2 * KEPT_BYTES

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-KEPT_BYTES]

    def take(self) -> bytes:
        """What was kept, masked. It is given only once, so that its memory can go."""
        head, self._head = bytes(self._head), bytearray()
        tail, self._tail = bytes(self._tail), bytearray()
        if not self.truncated:
            return self._secrets.mask_bytes(head + tail)
        # Half of a secret cannot be recognised, so the edges of the cut go too.
        reach = self._secrets.reach
        head = self._secrets.mask_start(head, KEPT_BYTES - reach)
        tail = self._secrets.mask_bytes(tail)[reach:]
        left_out = self.size - len(head) - len(tail)
        marker = f"\n[flipwatch: truncated, {left_out:,} bytes left out]\n".encode()
        return b"".join((head, marker, tail))


class LineSplitter:
    """Hands whole lines to a reader. After a flood it hands over only the stream's end."""

    def __init__(self, secrets: Secrets, on_line: Callable[[str], object]) -> None:
        self._secrets = secrets
        self._on_line = on_line
        self._pending = bytearray()
        self._mid_line = False
        """The start of the first pending line was dropped."""
        self._flooded = False
        self._delivered = b""
        """The end of what the reader has had."""
        self._bytes = 0
        self._count = 0
        self.lost_lines = False

    def feed(self, chunk: bytes) -> None:
        self._pending += chunk
        if self._bytes > MOST_EVENT_BYTES or self._count > MOST_EVENTS:
            if len(self._pending) > KEPT_BYTES:
                del self._pending[:-KEPT_BYTES]
                self._mid_line = self._flooded = self.lost_lines = True
        elif b"\n" in chunk:
            self._deliver(self._pending.rindex(b"\n") + 1, more=True)
        elif self._mid_line or len(self._pending) > LONGEST_LINE:
            self._pending.clear()
            self._mid_line = self.lost_lines = True

    def close(self) -> None:
        if self._flooded:
            # The cut may have fallen in a secret that is wrapped over several lines.
            self._pending[:] = self._secrets.mask_bytes(bytes(self._pending))[self._secrets.reach :]
        if self._pending:
            self._deliver(len(self._pending))

    def _deliver(self, end: int, *, more: bool = False) -> None:
        start = (self._pending.find(b"\n") + 1 or end) if self._mid_line else 0
        self._mid_line = False
        block = bytes(memoryview(self._pending)[start:end])
        del self._pending[:end]
        self._bytes += len(block)
        block = self._secrets.mask_bytes(block, after=self._delivered)
        # A wrapped secret's first lines wait for the rest. An event may want its answer at once.
        is_event = block.endswith((b"}\n", b"}\r\n"))
        if more and not is_event:
            begun = self._secrets.unfinished(self._delivered + block) - len(self._delivered)
            held = block.rfind(b"\n", 0, max(begun, 0)) + 1
            self._pending[:0] = block[held:]
            self._bytes -= len(block) - held
            block = block[:held]
        if not block:
            return
        self._delivered = b"" if is_event else (self._delivered + block[-_LOOK_BACK:])[-_LOOK_BACK:]
        lines = block.removesuffix(b"\n").split(b"\n")
        self._count += len(lines)
        for line in lines:
            self._on_line(line.removesuffix(b"\r").decode(errors="replace"))
