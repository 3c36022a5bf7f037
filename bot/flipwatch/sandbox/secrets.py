"""Masks credentials."""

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


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._values: frozenset[str] = frozenset()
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
            self._values |= {value}
            self._spellings = _longest_first({*self._spellings, *spellings})
            self._base64 = _longest_first({*self._base64, *_base64_cores(os.fsencode(value))})

    def could_hide(self, holds: Callable[[str], bool]) -> bool:
        """Whether `holds` is true of a secret, so that masking may have hidden a match."""
        return any(map(holds, self._values))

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
