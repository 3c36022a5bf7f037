"""Settings for flipwatch's own process. The Python API leaves its caller's alone."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BLOCK = 1 << 19


def tune_process() -> None:
    # Looking for them reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Start-up makes many objects and next to no garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The last collection would only delay the exit.
    if sys.platform == "linux":
        # By default glibc keeps what a thread has freed, an agent's output too, for that thread.
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            libc = ctypes.CDLL(None)
            libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
            libc.mallopt(_M_ARENA_MAX, 1)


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
