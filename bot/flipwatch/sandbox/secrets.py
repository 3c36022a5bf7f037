"""Masks credentials, wherever a reader could come to see them."""

import base64
import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote
from weakref import WeakSet

from flipwatch.sandbox.readings import Span, locate, other_readings, readings

MASK = b"***"
SHORTEST_SECRET = 6
"""Masking `1` or `true` would wreck the evidence and protect nothing."""
_SHORTEST_LINE = 16
_PIECE = 4
"""So many bytes of a secret are a sign of it."""
_PIECES = 6
_MOST_GROWTH = 64
"""Bytes for each of a secret's own: enough for a colour on every character, escaped twice."""
_LONGEST_REACH = 128 << 10
_WINDOW = 16 << 10
_SHORTEST_SCRAP = 8
_LONGEST_MARGIN = 16
_DRAWN = re.compile(r"[^\s\u2500-\u259f]")
"""A character on a screen that is neither blank nor part of a frame."""
_STARS = bytes(byte if byte in b"\0\n" else ord("*") for byte in range(256))
_BROKEN_ESCAPE = re.compile(rb"[\x1b\\%&][\w\\#;\[]{0,24}\Z")

_URL = re.compile(r"(?<=\w)://\S+")
# People leave `@` and `/` unescaped in a password. Digits before a `/` are a port.
_LOGIN = re.compile(r"://([^:/?#]*)(?::(?!\d+[/?])(.*))?@")
_PARAMETER = re.compile(
    r"[?&;#]([\w.-]*"
    r"(?:key|token|secret|pass(?:word|wd)?|pwd|auth|sig(?:nature)?|credentials?|code))"
    r"""=([^&#"'`]+)""",
    re.IGNORECASE,
)


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._values: frozenset[str] = frozenset()
        self._needles: frozenset[bytes] = frozenset()
        self._wide: frozenset[bytes] = frozenset()
        self._pieces: frozenset[tuple[bytes, bytes]] = frozenset()
        self.reach = 0
        """The most bytes that one secret can span: what to drop on each side of a cut."""
        with _IN_USE_LOCK:
            _IN_USE.add(self)
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        value = value.strip()
        if len(value) < SHORTEST_SECRET or value in self._values:
            return
        # A key of many lines may be printed a line at a time.
        lines = [line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_LINE]
        raw = os.fsencode(value)
        spellings = {each for text in {value, *lines} for each in _spellings(text)}
        wide = set() if value.isascii() else set(_utf16(value))
        read = {each.data for spelling in spellings | wide for each in readings(spelling)}
        needles = {each for each in read if len(each) >= SHORTEST_SECRET} | {*_base64_cores(raw)}
        decorated = min(_MOST_GROWTH * len(raw), _LONGEST_REACH)
        with self._lock:
            self.reach = max(self.reach, decorated, 2 * max(map(len, needles)))
            self._wide |= wide
            self._pieces |= {*_pieces(readings(raw)[-1].data)}
            self._needles |= needles
            self._values |= {value}

    def add_urls(self, *texts: str | None) -> None:
        """Add the passwords and keys of any URLs in these texts."""
        for text in filter(None, texts):
            for value in secrets_in_urls(text):
                self.add(value)

    def could_hide(self, holds: Callable[[str], bool]) -> bool:
        """Whether `holds` is true of a secret, so that masking may have hidden a match."""
        return any(map(holds, self._values))

    def mask(self, text: str) -> str:
        if not self._needles:
            return text
        data = text.encode(errors="surrogatepass")
        masked = self.mask_bytes(data)
        if masked is data:
            return text
        try:
            return masked.decode(errors="surrogatepass")
        except UnicodeDecodeError:  # A secret that is not UTF-8 matched part of a character.
            return masked.decode(errors="replace")

    def mask_screen(self, text: str) -> str:
        """Also masks the scraps of a secret that a frame, a cut or a redraw has left."""
        text = self.mask(text)
        if not self._values:
            return text
        places = [found.start() for found in _DRAWN.finditer(text)]
        drawn, characters = "".join(text[place] for place in places), list(text)
        for value in self._values:
            for start, end in _scraps("".join(_DRAWN.findall(value)), drawn):
                for place in places[start:end]:
                    characters[place] = "\0"
        return re.sub("\0+", MASK.decode(), "".join(characters))

    def mask_bytes(self, data: bytes, *, keep_length: bool = False, after: bytes = b"") -> bytes:
        """`keep_length` is for formats that count their bytes. `after` is what came just before."""
        if not self._needles:
            return data
        whole, done = after + data, len(after)
        masked = bytearray()
        for start, end in _merged(self._spans(whole)):
            if end <= done:
                continue
            found = whole[max(start, done) : end]
            masked += memoryview(whole)[done:start]
            masked += found.translate(_STARS) if keep_length else self._cover(found)
            done = end
        if not masked:
            return data
        masked += memoryview(whole)[done:]
        return bytes(masked)

    def mask_start(self, data: bytes, limit: int) -> bytes:
        """Mask the first `limit` bytes of `data`, which runs on for `reach` more if it can."""
        masked = self.mask_bytes(data)
        if len(data) < limit + self.reach:
            return masked[:limit]
        return masked[: max(min(limit, len(masked) - self.reach), 0)]

    def unfinished(self, data: bytes) -> int:
        """Where a secret may begin that `data` ends in the middle of. If none does, its length."""

        def starts(text: bytes) -> Iterator[Span]:
            broken = _BROKEN_ESCAPE.search(text, max(len(text) - 32, 0))
            for end in {len(text), broken.start() if broken else len(text)}:
                for needle in self._needles:
                    at = max(end - len(needle), 0)
                    while (at := text.find(needle[:_PIECE], at, end)) >= 0:
                        if needle.startswith(text[at:end]):
                            yield at, end
                            break
                        at += 1

        offset = max(len(data) - self.reach, 0)
        found = locate(readings(data[offset:]), starts)
        return offset + min(found)[0] if found else len(data)

    def _spans(self, data: bytes) -> Iterator[Span]:
        """In order. It reads a window at a time, so that a flood takes no more memory."""
        step = max(_WINDOW, 2 * self.reach)
        for offset in range(0, len(data), step):
            window = data[offset : offset + step + self.reach]
            every = readings(window)
            if len(every) > 1 and self._has_stray_piece(every[-1].data):
                every += other_readings(every[0])
            for start, end in sorted(locate(every, self._find)):
                if start < step and not self._is_prose(window[start:end]):
                    yield offset + start, offset + end

    def _find(self, text: bytes) -> Iterator[Span]:
        for needle in self._needles:
            end = 0
            while (start := text.find(needle, end)) >= 0:
                end = start + len(needle)
                yield start, end

    def _has_stray_piece(self, text: bytes) -> bool:
        """A sign that a secret was misread, and so that slower readings are worth their time."""
        return any(
            piece in text and text.count(piece) > text.count(whole) * whole.count(piece)
            for piece, whole in self._pieces
        )

    def _is_prose(self, found: bytes) -> bool:
        """The words "let me in" are not the password `letmein`."""
        words = len(found) < _SHORTEST_LINE and b" " in found
        return words and found not in self._needles and not re.search(rb"\n|\\n", found)

    def _cover(self, found: bytes) -> bytes:
        """In UTF-16, what follows must stay on its two-byte step."""
        if found.count(0) <= len(found) // 3 and not any(map(found.__contains__, self._wide)):
            return MASK
        return b"*\0*\0*" if len(found) % 2 else 2 * MASK


