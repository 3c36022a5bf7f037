"""The `judge` grader: statements in words, and what the judge is shown of a trial."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from flipwatch.graders.base import Finding, Grader, Scene, error_grade, finding_of
from flipwatch.graders.expectations import as_text
from flipwatch.graders.judge import LONGEST_PROMPT_BYTES, MORE_FILES
from flipwatch.graders.patterns import Globs, OneOrMany, Text, select
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import LEFT_OUT, Part, Transcript
from flipwatch.model.trial import Grade
from flipwatch.util.text import to_text

LONGEST_SECTION = 24_000
LONGEST_CALL = 1_500
ALL_FILES = 60_000
TOO_LARGE = "[too large to show]"
SECTION_PARTS: dict[str, tuple[Part, ...]] = {
    "transcript": ("events", "children"),
    "final output": ("output",),
    "changed files": ("files",),
    "commits": ("git",),
}
ARM_NAMES = r"\b(with|without|old|new)_skill\b"


def shortened(text: str, limit: int, what: str = "characters") -> str:
    """Both ends of a long text, with the cut marked so that the judge knows of it."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} {what} left out]\n{text[-half:]}"


def transcript_text(transcripts: Sequence[Transcript]) -> str:
    """Details give way before whole calls do, so that the judge can tell what was not done."""
    for limit in (LONGEST_CALL, LONGEST_CALL // 4, LONGEST_CALL // 15):
        if len(text := "\n".join(_transcript_lines(transcripts, limit))) <= LONGEST_SECTION:
            break
    return shortened(text, LONGEST_SECTION)


def _transcript_lines(transcripts: Sequence[Transcript], limit: int) -> list[str]:
    def detail(text: str) -> str:
        return shortened(LEFT_OUT.sub(" … ", text), limit, "characters of detail")

    lines = []
    for transcript in transcripts:
        for turn in transcript.turns:
            speaker = "subagent" if turn.subagent else transcript.role or "agent"
            if turn.text and turn.text != transcripts[-1].final_text:
                lines.append(f"{speaker} says: {detail(turn.text)}")
            for call in turn.tool_calls:
                if call.kind == "shell":
                    arguments = shortened(call.target, LONGEST_SECTION // 4)
                else:
                    arguments = detail(as_text(call.arguments))
                lines.append(f"{speaker} calls {call.name}: {arguments}")
                if call.result is not None or call.failed:
                    result = detail(call.result or "")
                    lines.append(f"{'failure' if call.failed else 'result'}: {result}")
    return lines


def material_of(scene: Scene, globs: Sequence[str] = ()) -> dict[str, str]:
    """Sections by title. The rules, the model's name and the sandbox's place are left out."""
    evidence, aftermath = scene.evidence, scene.evidence.aftermath
    changes = "\n".join(f"{change.kind}: {change.path}" for change in aftermath.changes)
    sections = {
        "task": "\n\n".join(transcript.prompt for transcript in evidence.transcripts),
        "transcript": transcript_text(evidence.transcripts),
        "final output": evidence.final_text or "(nothing)",
        "changed files": changes or "(none)",
        "commits": "\n".join(commit.message for commit in aftermath.after.git.commits),
    }
    sections = {title: shortened(text, LONGEST_SECTION) for title, text in sections.items() if text}
    sections.update(_files(scene, globs))
    return {title: _blind(text, scene) for title, text in sections.items()}


def cut_sections(scene: Scene, material: Mapping[str, str]) -> list[str]:
    """The titles of those from which something may be missing."""
    if sum(len(text.encode(errors="replace")) for text in material.values()) > LONGEST_PROMPT_BYTES:
        return list(material)
    cut = [title for title, parts in SECTION_PARTS.items() if scene.gaps(parts)]
    return cut + [
        title
        for title, text in material.items()
        if title != "task" and (title == MORE_FILES or text == TOO_LARGE or LEFT_OUT.search(text))
    ]


def _files(scene: Scene, globs: Sequence[str]) -> Iterator[tuple[str, str]]:
    if scene.sandbox is None:
        return
    aftermath = scene.evidence.aftermath
    changed = [change.path for change in aftermath.changes if change.kind != "deleted"]
    changed.sort(key=lambda path: path.count("/"))  # the work before vendored trees
    paths = list(dict.fromkeys([*select(globs, aftermath.after.files), *changed]))
    room = ALL_FILES
    for index, path in enumerate(paths):
        if room < LONGEST_CALL:
            yield MORE_FILES, f"[{len(paths) - index} files left out]"
            return
        text = shortened(_file_text(scene, path), min(room, LONGEST_SECTION))
        room -= len(text) + len(path)
        yield f"file {path}", text


def _file_text(scene: Scene, path: str) -> str:
    try:
        data = scene.read(path)
    except NotJudged:
        return TOO_LARGE
    if data is None:
        return "[not a regular file]"
    text = to_text(data)
    return f"[binary, {len(data)} bytes]" if "\0" in text else text


def _blind(text: str, scene: Scene) -> str:
    if scene.sandbox is not None:
        text = text.replace(str(scene.sandbox.path), "/sandbox")
    return re.sub(ARM_NAMES, "arm", text)


class Judged(Grader):
    """The suite's judge finds that a statement, or each of several, is true of the work."""

    key = "judge"
    looks_at = ()  # each verdict is weighed against the sections that it rests on
    shorthand = "that"
    that: Annotated[list[Text], Field(min_length=1), OneOrMany]
    """One statement, or a list."""
    files: Globs = []
    """Globs of files to show to the judge, besides those that the agent changed."""

    @property
    def needs_judge(self) -> bool:
        return True

    def check(self, scene: Scene) -> Finding:
        rulings = scene.rulings or rule_on([self], scene)
        grades = [rulings[statement] for statement in self.that]
        for grade in grades:
            if grade.error:
                raise NotJudged(grade.error.kind, grade.error.message)
        failed = [grade for grade in grades if grade.outcome == "fail"]
        reason = "; ".join(f"[{g.grader}] {g.reason}" for g in failed or grades)
        proven = any(grade.proven for grade in failed)
        return finding_of(not failed, reason if grades[1:] else grades[0].reason, proven=proven)


def rule_on(graders: Sequence[Judged], scene: Scene) -> dict[str, Grade]:
    """Put all their statements to the judge in one call, so that the work is sent once."""
    statements = list(dict.fromkeys(statement for each in graders for statement in each.that))
    try:
        if scene.judge is None:
            raise NotJudged(ErrorKind.JUDGE, "there is no judge; set `judge` in flipwatch.yaml")
        material = material_of(scene, [glob for each in graders for glob in each.files])
        grades = scene.judge.grade(statements, material, cut_sections(scene, material))
    except NotJudged as problem:
        grades = [error_grade(statement, problem.error) for statement in statements]
    return dict(zip(statements, grades, strict=True))
