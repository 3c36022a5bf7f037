"""A grader as written in a case, and what it said of one trial."""

from typing import Any, Literal

from flipwatch.model.base import Record
from flipwatch.model.errors import TrialError

Outcome = Literal["pass", "fail", "error"]
# `{name: options}`. flipwatch.graders gives it meaning, and the suite loader checks it there.
GraderEntry = dict[str, Any]


class Grade(Record):
    grader: str
    """A short label, the same in every trial and unique in its case: `file_contains out.txt`."""
    outcome: Outcome
    reason: str = ""
    error: TrialError | None = None
