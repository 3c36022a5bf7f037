"""Settings for flipwatch's own process. The Python API leaves its caller's alone."""

import atexit
import gc
import io
import sys
from contextlib import suppress
from typing import Any, TextIO

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_M_MMAP_THRESHOLD = -3
_LARGE_BLOCK = 1 << 19


def tune_memory() -> None:
    # Start-up makes many objects and next to no garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The last collection would only delay the exit.
    if sys.platform == "linux":
        # Unless told what is large, glibc keeps each thread's freed copies of an agent's output.
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)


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
