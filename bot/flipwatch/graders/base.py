"""What every grader is, and all that it may look at."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Union, get_args, get_origin

from pydantic import Field

from flipwatch.graders.patterns import one_line
from flipwatch.model.base import Spec
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import Gap, Part, Transcript
from flipwatch.model.trial import Evidence, Grade, Outcome
from flipwatch.util.text import encodable, to_text

if TYPE_CHECKING:
    from flipwatch.graders.judge import Judge
    from flipwatch.sandbox import Sandbox


LARGEST_FILE = 8 * 2**20
MASK = "***"

# As an attribute or as a key, since some of these are common words.
_WORDS: dict[Part, str] = {
    "output": "final_text|turns",
    "stream": r"stream\(",
    "events": "tool_calls|turns|usage|figures|subagents",
    "children": "tool_calls|usage|figures|subagents",
    "results": "result",
    "hooks": "hooks",
    "screen": "screens",
    "files": "changes|files",
    "git": "commits|uncommitted",
    "stubs": "stub_calls",
    "outside": "outside",
}


class Finding(NamedTuple):
    holds: bool
    reason: str
    """What was found. It has to make sense either way, since `not` shows it for a pass."""


class Found(Finding):
    """It rests on something that was seen, so it stands although other evidence is missing.

    Any other finding may rest on an absence, and is an error where the evidence has a gap.
    """


class Unproven(Finding):
    """A failure that does not show the opposite: `not` makes an error of it, and no pass."""


def finding_of(holds: bool, reason: str, *, proven: bool) -> Finding:
    return (Finding if holds or proven else Unproven)(holds, reason)


def opposite(finding: Finding) -> Finding:
    if isinstance(finding, Unproven):
        raise cannot_tell(f"{finding.reason}, so the opposite is not shown")
    return type(finding)(not finding.holds, finding.reason)


def doubted(finding: Finding, doubt: str | None) -> Finding:
    """`doubt` is why the grader might have missed what it looked for."""
    if doubt is None or isinstance(finding, Found):
        return finding
    if finding.holds:
        raise cannot_tell(doubt)
    return Unproven(False, f"{finding.reason}; {doubt}")


def parts_named(source: str) -> set[Part]:
    """What a user's own code may look at, going by the attributes that it names."""
    form = r"""[.'"](?:%s)(?:(?<=\()|\b)"""
    parts = {part for part, words in _WORDS.items() if re.search(form % words, source)}
    return parts | {"stream"} if re.search(r"def \w+\([^)]*\bstream\b", source) else parts


@cache
def _undeclared_parts(kind: type) -> set[Part]:
    """Streams, results and screens are often cut, so they count only for code that names them."""
    try:
        named = parts_named(inspect.getsource(sys.modules[kind.__module__]))
    except (OSError, TypeError, KeyError):
        return set(_WORDS)
    return named | (_WORDS.keys() - {"stream", "results", "screen"})


class Setting(NamedTuple):
    """What a case's file tells of the trials that a grader will judge."""

    stubs: Collection[str] = ()
    clis: Collection[str] = ()
    """Empty unless every agent of the case is a CLI."""
    source: Callable[[str], Path] | None = None
    """Finds one of the grader's `source_files`."""


class NothingSent(Exception):
    """The request to look at never came. That is a failure, under `not` too."""


class Grader(Spec):
    """A subclass's fields are its options, and `check` judges one trial."""

    key: ClassVar[str]
    """The name that a case writes."""
    shorthand: ClassVar[str | None] = None
    """The option that a value other than a mapping stands for."""
    reads_requests: ClassVar[bool] = False
    needs: ClassVar[str | None] = None
    """What not every agent gives: `screen` or `stream`. A cell that lacks it is skipped."""
    looks_at: ClassVar[tuple[Part, ...] | None] = None
    """The parts of the evidence that must be whole for it to conclude an absence. None is all."""

    given_label: str | None = Field(default=None, alias="label", min_length=1)
    """A name for reports and baselines, in place of the generated one."""

    def check(self, scene: "Scene") -> Finding:
        """Raise NotJudged where the evidence cannot say."""
        raise NotImplementedError

    def gaps(self, scene: "Scene") -> list[Gap]:
        """The gaps in which something that it looks for could lie."""
        parts = _undeclared_parts(type(self)) if self.looks_at is None else self.looks_at
        return scene.gaps(parts, getattr(self, "prompt_index", None), getattr(self, "role", None))

    def fault_in(self, setting: Setting) -> str | None:
        """Why it could never find what it looks for in such a case."""
        return None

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
            return self.grade_as_part(scene)
        except NothingSent as lack:
            return Grade(grader=self.label, outcome="fail", reason=str(lack))

    def grade_as_part(self, scene: "Scene") -> Grade:
        try:
            holds, reason = finding = self.check(scene)
            unproven = isinstance(finding, Unproven)
            for gap in [] if isinstance(finding, Found) else self.gaps(scene):
                # What the agent itself made unreadable is its failure, though it proves nothing.
                if not (unproven and gap.state == "unreadable"):
                    raise cannot_tell(f"the evidence is not whole: {gap.detail}")
        except (Cancelled, NothingSent):
            raise
        except NotJudged as problem:
            return error_grade(self.label, problem.error)
        except Exception as crash:  # a grader that crashed has judged nothing
            message = f"`{self.label}` crashed: {type(crash).__name__}: {one_line(str(crash), 300)}"
            return error_grade(self.label, TrialError(kind=ErrorKind.GRADER, message=message))
        outcome: Outcome = "pass" if holds else "fail"
        return Grade(
            grader=self.label, outcome=outcome, reason=encodable(reason), proven=not unproven
        )


