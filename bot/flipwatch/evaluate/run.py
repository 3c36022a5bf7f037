"""An evaluation from start to finish: the default report or judged rubrics, and their files."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flipwatch.engine.finish import history_before
from flipwatch.engine.history import append_history
from flipwatch.engine.runner import Runner
from flipwatch.engine.store import Run, history_path, state_folder
from flipwatch.evaluate.behaviour import score_behaviour, score_work
from flipwatch.evaluate.cells import RubricCell, date_flip, plan_rubrics
from flipwatch.evaluate.effectiveness import read_event_logs, score_effectiveness
from flipwatch.evaluate.repository import work_from_repository
from flipwatch.evaluate.results import BANDS, CaseScore, Evaluation
from flipwatch.evaluate.rubric import BUILT_IN, Fixture, Scorer, load_rubric
from flipwatch.evaluate.sources import (
    EvaluateRequest,
    Recordings,
    default_sources,
    read_sources,
    read_work,
)
from flipwatch.evaluate.work import Work
from flipwatch.graders import Judge, judge_unavailable
from flipwatch.graders.run import programs_in
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.case import Setup
from flipwatch.model.errors import Cancelled, UsageError
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.sandbox import Command, Sandboxes, Secrets, Stop
from flipwatch.suite import Suite
from flipwatch.util.files import write_atomically
from flipwatch.util.git import git
from flipwatch.version import VERSION

TESTS_SECONDS = 900
NO_JUDGE = (
    "rubrics need a judge: set `judge` in flipwatch.yaml, or give `--judge-model` or "
    "`--judge-agent`. `--dry-run` needs none"
)

RESULT_FILE = "evaluation.json"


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
        sources = request.sources or ([root] if request.names_rubrics else default_sources(root))
        found = read_sources(root, sources, request.cases)
        result.notices += found.notices
        today = datetime.datetime.now(datetime.UTC).date()
        cells = plan_rubrics(self.suite, request, found, today)
        if cells is None:
            self._default_report(found, result)
            return save_files(root, request, result)
        asks = any(each.answer for cell in cells for each in cell.fixtures) and not request.dry_run
        if asks and not self.suite.config.judge:
            raise UsageError(NO_JUDGE)

        def score(judge: Judge | None) -> None:
            result.rubrics = [
                cell.score(Scorer(cell.rubric, judge, request.jobs)) for cell in cells
            ]

        self._with_judge(score, result) if asks else score(None)
        scored = [(f"rubric {r.name}", r.verdict) for r in result.rubrics if r.score is not None]
        self._gate(scored, request.gate or "ok", result)
        if not asks:
            return save_files(root, request, result)
        return save_run(self.suite, request, cells, result)

    def _with_judge(self, use: Callable[[Judge | None], None], result: Evaluation) -> None:
        spec, state = self.suite.config.judge, self.suite.root / ".flipwatch"
        result.judge = (spec.model or spec.agent) if spec else None
        options = RunOptions(require_isolation=self.request.require_isolation)
        with Runner(self.suite, state, self.stop, options=options) as runner:
            use(runner.judge())
        if self.stop.is_set():
            raise Cancelled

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
                self._run_tests(request.tests, root, works[-1])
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

    def _run_tests(self, command: str, root: Path, work: Work) -> None:
        isolation = "bwrap" if self.request.require_isolation else self.suite.config.isolation
        with (
            Sandboxes(root, isolation=isolation, stop=self.stop, secrets=Secrets([])) as boxes,
            boxes.create(Setup()) as sandbox,
        ):
            argv = ["sh", "-c", command]
            done = sandbox.run(Command(argv, cwd=root, timeout=TESTS_SECONDS, mount_root=True))
        work.verified = done.exit_code == 0 and not done.timed_out
        work.verification = f"`{command}` {'passed' if work.verified else 'failed'}"
        if done.exit_code == 127 and any(programs_in(command)):
            work.verified, work.verification = None, f"`{command}` names a missing program"

    def _gate(self, verdicts: Sequence[tuple[str, str]], gate: str, result: Evaluation) -> None:
        if gate == "none" or self.request.dry_run:
            return
        allowed = BANDS[[each.lower() for each in BANDS].index(gate) :]
        result.gate_failures = [
            f"{name} is {verdict}; the gate is {gate.upper()}"
            for name, verdict in verdicts
            if verdict not in allowed
        ]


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
    run = Run.create(suite.root, options, request.out)
    manifest, today = run.manifest, run.manifest.started.date()
    history, warnings = history_before(suite, manifest.id)
    result.notices += warnings
    for cell, score in zip(cells, result.rubrics, strict=True):
        result.cells.append(concluded := cell.conclude(score, manifest.id, today))
        if concluded.status == "flipped":
            date_flip(concluded, history.get((cell.id, cell.agent), []), today)
    entries = [
        _entry(cell, run) for cell in result.cells if cell.verdict and options.writes_history
    ]
    run.save_history_entries(entries)
    run.save_report(
        RunReport(
            id=manifest.id,
            flipwatch=VERSION,
            started=manifest.started,
            commit=git("rev-parse", "-q", "--verify", "HEAD", cwd=suite.root, check=False) or None,
            options=options,
            gate_failures=result.gate_failures,
            notices=result.notices,
            cells=result.cells,
        )
    )
    if entries:
        state_folder(suite.root)
        append_history(history_path(suite.root), entries)
    return _write(run.folder, result)


def _entry(cell: CellResult, run: Run) -> HistoryEntry:
    facts = cell.model_dump(include={"case", "agent", "fingerprint", "status", "passed", "trials"})
    return HistoryEntry(run=run.manifest.id, at=run.manifest.started, data=cell.detail, **facts)


def _write(folder: Path, result: Evaluation) -> Evaluation:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / RESULT_FILE, result.model_dump_json(indent=1).encode())
    result.folder = str(folder)
    return result
