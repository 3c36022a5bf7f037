"""The two ways that things go wrong: the user's input, or a trial that cannot be judged."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum, StrEnum

from pydantic import Field

from flipwatch.model.base import Record

PROBLEMS_FILE = "FLIPWATCH_PROBLEMS_FILE"
"""A variable that names where a command also writes its problems as JSON, for the action."""
LONGEST_WAIT = 600
"""The most seconds that a provider may ask for, and still be tried again."""


class ExitCode(IntEnum):
    OK = 0
    GATE_NOT_MET = 1
    BAD_USAGE = 2
    FLIP = 3
    NOT_JUDGED = 4
    NOTHING_RAN = 5


@dataclass(frozen=True)
class Problem:
    """One thing to fix, and where."""

    message: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class UsageError(Exception):
    """Bad usage or an invalid file. The command line prints each problem and exits 2."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [Problem(each) if isinstance(each, str) else each for each in problems]
        super().__init__("\n".join(map(str, self.problems)))


def suggestion(name: str, valid: Iterable[str], *, or_list: bool = True) -> str:
    """The tail of an "unknown name" message: the nearest valid name, or a short list of them."""
    names = sorted(valid)
    if nearest := get_close_matches(name.lower(), names, n=1, cutoff=0.55):
        return f"; did you mean `{nearest[0]}`?"
    if or_list and 0 < len(names) <= 20:
        return f"; choose from {', '.join(names)}"
    return ""


class ErrorKind(StrEnum):
    AUTH = "auth"
    RATE_LIMIT = "rate_limit"
    MODEL_MISSING = "model_missing"
    PROVIDER_DOWN = "provider_down"
    QUOTA = "quota"
    REQUEST = "request"
    NOT_INSTALLED = "not_installed"
    CRASHED = "crashed"
    UNREADABLE = "unreadable"
    SETUP = "setup"
    DISK = "disk"
    SCRIPT = "script"
    GRADER = "grader"
    JUDGE = "judge"
    NOT_RUN = "not_run"
    NOT_OBSERVED = "not_observed"

    @property
    def transient(self) -> bool:
        """Waiting may mend it."""
        return self in (ErrorKind.RATE_LIMIT, ErrorKind.PROVIDER_DOWN)

    @property
    def hopeless(self) -> bool:
        """Every request with the same login and model would end the same way."""
        return self in (ErrorKind.AUTH, ErrorKind.MODEL_MISSING)


class TrialError(Record):
    """Why something could not be judged."""

    kind: ErrorKind
    message: str
    retry_after: float | None = Field(default=None, exclude=True)
    """The seconds that the provider asked to be left alone for."""

    def pause(self, usual: float) -> float | None:
        """The seconds to wait before another try. None where waiting is of no use."""
        asked = self.retry_after or 0
        return max(usual, asked) if self.kind.transient and asked <= LONGEST_WAIT else None

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ')}: {self.message}"


class NotJudged(Exception):
    """Raised anywhere in a trial to end it, or one of its graders, as an `error`."""

    def __init__(self, kind: ErrorKind, cause: str, fix: str | None = None) -> None:
        self.cause, self.fix = cause, fix
        self.error = TrialError(kind=kind, message=f"{cause}; {fix}" if fix else cause)
        super().__init__(str(self.error))

    @classmethod
    def of(cls, error: TrialError) -> "NotJudged":
        fault = cls(error.kind, error.message)
        fault.error = error.model_copy()
        return fault


class Cancelled(Exception):
    """The run was told to stop. The trial in flight is neither judged nor recorded."""