def error_grade(label: str, error: TrialError) -> Grade:
    error = TrialError(kind=error.kind, message=encodable(error.message))
    return Grade(grader=label, outcome="error", reason=error.message, error=error)


def cannot_tell(message: str) -> NotJudged:
    return NotJudged(ErrorKind.GRADER, message)


def stream_path(evidence_dir: Path, index: int) -> Path:
    """Where the agent's raw stdout for one of a trial's prompts is kept."""
    return evidence_dir / (f"stdout-{index + 1}.log" if index else "stdout.log")


@dataclass(frozen=True)
class Scene:
    evidence: Evidence
    sandbox: "Sandbox | None"
    root: Path
    judge: "Judge | None" = None
    case_dir: Path | None = None
    evidence_dir: Path | None = None
    rulings: Mapping[str, Grade] = field(default_factory=dict)
    """The judge's grades by statement, asked for all at once."""

    @property
    def box(self) -> "Sandbox":
        if self.sandbox is None:
            raise cannot_tell("this trial has no files to look at")
        return self.sandbox

    def gaps(
        self, parts: Collection[Part], prompt_index: int | None = None, role: str | None = None
    ) -> list[Gap]:
        found = [gap for each in self._narrowed(prompt_index, role) for gap in each.gaps]
        return [gap for gap in (*found, *self.evidence.aftermath.gaps) if gap.part in parts]

    def require_unmasked(self, holds: Callable[[str], bool], text: str) -> None:
        """Raises NotJudged where a test that fails on a text would hold but for a secret."""
        secrets = self.sandbox.secrets if self.sandbox and MASK in text else None
        if secrets and secrets.could_hide(lambda secret: holds(text.replace(MASK, secret))):
            raise cannot_tell("a secret that would match may have been masked there")

    def inside(self, path: str) -> Path | None:
        """Where a path leads, unless a link takes it out of the agent's directory."""
        holder = self.box.holder(path)
        base = holder.parent.resolve() / holder.name
        target = Path(os.path.realpath(base / path))
        return target.relative_to(base) if target.is_relative_to(base) else None

    def read(self, path: str) -> bytes | None:
        """A regular file that the agent left, with secrets masked."""
        if self.box.is_restored and path.startswith(".git/"):
            unstored = self.evidence.aftermath.git_changes
            if unstored is None or any(change.path == path for change in unstored):
                raise cannot_tell(f"`{path}` was not stored")
        data = self.box.read(path, limit=LARGEST_FILE + 1)
        if data is not None and len(data) > LARGEST_FILE:
            raise cannot_tell(f"`{path}` is over {LARGEST_FILE // 2**20} MB; check it with `run`")
        return data

    def source(self, path: str) -> Path:
        """A grader's own file, named from the suite's root or else from the case's folder."""
        for folder in (self.root, self.root / (self.case_dir or "")):
            found = (folder / path).resolve()
            if found.is_relative_to(self.root.resolve()) and found.exists():
                return found
        raise cannot_tell(f"the suite has no `{path}`")

    def _narrowed(self, prompt_index: int | None, role: str | None) -> list[Transcript]:
        return [
            transcript
            for index, transcript in enumerate(self.evidence.transcripts)
            if prompt_index in (None, index) and role in (None, transcript.role)
        ]

    def transcripts(self, prompt_index: int | None, role: str | None = None) -> list[Transcript]:
        if not (chosen := self._narrowed(prompt_index, role)):
            narrowed = f"role `{role}`" if role else f"prompt {prompt_index or 0}"
            raise cannot_tell(f"there is no transcript of {narrowed}")
        return chosen

    def eventful(self, prompt_index: int | None, role: str | None = None) -> list[Transcript]:
        """Transcripts whose silence about a turn or a tool call means that there was none."""
        chosen = self.transcripts(prompt_index, role)
        if not all(each.has_events for each in chosen):
            raise cannot_tell("this agent does not report its turns and tool calls")
        return chosen

    def stream(self, prompt_index: int | None = None) -> str:
        """The agent's raw stdout, for one prompt or for all."""
        every = range(len(self.evidence.transcripts))
        indexes = every if prompt_index is None else [prompt_index]
        paths = [stream_path(self.evidence_dir, i) for i in indexes] if self.evidence_dir else []
        if not paths or not all(path.is_file() for path in paths):
            raise cannot_tell("the agent's raw output was not kept")
        return "\n".join(to_text(path.read_bytes()).rstrip("\n") for path in paths)
