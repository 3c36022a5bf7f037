"""Memory settings for flipwatch's own process. The Python API leaves its caller's alone."""

import atexit
import gc
import sys
from contextlib import suppress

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
