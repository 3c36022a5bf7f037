"""The ways in which bytes may come to be read: less what only decorates, with escapes undone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from html.entities import html5
from itertools import accumulate

Span = tuple[int, int]

DEEPEST = 4
"""How many escapings of one kind are undone. A tool's JSON in an event in a request has three."""
# NUL is among them, which makes UTF-16 read as ASCII. Escape, bell and backspace mean more.
_BLANKS = bytes({*range(0x21), 0x7F} - {*b"\x1b\a\b"})
_LETTERS = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))
_COMMON = ((b"\\\\", b"\xff"), (b"\\n", b"\n"), (b'\\"', b'"'), (b"\\u001b[", b"\x1b["))


@dataclass(frozen=True, eq=False)
class Layer:
    """One kind of decoration or escape."""

    signs: tuple[bytes, ...]
    """Data with none of these is passed over quickly. Blanks, which are everywhere, have none."""
    pattern: re.Pattern[bytes]
    """Its one group is the whole match."""
    meaning: Callable[[bytes], bytes] | None = None
    """What a match stands for. By default, nothing."""

    def undo(self, data: bytes) -> bytes:
        if not self.signs:
            return data.translate(None, _BLANKS)
        if not any(sign in data for sign in self.signs):
            return data
        if not self.meaning:
            return self.pattern.sub(b"", data)
        # JSON is full of a few escapes, which `replace` undoes many times faster. A byte that
        # UTF-8 lacks stands in for the backslashes that result, so that none is read twice.
        if self is _BACKSLASH and b"\xff" not in data and b"\x1b" not in data:
            for escape, meaning in _COMMON:
                data = data.replace(escape, meaning)
            return b"".join(self._undone(self.pattern.split(data))).replace(b"\xff", b"\\")
        return b"".join(self._undone(self.pattern.split(data)))

    def trace(self, data: bytes, spans: Iterable[Span]) -> Iterator[Span]:
        """Where spans of `undo(data)` lie in `data`. An escape is taken whole or not at all."""
        pieces = self.pattern.split(data)
        old = [0, *accumulate(map(len, pieces))]
        new = [0, *accumulate(map(len, self._undone(pieces)))]

        def place(at: int, piece: int, edge: int) -> int:
            plain = old[piece + 1] - old[piece] == new[piece + 1] - new[piece]
            return old[piece] + at - new[piece] if plain else old[piece + edge]

        for start, end in spans:
            first, last = bisect_right(new, start) - 1, bisect_left(new, end) - 1
            yield place(start, first, 0), place(end, last, 1)

    def _undone(self, pieces: list[bytes]) -> list[bytes]:
        found = pieces[1::2]
        pieces[1::2] = map(self.meaning, found) if self.meaning else [b""] * len(found)
        return pieces


@dataclass(frozen=True, eq=False)
class Reading:
    data: bytes
    layer: Layer | None = None
    """What was undone in `source` to give this."""
    source: "Reading | None" = None


def readings(data: bytes) -> list[Reading]:
    """The data itself, then what each layer leaves of the reading before.

    Each counts, since what looks like an escape may be plain text.
    """
    start = Reading(data)
    return [start, *_peel(start, _ESCAPES, between=_DECORATIONS)]


def other_readings(start: Reading) -> Iterator[Reading]:
    """HTML and URLs may escape just part of a code or of another escape. Then order matters."""
    orders = [(*[_BACKSLASH] * first, _ENTITY, _PERCENT, _BACKSLASH) for first in range(DEEPEST)]
    for order in [(_ENTITY, _PERCENT), *orders]:
        unescaped = _peel(start, order, between=(_BLANK,))
        yield from unescaped
        yield from _peel([start, *unescaped][-1], (), between=_DECORATIONS)


def _peel(last: Reading, escapes: Sequence[Layer], between: Sequence[Layer]) -> list[Reading]:
    found = [last]

    def undo(layer: Layer) -> bool:
        undone = layer.undo(found[-1].data)
        if changed := len(undone) < len(found[-1].data):
            found.append(Reading(undone, layer, found[-1]))
        return changed

    def tidy() -> None:
        for layer in between:
            undo(layer)

    tidy()
    for _ in range(DEEPEST):
        before = len(found)
        for layer in escapes:
            if undo(layer):
                tidy()
        if len(found) == before:
            break
    return found[1:]


