"""One line of `flipwatch doctor`."""

from typing import Literal

from flipwatch.model.base import Record


class Diagnosis(Record):
    subject: str
    status: Literal["ok", "warning", "problem"]
    """After a `problem`, a run would fail. After a `warning`, it would do less."""
    finding: str
    fix: str | None = None
