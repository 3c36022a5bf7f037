"""Which rubrics to apply to what, each as a cell that `accept` and `publish` can take."""

import datetime
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flipwatch.decide.kind import Cell, Decision
from flipwatch.engine.results import result_of
from flipwatch.evaluate.kind import KIND
from flipwatch.evaluate.results import CaseScore, RubricScore
from flipwatch.evaluate.rubric import (
    Fixture,
    Rubric,
    Scorer,
    fixture_files,
    load_rubric,
    own_file,
    read_fixtures,
    rubric_paths,
    sum_up,
)
from flipwatch.evaluate.sources import EvaluateRequest, Recordings, chosen
from flipwatch.model.agent import JudgeSpec
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.model.report import CellResult, Exhibit
from flipwatch.suite import Suite
from flipwatch.suite.config import has_config

MOST_EXHIBITED = 5
# Where a judge is, and how long it may take, do not change what it says.
JUDGE_IDENTITY = {"model", "agent", "temperature"}

ALL = "all"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(kw_only=True)
class RubricCell(Cell):
    name: str
    rubric: Rubric
    file: str | None = None
    fixtures: list[Fixture]
    judge: JudgeSpec | None
    comparable: bool
    """False where a baseline could not be kept, or only some of its cases were chosen."""

    def __post_init__(self) -> None:
        """The agent's output is left out of the fingerprint: it is what is under test."""
        judge = self.judge.model_dump(include=JUDGE_IDENTITY) if self.judge else None
        answered = [each for each in self.fixtures if each.answer]
        questions = {each.id: each.question for each in answered}
        self.fingerprint = _digest(
            [self.rubric.model_dump(exclude_defaults=True), judge, questions]
        )
        self.subject = {each.id: _digest(each.answer) for each in answered}

    @property
    def edited(self) -> bool:
        return self.comparable and super().edited

    @property
    def has_answers(self) -> bool:
        return any(each.answer for each in self.fixtures)

    def not_judged(self) -> RubricScore:
        return RubricScore(name=self.name, agent=self.agent, verdict="NOT_JUDGED", file=self.file)

    def score(self, scorer: Scorer) -> RubricScore:
        """One round, and more only where a baseline is at stake."""
        rounds: list[list[CaseScore]] = []
        while True:
            rounds.append(scorer.round(self.fixtures))
            score = sum_up(self.name, self.agent, self.rubric, rounds)
            score.file = self.file
            if score.score is None or not self.comparable or not KIND.decide(self, score).needs:
                return score

    def decided(self, score: RubricScore, suite: Suite) -> tuple[CellResult, Decision | None]:
        faults = [case.fault for case in score.cases if case.fault]
        decision = None if score.score is None else KIND.decide(self, score)
        result = result_of(
            self,
            KIND,
            decision,
            explanation=score.verdict,
            passed=sum(case.verdict == "OK" for case in score.cases),
            trials=sum(case.score is not None for case in score.cases),
            errors=len(faults),
            hypothesis=self.rubric.description,
            reproduce=suite.command("evaluate", "--rubric", self.name),
        )
        if faults:
            result.status, result.explanation, result.error = "error", str(faults[0]), faults[0]
        elif decision:
            self._explain(result)
            result.exhibit = None if result.status == "same" else _exhibit(score)
        return result, decision

    def _explain(self, result: CellResult) -> None:
        if not self.comparable and self.baseline:
            result.explanation = f"{(result.verdict or '').upper()} on the chosen cases alone"
        if result.status == "flipped" and self.baseline and (before := self.baseline.subject):
            changed = [name for name, digest in self.subject.items() if before.get(name) != digest]
            result.changes = [f"the recorded output of {name} changed" for name in changed[:5]]
            result.changes = result.changes or ["no recorded output changed; the judge may have"]


def _exhibit(result: RubricScore) -> Exhibit:
    scored = sorted((c for c in result.cases if c.axes), key=lambda case: case.score or 0)
    lines = []
    for case in scored[:MOST_EXHIBITED]:
        axis = min(case.axes, key=case.axes.__getitem__)
        weakest = f"lowest on {axis} ({case.axes[axis]:g}). {case.reasons.get(axis, '')}"
        lines.append(f"{case.id}: {case.verdict} at {case.score:g}; {weakest}".strip())
    return Exhibit(outcome=result.verdict.lower(), reasons=lines)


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
    paths, cells = rubric_paths(suite.root), []
    for name, fixtures in everything.items():
        picked = [each for each in fixtures if chosen(each.id.partition(":")[0], request.cases)]
        if request.cases and not picked and len(rubrics) > 1:
            continue
        for agent in dict.fromkeys(each.agent for each in picked) or ["fixtures"]:
            cell = RubricCell(
                id=f"{KIND.prefix}{name}",
                today=today,
                name=name,
                agent=agent,
                rubric=rubrics[name],
                file=own_file(suite.root, paths[name]),
                fixtures=[each for each in picked if each.agent == agent],
                judge=suite.config.judge,
                baseline=suite.baseline(f"{KIND.prefix}{name}", agent),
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
    rubrics = {name: load_rubric(paths[name], root) for name in (paths if everything else named)}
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


def unused_fixtures(root: Path) -> list[str]:
    """A notice for each folder of them that no rubric takes."""
    paths = rubric_paths(root)
    taken = {
        *paths,
        *(alias for path in paths.values() for alias in load_rubric(path, root).aliases),
    }
    folders = {path.parent.name for path in root.glob("eval/cases/*/[!.]*.json")}
    return [
        f"the fixtures in eval/cases/{name}/ are left out: no judged rubric has that name"
        for name in sorted(folders - taken)
    ]


def _fixtures(name: str, rubric: Rubric, found: Recordings) -> list[Fixture]:
    recorded = [Fixture.of(work) for work in found.works if work.account]
    return recorded + [f for root in found.repositories for f in read_fixtures(root, name, rubric)]
