"""A grader as written in a case, and what it said of one trial."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from flipwatch.model.base import Record
from flipwatch.model.errors import TrialError


def as_entry(value: Any) -> Any:
    """A grader that needs no options may be written as its bare name."""
    return {str(value): None} if isinstance(value, str) else value


Outcome = Literal["pass", "fail", "error"]
# `{name: options}`. flipwatch.graders gives it meaning, and the suite loader checks it there.
GraderEntry = Annotated[dict[str, Any], BeforeValidator(as_entry)]


class Grade(Record):
    grader: str
    """A short label, the same in every trial and unique in its case: `file_contains out.txt`."""
    outcome: Outcome
    reason: str = ""
    error: TrialError | None = None