def locate(every: list[Reading], find: Callable[[bytes], Iterable[Span]]) -> set[Span]:
    """What `find` finds in any of the readings, as spans of the first."""
    spans = {reading: set(find(reading.data)) for reading in every}
    for reading in reversed(every):
        if spans[reading] and reading.layer and reading.source:
            spans[reading.source].update(reading.layer.trace(reading.source.data, spans[reading]))
    return spans[every[0]]


def _character(number: int) -> bytes:
    return chr(min(number, 0x10FFFF)).encode(errors="surrogatepass")


@lru_cache(maxsize=1024)
def _backslashed(escape: bytes) -> bytes:
    kind, digits = escape[1:2], escape[2:]
    if not digits:
        return b"\0" if kind == b"0" else bytes([_LETTERS.get(escape[1], escape[1])])
    if kind == b"u":
        units = bytes.fromhex(digits.replace(b"\\u", b"").decode())
        return units.decode("utf-16-be", "surrogatepass").encode(errors="surrogatepass")
    if kind == b"U":
        return _character(int(digits, 16))
    return bytes([int(digits, 16) if kind == b"x" else int(kind + digits, 8)])


@lru_cache(maxsize=1024)
def _percent(escape: bytes) -> bytes:
    return bytes([int(escape[1:], 16)])


@lru_cache(maxsize=1024)
def _entity(escape: bytes) -> bytes:
    # `html.unescape` drops a numbered escape character, and would leave the rest of its code.
    name = escape[1:].decode()
    if name[0] != "#":
        return html5[name].encode() if name in html5 else escape
    return _character(int(name[2:-1], 16) if name[1] in "xX" else int(name[1:-1]))


def _layer(signs: bytes, *forms: bytes, meaning: Callable[[bytes], bytes] | None = None) -> Layer:
    return Layer(tuple(signs.split()), re.compile(b"(%b)" % b"|".join(forms), re.DOTALL), meaning)


_BLANK = _layer(b"", b"[%b]+" % re.escape(_BLANKS))
# Blanks go first, since wrapping also breaks lines in the middle of a code.
_DECORATIONS = (
    _BLANK,
    _layer(
        b"\x1b",
        rb"\x1b\[[0-?]*[!-/]*[@-~]",
        rb"\x1b[\]P_^X][^\a\x1b]*(?:\a|\x1b\\)",
        rb"\x1b[()#][0-~]",
        rb"\x1b[78=>M]",
        rb"\x1b(?![\[\]\\])",
    ),
    # A manual page's bold and underlining strike one character over another.
    _layer(b"\a \b", rb"[ -~]?\x08", rb"\a"),
    # Controls and marks of no width in UTF-8, and the sign that stands in for a control.
    _layer(
        b"\xc2 \xe2\x80 \xe2\x81 \xef",
        rb"\xc2\x9b[0-?]*[@-~]",
        rb"\xc2[\x80-\xa0\xad]",
        rb"\xe2\x80[\x8b-\x8f\xa8-\xae]",
        rb"\xe2\x81[\xa0-\xa9]",
        rb"\xef\xbb\xbf",
        rb"\xef\xbf\xbd",
    ),
)
_BACKSLASH = _layer(
    b"\\",
    # After an escape character, a backslash ends a terminal code.
    rb"\\(?<!\x1b\\)(?!&#|%[0-9a-fA-F]{2})(?:"
    rb"u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}"
    rb"|x[0-9a-fA-F]{2}|[0-3][0-7]{2}|[0abefnrtv!-/:-@\[-`{-~])",
    meaning=_backslashed,
)
_PERCENT = _layer(b"%", rb"%[0-9a-fA-F]{2}", meaning=_percent)
_ENTITY = _layer(b"&", rb"&#\d{1,7};", rb"&#[xX][0-9a-fA-F]{1,6};", rb"&\w{2,31};", meaning=_entity)
# How `cat -v` shows controls.
_CARET = _layer(b"^", rb"\^[@GHM\[]", meaning=lambda escape: bytes([escape[1] - 0x40]))
_ESCAPES = (_BACKSLASH, _PERCENT, _ENTITY, _CARET)
