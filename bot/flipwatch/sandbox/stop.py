"""The signal that ends a run."""

import os
import select
import weakref


class Stop:
    """Set once, from any thread or a signal handler. Every running command then ends at once."""

    def __init__(self) -> None:
        self._set = False
        self._reader, self._writer = os.pipe()
        weakref.finalize(self, os.close, self._reader)
        weakref.finalize(self, os.close, self._writer)

    def set(self) -> None:
        if not self._set:
            self._set = True
            os.write(self._writer, b"!")

    def is_set(self) -> bool:
        return self._set

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep until stopped, or for `seconds`. Returns whether it is stopped."""
        poller = select.poll()
        poller.register(self._reader, select.POLLIN)
        poller.poll(None if seconds is None else max(seconds, 0) * 1000)
        return self._set

    def fileno(self) -> int:
        """Readable from the moment of the stop."""
        return self._reader
