"""Which rubrics to apply to what, each as a cell that `accept` and `publish` can take."""

import datetime
import hashlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flipwatch.decide.kind import Decision
from flipwatch.evaluate.kind import decide_rubric
from flipwatch.evaluate.results import CaseScore, RubricScore
from flipwatch.evaluate.rubric import (
    Fixture,
    Rubric,
    Scorer,
    fixture_files,
    load_rubric,
    read_fixtures,
    rubric_paths,
    sum_up,
)
from flipwatch.evaluate.sources import EvaluateRequest, Recordings, chosen
from flipwatch.model.agent import JudgeSpec
from flipwatch.model.baseline import Baseline, HistoryEntry
from flipwatch.model.errors import ErrorKind, TrialError, UsageError, suggestion
from flipwatch.model.report import CellResult, Exhibit
from flipwatch.suite import Suite
from flipwatch.suite.config import has_config

MOST_EXHIBITED = 5
# Where a judge is, and how long it may take, do not change what it says.
JUDGE_IDENTITY = {"model", "agent", "temperature"}

ALL = "all"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class RubricCell:
    name: str
    agent: str
    rubric: Rubric
    fixtures: list[Fixture]
    judge: JudgeSpec | None
    baseline: Baseline | None
    comparable: bool
    """False where a baseline could not be kept, or only some of its cases were chosen."""

    @property
    def id(self) -> str:
        return f"rubric/{self.name}"

    @property
    def fingerprint(self) -> str:
        """The agent's output is left out: it is what is under test."""
        judge = self.judge.model_dump(include=JUDGE_IDENTITY) if self.judge else None
        questions = {each.id: each.question for each in self.fixtures if each.answer}
        return _digest([self.rubric.model_dump(exclude_defaults=True), judge, questions])

    @property
    def subject(self) -> dict[str, str]:
        return {each.id: _digest(each.answer) for each in self.fixtures if each.answer}

    def score(self, scorer: Scorer) -> RubricScore:
        """One round, and more only where a baseline is at stake."""
        rounds: list[list[CaseScore]] = []
        while True:
            rounds.append(scorer.round(self.fixtures))
            result = sum_up(self.name, self.agent, self.rubric, rounds)
            if result.score is None or not self.comparable or not self._decide(result).needs:
                return result

    def _decide(self, result: RubricScore) -> Decision:
        recorded = self.baseline.fingerprint if self.baseline else None
        edited = self.comparable and recorded not in (None, self.fingerprint)
        return decide_rubric(self.rubric, result, self.baseline, edited=edited)

    def conclude(self, result: RubricScore, run: str, today: datetime.date) -> CellResult:
        faults = [case.error for case in result.cases if case.error]
        cell = CellResult(
            case=self.id,
            agent=self.agent,
            kind="rubric",
            status="skipped",
            explanation=result.verdict,
            expected=self.baseline.expected if self.baseline else None,
            passed=sum(case.verdict == "OK" for case in result.cases),
            trials=sum(case.score is not None for case in result.cases),
            errors=len(faults),
            baseline=self.baseline,
            hypothesis=self.rubric.description,
            fingerprint=self.fingerprint,
            reproduce=shlex.join(["flipwatch", "evaluate", "--rubric", self.name]),
        )
        if faults:
            cell.status, cell.explanation = "error", faults[0]
            cell.error = TrialError(kind=ErrorKind.JUDGE, message=faults[0].removeprefix("judge: "))
        elif result.score is not None:
            self._apply(self._decide(result), cell, run, today)
            cell.exhibit = None if cell.status == "same" else _exhibit(result)
        return cell

    def _apply(self, decision: Decision, cell: CellResult, run: str, today: datetime.date) -> None:
        for name in ("status", "explanation", "observed", "verdict", "needs", "detail"):
            setattr(cell, name, getattr(decision, name))
        if not self.comparable and self.baseline:
            cell.explanation = f"{(cell.verdict or '').upper()} on the chosen cases alone"
        if decision.proposed:
            stamp = {"since": today, "run": run, "fingerprint": self.fingerprint}
            cell.proposed = decision.proposed.model_copy(update=stamp | {"subject": self.subject})
        if cell.status == "flipped" and self.baseline and (before := self.baseline.subject):
            changed = [name for name, digest in self.subject.items() if before.get(name) != digest]
            cell.changes = [f"the recorded output of {name} changed" for name in changed[:5]]
            cell.changes = cell.changes or ["no recorded output changed; the judge may have"]


