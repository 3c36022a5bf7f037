"""What a judge is shown of a trial: the work, and nothing that says which arm made it."""

import re
from collections.abc import Iterator, Sequence

from flipwatch.graders.expectations import as_text
from flipwatch.graders.patterns import select
from flipwatch.graders.scene import Scene, decode
from flipwatch.model.errors import NotJudged
from flipwatch.model.transcript import Transcript

LONGEST_SECTION = 24_000
LONGEST_CALL = 1_500
ALL_FILES = 60_000
ARM_NAMES = r"\b(with|without|old|new)_skill\b"


def shortened(text: str, limit: int) -> str:
    """Both ends of a long text, with the cut marked so that the judge knows of it."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def transcript_text(transcripts: Sequence[Transcript]) -> str:
    lines = []
    for transcript in transcripts:
        for turn in transcript.turns:
            speaker = "subagent" if turn.subagent else transcript.role or "agent"
            if turn.text and turn.text != transcripts[-1].final_text:
                lines.append(f"{speaker} says: {shortened(turn.text, LONGEST_CALL)}")
            for call in turn.tool_calls:
                arguments = call.target if call.kind == "shell" else as_text(call.arguments)
                lines.append(f"{speaker} calls {call.name}: {shortened(arguments, LONGEST_CALL)}")
                if call.result is not None or call.failed:
                    result = shortened(call.result or "", LONGEST_CALL)
                    lines.append(f"{'failure' if call.failed else 'result'}: {result}")
    return shortened("\n".join(lines), LONGEST_SECTION)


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
            yield "more files", f"[{len(paths) - index} files left out]"
            return
        text = shortened(_file_text(scene, path), min(room, LONGEST_SECTION))
        room -= len(text) + len(path)
        yield f"file {path}", text


def _file_text(scene: Scene, path: str) -> str:
    try:
        data = scene.read(path)
    except NotJudged:
        return "[too large to show]"
    if data is None:
        return "[not a regular file]"
    text = decode(data)
    return f"[binary, {len(data)} bytes]" if "\0" in text else text


def _blind(text: str, scene: Scene) -> str:
    if scene.sandbox is not None:
        text = text.replace(str(scene.sandbox.path), "/sandbox")
    return re.sub(ARM_NAMES, "arm", text)
