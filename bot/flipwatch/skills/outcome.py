"""A finished run as a benchmark or a trigger report, and as an iteration of the workspace."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from flipwatch.engine.store import Run
from flipwatch.engine.trial.runner import ENDING, require_first_call
from flipwatch.graders import Scene, parse_grader
from flipwatch.graders.judged import transcript_text
from flipwatch.model.errors import NotJudged
from flipwatch.model.report import CellResult
from flipwatch.model.transcript import Transcript, Turn
from flipwatch.model.trial import Evidence, Trial
from flipwatch.sandbox.changes import FILES
from flipwatch.sandbox.files import read_regular, remove
from flipwatch.skills.benchmark import benchmark_of
from flipwatch.skills.cases import OLD, UNSEEN, WITH, WITHOUT, SkillEval, loads
from flipwatch.skills.evals import Eval
from flipwatch.skills.folder import AGAINST, STAGE
from flipwatch.skills.results import (
    Benchmark,
    Expectation,
    GradedRun,
    Metadata,
    QueryResult,
    RunKey,
    RunResult,
    Skipped,
    Triggers,
    TriggerSummary,
    UnjudgedRun,
)
from flipwatch.skills.target import SkillEvals
from flipwatch.skills.workspace import (
    ERROR,
    GRADING,
    METADATA,
    TIMING,
    Iteration,
    iterations_in,
    read_iteration,
    stored_metadata,
)
from flipwatch.util.files import write_atomically

THRESHOLD = 0.5

CANARY = "canary"

LARGEST_OUTPUT = 20_000_000
RESPONSE = "response.md"
# The viewer keeps these names for itself, and would not show them.
_TAKEN = (RESPONSE, "transcript.md", "user_notes.md", "metrics.json")


def note_run(result: QueryResult, skill: str, evidence: Evidence) -> None:
    """Count one run of a query. Raises NotJudged where its events cannot tell."""
    require_first_call(evidence)
    first = Evidence(transcripts=[Transcript(turns=[Turn(tool_calls=evidence.tool_calls[:1])])])
    result.triggers += _loaded(skill, evidence)
    result.first_call += _loaded(skill, first)
    result.runs += 1
    rate = result.triggers / result.runs
    result.trigger_rate = round(rate, 4)
    result.passed = (rate >= THRESHOLD) == result.should_trigger


def _loaded(skill: str, evidence: Evidence) -> bool:
    grade = parse_grader(loads(skill)).grade(Scene(evidence, None, Path()))
    if grade.error:
        raise NotJudged(grade.error.kind, grade.error.message)
    return grade.outcome == "pass"


def summary_of(results: Sequence[QueryResult]) -> TriggerSummary:
    """Over queries. One with no verdict counts in neither precision nor recall."""
    judged = [each for each in results if each.passed is not None]
    triggered = [each for each in judged if each.triggers / each.runs >= THRESHOLD]
    wanted = [each for each in judged if each.should_trigger]
    hits = sum(each.should_trigger for each in triggered)
    passed = sum(bool(each.passed) for each in judged)
    return TriggerSummary(
        total=len(results),
        passed=passed,
        failed=len(judged) - passed,
        not_judged=len(results) - len(judged),
        precision=round(hits / len(triggered), 4) if triggered else None,
        recall=round(hits / len(wanted), 4) if wanted else None,
    )


@dataclass(frozen=True)
class Slot:
    """A trial that was asked for. It has a cause if it was not judged, or never ran."""

    trial: Trial | None
    evidence: Evidence | None
    cause: str | None
    cut_short: bool = False


class SkillTrials:
    def __init__(self, run: Run, cut_short: Mapping[str, str]) -> None:
        """`cut_short`: why a case lacks some of its trials, by its id."""
        self._run, self._cut_short = run, cut_short
        self._trials = {(t.case, t.variant, t.index): t for t in run.trials()}

    @cached_property
    def cells(self) -> dict[str, CellResult]:
        return {cell.case: cell for cell in self._run.report.cells}

    def skipped(self, item: SkillEval) -> Skipped | None:
        cell = self.cells.get(item.case_id)
        if not item.graders and not item.is_query:
            reason = item.eval.why_ungraded
        elif cell is None:
            reason = "it does not run on this agent"
        elif cell.status == "skipped" and item.case_id not in self._cut_short:
            reason = cell.explanation
        else:
            return None
        return Skipped(eval_id=item.eval.id, reason=reason)

    def slots(self, item: SkillEval, variant: str) -> Iterator[Slot]:
        cut = self._cut_short.get(item.case_id)
        missing = f"not run: {cut}" if cut else str(self.cells[item.case_id].error or "not run")
        for index in range(self._run.manifest.options.trials or 0):
            if trial := self._trials.get((item.case_id, variant, index)):
                evidence = self._run.evidence(trial, requests=False) if trial.evidence else None
                yield Slot(trial, evidence, None if trial.judged else str(trial.error))
            else:
                yield Slot(None, None, missing, cut_short=bool(cut))

    def query(self, item: SkillEval, skill: str) -> QueryResult:
        result = QueryResult(query=item.eval.prompt, should_trigger=bool(item.eval.should_trigger))
        for slot in self.slots(item, "" if item.is_query else WITH):
            if slot.cause or not slot.evidence:
                result.errors.append(slot.cause or "its evidence is gone")
                continue
            try:
                note_run(result, skill, slot.evidence)
            except NotJudged as reason:
                result.errors.append(reason.error.message)
        if item.case_id in self._cut_short:
            result.passed = None
        return result


def run_of(item: SkillEval, key: RunKey, slot: Slot) -> GradedRun | UnjudgedRun:
    if slot.cause or not slot.trial:
        return UnjudgedRun(**dict(key), cause=slot.cause or "", cut_short=slot.cut_short)
    expectations, figures = _expectations(item, slot.trial), slot.trial.figures
    passed, total = sum(each.passed for each in expectations), len(expectations)
    result = RunResult(
        pass_rate=round(passed / total, 4),
        passed=passed,
        failed=total - passed,
        total=total,
        time_seconds=figures.seconds,
        tokens=None if figures.tokens is None else round(figures.tokens),
        dollars=figures.dollars,
    )
    if slot.evidence and all(each.has_events for each in slot.evidence.transcripts):
        result.tool_calls = len(slot.evidence.tool_calls)
        result.errors = sum(call.failed for call in slot.evidence.tool_calls)
    return GradedRun(**dict(key), result=result, expectations=expectations)


def _expectations(item: SkillEval, trial: Trial) -> list[Expectation]:
    """A bad ending passes no check. A write outside the sandbox is one more that failed."""
    ending, *grades = trial.grades
    labels = [parse_grader(entry).label for entry in item.graders]
    if ending.grader == ENDING and ending.outcome != "pass":
        why = f"the agent {ending.reason}"
        return [Expectation(text=label, passed=False, evidence=why) for label in labels]
    return [
        Expectation(text=grade.grader, passed=grade.outcome == "pass", evidence=grade.reason)
        for grade in grades
        if grade.grader != CANARY or CANARY in labels or grade.outcome != "pass"
    ]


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
        write_json(folder / ERROR, {"error": run.cause, "cut_short": run.cut_short})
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


def result_of(
    skill_evals: SkillEvals,
    run: Run,
    workspace: Path,
    *,
    sees_tools: bool,
    cut_short: Mapping[str, str],
) -> Benchmark | Triggers:
    outcome, skill = SkillTrials(run, cut_short), skill_evals.skill
    skipped = list(filter(None, map(outcome.skipped, skill_evals.items)))
    ran = [item for item in skill_evals.items if not outcome.skipped(item)]
    queries = [
        outcome.query(item, skill.name)
        for item in ran
        if item.eval.should_trigger is not None and sees_tools
    ]
    if not sees_tools:
        asking = (item for item in ran if item.eval.should_trigger is not None)
        skipped += [Skipped(eval_id=item.eval.id, reason=UNSEEN) for item in asking]
    triggers = Triggers(
        skill_name=skill.name,
        description=skill.description,
        run=run.manifest.id,
        results=queries,
        summary=summary_of(queries),
        cut_short=bool(cut_short),
    )
    if not any(item.graders for item in skill_evals.items):
        return triggers.model_copy(update={"skipped": skipped})
    against = run.folder / STAGE / AGAINST
    cells = list(outcome.cells.values())
    metadata = Metadata(
        skill_name=skill.name,
        timestamp=f"{run.manifest.started:%Y-%m-%dT%H:%M:%SZ}",
        executor_model=next((cell.model for cell in cells if cell.model), None),
        agent=next((cell.agent for cell in cells), None),
        version=next((cell.version for cell in cells if cell.version), None),
        against=os.fsdecode(against.read_bytes()) if against.exists() else None,
        run=run.manifest.id,
    )
    arms = (WITH, OLD if metadata.against else WITHOUT)
    iteration = _iteration([item for item in ran if item.graders], arms, outcome, run, workspace)
    benchmark = benchmark_of(iteration, metadata)
    benchmark.skipped, benchmark.triggers = skipped, triggers if queries else None
    benchmark.cut_short = bool(cut_short)
    return benchmark


def _iteration(
    items: list[SkillEval], arms: tuple[str, str], outcome: SkillTrials, run: Run, workspace: Path
) -> Iteration:
    """A run in which nothing was judged leaves the workspace as it was."""
    iteration = Iteration()
    if any(outcome.cells[item.case_id].trials for item in items):
        iteration.folder = iteration_for(workspace, run.manifest.id)
    # The viewer sorts the ids, and cannot compare a number with a text.
    mixed = len({type(item.eval.id) for item in items}) > 1
    for item in items:
        eval_id = str(item.eval.id) if mixed else item.eval.id
        name = item.eval.name or f"eval-{item.eval.slug}"
        for arm in arms:
            for number, slot in enumerate(outcome.slots(item, arm), 1):
                key = RunKey(eval_id=eval_id, eval_name=name, configuration=arm, run_number=number)
                if isinstance(done := run_of(item, key, slot), GradedRun):
                    iteration.runs.append(done)
                else:
                    iteration.unjudged.append(done)
                if iteration.folder:
                    folder = run.evidence_folder(slot.trial) if slot.trial else None
                    write_run(iteration.folder, item.eval, done, slot.evidence, folder)
    if iteration.folder:
        iteration.feedback = read_iteration(iteration.folder).feedback
    return iteration
