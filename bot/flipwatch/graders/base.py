"""What every grader is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Union, get_args, get_origin

from pydantic import Field

from flipwatch.graders.wording import encodable, one_line
from flipwatch.model.base import Spec
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, TrialError
from flipwatch.model.grade import Grade, Outcome

if TYPE_CHECKING:
    from flipwatch.graders.scene import Scene


class Finding(NamedTuple):
    holds: bool
    reason: str
    """What was found. It has to make sense either way, since `not` shows it for a pass."""


class Grader(Spec):
    """A subclass's fields are its options, and `check` judges one trial."""

    key: ClassVar[str]
    """The name that a case writes."""
    shorthand: ClassVar[str | None] = None
    """The option that a value other than a mapping stands for."""
    reads_requests: ClassVar[bool] = False

    given_label: str | None = Field(default=None, alias="label", min_length=1)
    """A name for reports and baselines, in place of the generated one."""

    def check(self, scene: "Scene") -> Finding:
        """Raise NotJudged where the evidence cannot say."""
        raise NotImplementedError

    @classmethod
    def is_shorthand(cls, value: Any) -> bool:
        """Also the mapping in `git_committed: {min: 2}`, whose keys are the option's own."""
        if cls.shorthand is None or not isinstance(value, dict):
            return cls.shorthand is not None
        annotation = cls.model_fields[cls.shorthand].annotation
        members = get_args(annotation) if get_origin(annotation) is Union else [annotation]
        kinds = [get_args(each)[0] if get_origin(each) is Annotated else each for each in members]
        return any(value.keys() & getattr(kind, "model_fields", {}).keys() for kind in kinds)

    @property
    def subject(self) -> str:
        """What tells this grader from others of its kind, in its label."""
        value = getattr(self, self.shorthand or "path", None)
        if isinstance(value, list):
            return ", ".join(map(str, value))
        return value if isinstance(value, str) else ""

    @property
    def label(self) -> str:
        return self.given_label or one_line(f"{self.key} {self.subject}", 72)

    @property
    def parts(self) -> "list[Grader]":
        return []

    def walk(self) -> "Iterator[Grader]":
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def needs_requests(self) -> bool:
        """Only a probe can be graded by it."""
        return any(each.reads_requests for each in self.walk())

    @property
    def needs_judge(self) -> bool:
        return any(part.needs_judge for part in self.parts)

    def source_files(self) -> list[str]:
        """Files of the repository that it uses: part of the fingerprint, hidden from the agent."""
        return [path for part in self.parts for path in part.source_files()]

    def grade(self, scene: "Scene") -> Grade:
        try:
            holds, reason = self.check(scene)
        except Cancelled:
            raise
        except NotJudged as problem:
            return error_grade(self.label, problem.error)
        except Exception as crash:  # a grader that crashed has judged nothing
            message = f"`{self.label}` crashed: {type(crash).__name__}: {one_line(str(crash), 300)}"
            return error_grade(self.label, TrialError(kind=ErrorKind.GRADER, message=message))
        outcome: Outcome = "pass" if holds else "fail"
        return Grade(grader=self.label, outcome=outcome, reason=encodable(reason))


def error_grade(label: str, error: TrialError) -> Grade:
    error = TrialError(kind=error.kind, message=encodable(error.message))
    return Grade(grader=label, outcome="error", reason=error.message, error=error)


def cannot_tell(message: str) -> NotJudged:
    return NotJudged(ErrorKind.GRADER, message)
