"""Masks credentials, and keeps a command's output masked and in bounded memory."""

import base64
import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus

MASK = b"***"
SHORTEST_SECRET = 6
"""Masking `1` or `true` would wreck the evidence and protect nothing."""
_SHORTEST_LINE = 16
# `base64` and MIME wrap their lines, and a JSON event then escapes the breaks.
_BREAK = rb"(?:\r?\n|(?:\\r)?\\n)?"

KEPT_BYTES = 1 << 20
"""Of each stream's start, and as much of its end."""
LONGEST_LINE = 8 << 20
MOST_EVENT_BYTES = 32 << 20
MOST_EVENTS = 200_000


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._spellings: tuple[bytes, ...] = ()
        self._base64: tuple[bytes, ...] = ()
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        value = value.strip()
        if len(value) < SHORTEST_SECRET:
            return
        # A key of many lines may be printed a line at a time.
        lines = [line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_LINE]
        spellings = {each for text in {value, *lines} for each in _spellings(text)}
        with self._lock:
            self._spellings = _longest_first({*self._spellings, *spellings})
            self._base64 = _longest_first({*self._base64, *_base64_cores(os.fsencode(value))})

    @property
    def reach(self) -> int:
        """The most bytes that one secret can span: what to drop on each side of a cut."""
        return 2 * max(map(len, self._spellings[:1] + self._base64[:1]), default=0)

    def mask(self, text: str) -> str:
        if not self._spellings:
            return text
        data = text.encode(errors="surrogatepass")
        return self.mask_bytes(data).decode(errors="surrogatepass")

    def mask_bytes(self, data: bytes, *, keep_length: bool = False) -> bytes:
        """`keep_length` is for formats that count their bytes."""
        if not self._spellings:
            return data

        def cover(secret: bytes) -> bytes:
            return b"*" * len(secret) if keep_length else MASK

        for spelling in self._spellings:
            if spelling in data:
                data = data.replace(spelling, cover(spelling))
        unwrapped = data.replace(b"\\n", b"").replace(b"\\r", b"").translate(None, b"\r\n")
        for core in self._base64:
            if core in unwrapped:
                wrapped = _BREAK.join(re.escape(bytes([byte])) for byte in core)
                data = re.sub(wrapped, lambda found: cover(found[0]), data)
        return data

    def mask_start(self, data: bytes, limit: int) -> bytes:
        """Mask the first `limit` bytes of `data`, which runs on for `reach` more if it can."""
        masked = self.mask_bytes(data)
        if len(data) < limit + self.reach:
            return masked[:limit]
        return masked[: max(min(limit, len(masked) - self.reach), 0)]


def _longest_first(needles: set[bytes]) -> tuple[bytes, ...]:
    return tuple(sorted(needles, key=lambda needle: (-len(needle), needle)))


def _spellings(value: str) -> set[bytes]:
    def escaped(text: str) -> set[str]:
        forms = {json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False)}
        return forms | {form.replace("/", "\\/") for form in forms}

    raw = os.fsencode(value)
    once = escaped(value)
    twice = {form for text in once for form in escaped(text)}
    urls = {quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)}
    lower = {re.sub("%..", lambda code: code[0].lower(), url) for url in urls}
    return {os.fsencode(form) for form in {value, *once, *twice, *urls, *lower}}


def _base64_cores(raw: bytes) -> Iterator[bytes]:
    """At each alignment, the characters that depend on the secret alone."""
    for offset, start in enumerate((0, 2, 3)):
        end = (offset + len(raw)) * 8 // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + raw)[start:end]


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
        self._bytes = 0
        self._count = 0

    def feed(self, chunk: bytes) -> None:
        self._pending += chunk
        if self._bytes > MOST_EVENT_BYTES or self._count > MOST_EVENTS:
            if len(self._pending) > KEPT_BYTES:
                del self._pending[:-KEPT_BYTES]
                self._mid_line = True
        elif b"\n" in chunk:
            self._deliver(self._pending.rindex(b"\n") + 1)
        elif self._mid_line or len(self._pending) > LONGEST_LINE:
            self._pending.clear()
            self._mid_line = True

    def close(self) -> None:
        if self._pending:
            self._deliver(len(self._pending))

    def _deliver(self, end: int) -> None:
        start = (self._pending.find(b"\n") + 1 or end) if self._mid_line else 0
        self._mid_line = False
        block = bytes(memoryview(self._pending)[start:end])
        del self._pending[:end]
        if not block:
            return
        self._bytes += len(block)
        lines = self._secrets.mask_bytes(block).removesuffix(b"\n").split(b"\n")
        self._count += len(lines)
        for line in lines:
            self._on_line(line.removesuffix(b"\r").decode(errors="replace"))