def _exhibit(result: RubricScore) -> Exhibit:
    scored = sorted((c for c in result.cases if c.axes), key=lambda case: case.score or 0)
    lines = []
    for case in scored[:MOST_EXHIBITED]:
        axis = min(case.axes, key=case.axes.__getitem__)
        weakest = f"lowest on {axis} ({case.axes[axis]:g}). {case.reasons.get(axis, '')}"
        lines.append(f"{case.id}: {case.verdict} at {case.score:g}; {weakest}".strip())
    return Exhibit(outcome=result.verdict.lower(), reasons=lines)


def date_flip(cell: CellResult, history: Sequence[HistoryEntry], today: datetime.date) -> None:
    """A flip dates from the first run that showed it since the cell last held its baseline."""
    accepted = (cell.baseline.run if cell.baseline else None) or ""
    cell.since = today
    for entry in reversed(history):
        if entry.run <= accepted or entry.status == "same" or entry.fingerprint != cell.fingerprint:
            break
        if entry.status == "flipped":
            cell.since, cell.standing = entry.at.date(), True


def plan_rubrics(
    suite: Suite, request: EvaluateRequest, found: Recordings, today: datetime.date
) -> list[RubricCell] | None:
    """None where the default report is wanted."""
    if not request.names_rubrics:
        # `--case` alone names a fixture, unless it has matched some recorded work.
        if not request.cases or found.works:
            return None
        found = Recordings(repositories=found.repositories or [suite.root])
    rubrics = _rubrics(suite.root, request, found, today)
    everything = {name: _fixtures(name, rubric, found) for name, rubric in rubrics.items()}
    cells = []
    for name, fixtures in everything.items():
        picked = [each for each in fixtures if chosen(each.id.partition(":")[0], request.cases)]
        if request.cases and not picked and len(rubrics) > 1:
            continue
        for agent in dict.fromkeys(each.agent for each in picked) or ["fixtures"]:
            cell = RubricCell(
                name=name,
                agent=agent,
                rubric=rubrics[name],
                fixtures=[each for each in picked if each.agent == agent],
                judge=suite.config.judge,
                baseline=suite.baseline(f"rubric/{name}", agent),
                comparable=has_config(suite.root) and not request.cases and not request.dry_run,
            )
            cells.append(cell)
    return cells


def _rubrics(
    root: Path, request: EvaluateRequest, found: Recordings, today: datetime.date
) -> dict[str, Rubric]:
    paths = rubric_paths(root)
    named = [name for name in request.rubrics if name != ALL]
    for name in named:
        if name not in paths:
            raise UsageError(f"unknown rubric `{name}`{suggestion(name, paths)}")
    everything = ALL in request.rubrics or not named
    rubrics = {name: load_rubric(paths[name]) for name in (paths if everything else named)}
    if (everything or request.rotate) and not found.works:
        rubrics = {
            name: rubric
            for name, rubric in rubrics.items()
            if any(fixture_files(each, name, rubric) for each in found.repositories)
        }
    if request.rotate and rubrics:
        name = sorted(rubrics)[today.toordinal() % len(rubrics)]
        return {name: rubrics[name]}
    return rubrics


def _fixtures(name: str, rubric: Rubric, found: Recordings) -> list[Fixture]:
    recorded = [Fixture.of(work) for work in found.works if work.account]
    return recorded + [f for root in found.repositories for f in read_fixtures(root, name, rubric)]
