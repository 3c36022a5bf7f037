"""An evaluation from start to finish: the default report, or judged rubrics."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flipwatch.engine.evaluate.behaviour import score_behaviour, score_work
from flipwatch.engine.evaluate.effectiveness import score_effectiveness
from flipwatch.engine.evaluate.event_log import read_event_logs
from flipwatch.engine.evaluate.from_repository import work_from_repository
from flipwatch.engine.evaluate.request import EvaluateRequest
from flipwatch.engine.evaluate.results import BANDS, CaseScore, Evaluation
from flipwatch.engine.evaluate.rubric_files import BUILT_IN, Fixture, load_rubric
from flipwatch.engine.evaluate.rubric_plan import plan_rubrics
from flipwatch.engine.evaluate.rubric_scoring import Scorer
from flipwatch.engine.evaluate.saving import check_out, save_files, save_run
from flipwatch.engine.evaluate.sources import Recordings, default_sources, read_sources, read_work
from flipwatch.engine.evaluate.work import Work
from flipwatch.engine.workbench import Runner
from flipwatch.graders import Judge, judge_unavailable
from flipwatch.graders.programs import programs_in
from flipwatch.model.errors import Cancelled, UsageError
from flipwatch.model.options import RunOptions
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Command, Sandboxes, Secrets, Stop
from flipwatch.suite import Suite

TESTS_SECONDS = 900
NO_JUDGE = (
    "rubrics need a judge: set `judge` in flipwatch.yaml, or give `--judge-model` or "
    "`--judge-agent`. `--dry-run` needs none"
)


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
