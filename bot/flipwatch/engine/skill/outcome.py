"""From the engine's trials to graded runs and trigger results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from flipwatch.engine.skill.results import (
    Expectation,
    GradedRun,
    QueryResult,
    RunKey,
    RunResult,
    Skipped,
    UnjudgedRun,
)
from flipwatch.engine.skill.study import SkillEval
from flipwatch.engine.skill.triggers import note_run
from flipwatch.engine.store import Run
from flipwatch.graders import parse_grader
from flipwatch.model.errors import NotJudged
from flipwatch.model.evidence import Evidence
from flipwatch.model.report import CellResult
from flipwatch.model.trial import Trial
from flipwatch.suite.evals import NOTHING_TO_GRADE
from flipwatch.suite.skills_cases import WITH
from flipwatch.trial.ending import ENDING as ENDING

CANARY = "canary"


@dataclass(frozen=True)
class Slot:
    """A trial that was asked for. It has a cause if it was not judged, or never ran."""

    trial: Trial | None
    evidence: Evidence | None
    cause: str | None


class SkillTrials:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._trials = {(t.case, t.variant, t.index): t for t in run.trials()}

    @cached_property
    def cells(self) -> dict[str, CellResult]:
        return {cell.case: cell for cell in self._run.report.cells}

    def skipped(self, item: SkillEval) -> Skipped | None:
        cell = self.cells.get(item.case_id)
        if not item.graders and not item.is_query:
            reason = NOTHING_TO_GRADE
        elif cell is None:
            reason = "it does not run on this agent"
        elif cell.status == "skipped" and not self._run.report.cancelled:
            reason = cell.explanation
        else:
            return None
        return Skipped(eval_id=item.eval.id, reason=reason)

    def slots(self, item: SkillEval, variant: str) -> Iterator[Slot]:
        missing = str(self.cells[item.case_id].error or "not run: the run was stopped")
        for index in range(self._run.manifest.options.trials or 0):
            if trial := self._trials.get((item.case_id, variant, index)):
                evidence = self._run.evidence(trial, requests=False) if trial.evidence else None
                yield Slot(trial, evidence, None if trial.judged else str(trial.error))
            else:
                yield Slot(None, None, missing)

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
        return result


def run_of(item: SkillEval, key: RunKey, slot: Slot) -> GradedRun | UnjudgedRun:
    if slot.cause or not slot.trial:
        return UnjudgedRun(**dict(key), cause=slot.cause or "")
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