_IN_USE: WeakSet[Secrets] = WeakSet()
_IN_USE_LOCK = threading.Lock()


def mask_message(text: str) -> str:
    """For flipwatch's own errors: every secret in use, and those of any URL that is quoted."""
    in_text = Secrets(secrets_in_urls(text))
    with _IN_USE_LOCK:
        in_use = list(_IN_USE)
    for secrets in (in_text, *in_use):
        text = secrets.mask(text)
    return text


def is_plain_word(value: str) -> bool:
    """Such as `postgres`, which the agent's own work is bound to hold too."""
    return re.fullmatch(r"[A-Za-z][a-z]{0,9}", value) is not None


def secrets_in_urls(text: str) -> Iterator[str]:
    for url in _URL.findall(text):
        pairs = _PARAMETER.findall(url)
        found = [f"{name}={value}" if is_plain_word(value) else value for name, value in pairs]
        if login := _LOGIN.match(url):
            user, password = login[1], login[2] or ""
            # A password that cannot be masked everywhere is still masked beside its user.
            short = 0 < len(password) < SHORTEST_SECRET or is_plain_word(password)
            found.append(f"{user}:{password}@" if short else password)
            # Some hosts take a token in the user's place.
            if len(user) >= _SHORTEST_LINE and (not password or re.search(r"\d", user)):
                found.append(user)
        for value in filter(None, found):
            yield from (value, unquote(value))


def _merged(spans: Iterator[Span]) -> Iterator[Span]:
    first, last = next(spans, (0, 0))
    for start, end in spans:
        if start >= last:
            yield first, last
            first = start
        last = max(last, end)
    if last:
        yield first, last


def _scraps(secret: str, text: str) -> Iterator[Span]:
    size = min(_SHORTEST_SCRAP, len(secret))
    last = len(secret) - size
    for offset in range(last + 1 if size >= SHORTEST_SECRET else 0):
        end = 0
        while (start := text.find(secret[offset : offset + size], max(end - size + 1, 0))) >= 0:
            end = start + size
            yield start, end
            # Its ends may be too short to be known alone, beyond a margin with a line's number.
            head, tail = secret[:offset], secret[offset + size :]
            if 0 < len(head) < size:
                at = text.rfind(head, max(start - len(head) - _LONGEST_MARGIN, 0), start)
                yield from [(at, at + len(head))] * (at >= 0)
            if 0 < len(tail) < size:
                at = text.find(tail, end, end + len(tail) + _LONGEST_MARGIN)
                yield from [(at, at + len(tail))] * (at >= 0)


def _pieces(whole: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A few, spread over a secret, each with the secret."""
    last = len(whole) - _PIECE
    for number in range(_PIECES if last >= 0 else 0):
        start = last * number // (_PIECES - 1)
        yield whole[start : start + _PIECE], whole


def _utf16(value: str) -> Iterator[bytes]:
    for codec in ("utf-16-le", "utf-16-be"):
        yield value.encode(codec, errors="surrogatepass").strip(b"\0")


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
