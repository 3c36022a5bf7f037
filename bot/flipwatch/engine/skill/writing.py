"""Writes a run's trials as an iteration that skill-creator's viewer opens."""

import json
import re
from itertools import count
from pathlib import Path
from typing import Any

from flipwatch.engine.skill.results import GradedRun, UnjudgedRun
from flipwatch.engine.skill.target import stored_metadata
from flipwatch.engine.skill.workspace import ERROR, GRADING, METADATA, TIMING, iterations_in
from flipwatch.graders.material import transcript_text
from flipwatch.model.evidence import Evidence
from flipwatch.sandbox.atomic import write_atomically
from flipwatch.sandbox.files import read_regular, remove
from flipwatch.sandbox.stored import FILES
from flipwatch.suite.evals import Eval

LARGEST_OUTPUT = 20_000_000
RESPONSE = "response.md"
# The viewer keeps these names for itself, and would not show them.
_TAKEN = (RESPONSE, "transcript.md", "user_notes.md", "metrics.json")


def iteration_for(workspace: Path, run_id: str) -> Path:
    """The next free one. A run that is graded again keeps its own: its trials are not new."""
    present = iterations_in(workspace)
    if own := next((each for each in present if stored_metadata(each).get("run") == run_id), None):
        return own
    last = max((int(re.findall("[0-9]+", each.name)[0]) for each in present), default=0)
    for number in count(last + 1):
        try:
            (folder := workspace / f"iteration-{number}").mkdir(parents=True)
            break
        except FileExistsError:  # another run took it just now
            continue
    return folder


def write_json(path: Path, data: Any) -> None:
    """ASCII, because the viewer reads in the locale's encoding."""
    write_atomically(path, f"{json.dumps(data, indent=2)}\n".encode())


def write_run(
    iteration: Path,
    item: Eval,
    run: GradedRun | UnjudgedRun,
    evidence: Evidence | None,
    evidence_folder: Path | None,
) -> None:
    top = iteration / f"eval-{item.slug}"
    folder = top / run.configuration / f"run-{run.run_number}"
    remove(folder)
    (folder / "outputs").mkdir(parents=True)
    metadata = {
        "eval_id": run.eval_id,
        "eval_name": run.eval_name,
        "prompt": item.prompt,
        "assertions": [check.text for check in item.all_checks],
    }
    for place in (top, folder):  # The viewer looks no more than one level up.
        write_json(place / METADATA, metadata)
    if evidence and evidence_folder:
        _write_outputs(folder, item, evidence, evidence_folder / FILES)
    if isinstance(run, UnjudgedRun):
        write_json(folder / ERROR, {"error": run.cause})
        (folder / "outputs" / "not-judged.txt").write_bytes(run.cause.encode(errors="replace"))
        return
    result, seconds = run.result, run.result.time_seconds
    metrics = {"total_tool_calls": result.tool_calls, "errors_encountered": result.errors}
    grading = {
        "expectations": [each.model_dump() for each in run.expectations],
        "summary": result.model_dump(include={"passed", "failed", "total", "pass_rate"}),
        "execution_metrics": _known(metrics),
    }
    write_json(folder / GRADING, grading)
    timing = {
        "total_tokens": result.tokens,
        "duration_ms": None if seconds is None else round(seconds * 1000),
        "total_duration_seconds": seconds,
        "total_dollars": result.dollars,
    }
    write_json(folder / TIMING, _known(timing))


def _known(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in figures.items() if value is not None}


def _write_outputs(folder: Path, item: Eval, evidence: Evidence, files: Path) -> None:
    transcript = transcript_text(evidence.transcripts)
    sections = f"## Eval Prompt\n\n{item.prompt}\n\n## Transcript\n\n{transcript}\n"
    (folder / "transcript.md").write_bytes(sections.encode(errors="replace"))
    (folder / "outputs" / RESPONSE).write_bytes(evidence.final_text.encode(errors="replace"))
    taken = set(_TAKEN)
    for change in evidence.aftermath.changes:
        if (data := read_regular(files / change.path, LARGEST_OUTPUT)) is None:
            continue
        name = change.path.replace("/", "__")[-60:]  # The viewer shows no subfolder.
        while name.casefold() in taken:
            name = f"_{name}"
        taken.add(name.casefold())
        (folder / "outputs" / name).write_bytes(data)
