"""`--minutes`: how long a search may take."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from flipwatch.sandbox import Stop

# The rest is for the release in hand, and for the reproductions.
SEARCH_SHARE = 0.85


@contextmanager
def time_cap(minutes: float | None, stop: Stop) -> Iterator[float | None]:
    """Sets `stop` when the time is up. Gives the moment after which no release should be begun."""
    if minutes is None:
        yield None
        return
    timer = threading.Timer(min(minutes * 60, threading.TIMEOUT_MAX), stop.set)
    timer.start()
    try:
        yield time.monotonic() + minutes * 60 * SEARCH_SHARE
    finally:
        timer.cancel()
