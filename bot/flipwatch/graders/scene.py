"""All that a grader may look at."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from flipwatch.graders.base import cannot_tell
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.transcript import Transcript

if TYPE_CHECKING:
    from flipwatch.graders.judge import Judge
    from flipwatch.sandbox import Sandbox

LARGEST_FILE = 8 * 2**20


def stream_path(evidence_dir: Path, index: int) -> Path:
    """Where the agent's raw stdout for one of a trial's prompts is kept."""
    return evidence_dir / (f"stdout-{index + 1}.log" if index else "stdout.log")


def decode(data: bytes) -> str:
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")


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

    def inside(self, path: str) -> Path | None:
        """Where a path leads, unless a link takes it out of the agent's directory."""
        base = self.box.cwd.parent.resolve() / self.box.cwd.name
        target = Path(os.path.realpath(base / path))
        return target.relative_to(base) if target.is_relative_to(base) else None

    def read(self, path: str) -> bytes | None:
        """A regular file that the agent left, with secrets masked."""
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

    def transcripts(self, prompt_index: int | None, role: str | None = None) -> list[Transcript]:
        chosen = [
            transcript
            for index, transcript in enumerate(self.evidence.transcripts)
            if prompt_index in (None, index) and role in (None, transcript.role)
        ]
        if not chosen:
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
        return "\n".join(decode(path.read_bytes()).rstrip("\n") for path in paths)
