"""Standard output and error that outlive their reader."""

import io
import sys
from typing import Any, TextIO


class _Unbreakable(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def harden_streams() -> None:
    """`run | head` must still finish and give its own exit code, and no locale refuse an accent."""
    sys.stdout, sys.stderr = _hardened(sys.stdout), _hardened(sys.stderr)


def _hardened(stream: TextIO) -> TextIO:
    try:
        raw = _Unbreakable(stream.fileno(), "w", closefd=False)
    except (AttributeError, OSError):  # closed, or not a file
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True
    )
