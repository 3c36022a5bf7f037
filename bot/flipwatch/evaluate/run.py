"""An evaluation from start to finish: the default report or judged rubrics, and their files."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from flipwatch.engine.run import ActiveRun, start_run
from flipwatch.engine.runner import Runner
from flipwatch.engine.store import STATE, Run
from flipwatch.evaluate.behaviour import score_behaviour, score_work
from flipwatch.evaluate.cells import ALL, RubricCell, plan_rubrics, unused_fixtures
from flipwatch.evaluate.effectiveness import read_event_logs, score_effectiveness
from flipwatch.evaluate.repository import work_from_repository
from flipwatch.evaluate.results import BANDS, CaseScore, Evaluation
from flipwatch.evaluate.rubric import BUILT_IN, Fixture, Scorer, load_rubric
from flipwatch.evaluate.sources import (
    EvaluateRequest,
    Recordings,
    read_sources,
    read_work,
)
from flipwatch.evaluate.work import Work
from flipwatch.graders import Judge, judge_unavailable
from flipwatch.graders.shell import programs_in
from flipwatch.model.config import Config
from flipwatch.model.errors import Cancelled, UsageError
from flipwatch.model.report import RunOptions, RunReport
from flipwatch.model.transcript import Figures
from flipwatch.sandbox import Command, Stop
from flipwatch.suite import Suite
from flipwatch.util.files import write_atomically

TESTS_SECONDS = 900
NAME_A_JUDGE = "set `judge` in flipwatch.yaml, or give `--judge-model` or `--judge-agent`"
NO_JUDGE = f"rubrics need a judge: {NAME_A_JUDGE}. `--dry-run` needs none"

RESULT_FILE = "evaluation.json"
_NOT_JUDGED = "the rubrics were not judged, and no gate covers them"


def evaluate(suite: Suite, request: EvaluateRequest, stop: Stop | None = None) -> Evaluation:
    """Score, and save the result where `request` says."""
    return _Evaluator(suite, request, stop or Stop()).run()


@dataclass(frozen=True)
class _Evaluator:
    suite: Suite
    request: EvaluateRequest
    stop: Stop

    def run(self) -> Evaluation:
        root, request = self.suite.root, self.request
        check_out(request.out)
        result = Evaluation(synthetic=request.dry_run)
        found = read_sources(root, request)
        result.notices += [*found.notices, *found.damaged]
        result.damaged = found.damaged
        today = datetime.datetime.now(datetime.UTC).date()
        cells = plan_rubrics(self.suite, request, found, today)
        if cells is None:
            self._default_report(found, result)
            if request.names_nothing:
                self._add_rubrics(today, result)
            return save_files(root, request, result)
        if ALL in request.rubrics and not found.works:
            result.notices += unused_fixtures(root)
        asks = any(cell.has_answers for cell in cells) and not request.dry_run
        if asks and not self.suite.config.judge:
            raise UsageError(NO_JUDGE)

        def score(judge: Judge | None) -> None:
            result.rubrics = [
                cell.score(Scorer(cell.rubric, judge, request.jobs)) for cell in cells
            ]

        self._with_judge(score, result) if asks else score(None)
        self._gate(_verdicts(result), request.gate or "ok", result)
        if not asks:
            return save_files(root, request, result)
        return save_run(self.suite, request, cells, result)

    @contextmanager
    def _runner(self, suite: Suite, result: Evaluation) -> Iterator[Runner]:
        options = RunOptions(require_isolation=self.request.require_isolation)
        with Runner(suite, options, stop=self.stop).open(suite.root / STATE) as runner:
            yield runner
        result.notices += [each for each in runner.warnings if each not in result.notices]
        if self.stop.is_set():
            raise Cancelled

    def _with_judge(self, use: Callable[[Judge | None], None], result: Evaluation) -> None:
        spec = self.suite.config.judge
        result.judge = (spec.model or spec.agent) if spec else None
        with self._runner(self.suite, result) as runner:
            use(judge := runner.judge())
        earlier = [result.judge_spent] if result.judge_spent else []
        if judge and judge.meter.judge:
            result.judge_spent = Figures.sum([*earlier, *judge.meter.judge])

    def _default_report(self, found: Recordings, result: Evaluation) -> None:
        request, works = self.request, list(found.works)
        if request.against and (earlier := read_work(request.against, result.notices)):
            for work in works:
                work.baseline = earlier.metrics
        if request.tests and not found.repositories:
            raise UsageError("`--tests` needs a repository to score; give its folder")
        for root in found.repositories:
            own = [path for path in found.event_logs if path.is_relative_to(root)]
            works.append(work_from_repository(root, read_event_logs(own)))
            if request.tests:
                self._run_tests(request.tests, root, works[-1], result)
        messages = self._judge_messages(works, result)
        scores = [score_work(work, messages.get(index)) for index, work in enumerate(works)]
        result.behaviour = behaviour = score_behaviour(scores)
        result.effectiveness = score_effectiveness(read_event_logs(found.event_logs))
        parts: list[tuple[str, str]] = []
        if behaviour.weighted_mean is not None:
            parts.append(("behaviour", behaviour.verdict))
        if found.event_logs:
            parts.append(("effectiveness", result.effectiveness.status))
        self._gate(parts, request.gate or "none", result)

    def _add_rubrics(self, today: datetime.date, result: Evaluation) -> None:
        """One round, with no baseline. What keeps a rubric from it takes nothing from the rest."""
        suite, request = self.suite, replace(self.request, rubrics=[ALL])
        try:
            cells = plan_rubrics(suite, request, Recordings(repositories=[suite.root]), today) or []
            result.notices += unused_fixtures(suite.root)
        except UsageError as error:
            result.notices += [f"{_NOT_JUDGED}: {each}" for each in error.problems]
            return

        def score(judge: Judge | None) -> None:
            result.rubrics = [
                replace(cell, comparable=False).score(Scorer(cell.rubric, judge, request.jobs))
                for cell in cells
            ]

        spec = suite.config.judge
        if request.dry_run or not any(cell.has_answers for cell in cells):
            score(None)
        elif reason := judge_unavailable(spec, suite.agents, suite.root) if spec else NAME_A_JUDGE:
            result.rubrics = [cell.not_judged() for cell in cells]
            result.notices.append(f"{_NOT_JUDGED}: {reason}")
        else:
            self._with_judge(score, result)
        self._gate(_verdicts(result), request.gate or "none", result)

    def _judge_messages(self, works: Sequence[Work], result: Evaluation) -> dict[int, CaseScore]:
        spec = self.suite.config.judge
        told = {i: Fixture.of(work) for i, work in enumerate(works) if work.account}
        if not spec or not told or self.request.dry_run:
            return {}
        if reason := judge_unavailable(spec, self.suite.agents, self.suite.root):
            result.notices.append(f"communication is unmeasured: {reason}")
            return {}
        rubric = load_rubric(BUILT_IN / "behaviour" / "communication.yaml")
        scores: list[CaseScore] = []
        jobs, fixtures = self.request.jobs, list(told.values())
        self._with_judge(lambda j: scores.extend(Scorer(rubric, j, jobs).round(fixtures)), result)
        return dict(zip(told, scores, strict=True))

    def _run_tests(self, command: str, root: Path, work: Work, result: Evaluation) -> None:
        argv = ["sh", "-c", command]
        with self._runner(
            Suite.in_memory(root, Config(isolation=self.suite.config.isolation)), result
        ) as runner:
            done = runner.run_command(
                Command(argv, cwd=root, timeout=TESTS_SECONDS, mount_root=True)
            )
        work.verified = done.exit_code == 0 and not done.timed_out
        work.verification = f"`{command}` {'passed' if work.verified else 'failed'}"
        if done.exit_code == 127 and any(programs_in(command)):
            work.verified, work.verification = None, f"`{command}` names a missing program"

    def _gate(self, verdicts: Sequence[tuple[str, str]], gate: str, result: Evaluation) -> None:
        if gate == "none" or self.request.dry_run:
            return
        allowed = BANDS[[each.lower() for each in BANDS].index(gate) :]
        result.gate_failures += [
            f"{name} is {verdict}; the gate is {gate.upper()}"
            for name, verdict in verdicts
            if verdict not in allowed
        ]


def _verdicts(result: Evaluation) -> list[tuple[str, str]]:
    return [(f"rubric {r.name}", r.verdict) for r in result.rubrics if r.score is not None]


def check_out(out: Path | None) -> None:
    """Before any token is spent. An earlier evaluation is replaced; other things are not."""
    if out and out.is_file():
        raise UsageError(f"`--out` needs a folder, and {out} is a file")
    if out and not (out / RESULT_FILE).exists():
        for name in ("run.json", "report.json", "report.md"):
            if (out / name).exists():
                raise UsageError(f"{out} holds `{name}` but no evaluation; give another `--out`")


def save_files(root: Path, request: EvaluateRequest, result: Evaluation) -> Evaluation:
    """Nothing here can become a baseline, so it is written only where `--out` asks."""
    if request.out is None:
        return result
    if (request.out / "run.json").exists():
        # Starting a run there moves the earlier one aside.
        (Run.create(root, RunOptions(), request.out, last=False).folder / "run.json").unlink()
    return _write(request.out.resolve(), result)


def save_run(
    suite: Suite, request: EvaluateRequest, cells: Sequence[RubricCell], result: Evaluation
) -> Evaluation:
    partial = not all(cell.comparable for cell in cells)
    options = RunOptions(
        cases=[cell.id for cell in cells],
        read_only_history=request.read_only_history or partial,
        require_isolation=request.require_isolation,
    )
    if request.out and not (request.out / "run.json").exists():
        (request.out / "report.md").unlink(missing_ok=True)
    run = start_run(suite, options, request.out)
    with ActiveRun(suite, run) as active:
        active.report = RunReport(gate_failures=result.gate_failures, notices=result.notices)
        concluded = []
        for cell, score in zip(cells, result.rubrics, strict=True):
            cell.history = active.history.get((cell.id, cell.agent), ())
            concluded.append(active.conclude(cell, *cell.decided(score, suite)))
        active.finish(concluded)
    result.cells, result.notices = run.report.cells, run.report.notices
    return _write(run.folder, result)


def _write(folder: Path, result: Evaluation) -> Evaluation:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / RESULT_FILE, result.model_dump_json(indent=1).encode())
    result.folder = str(folder)
    return result
