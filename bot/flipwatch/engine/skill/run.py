"""Runs a skill's evals on the engine."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from flipwatch.engine.observer import Observer
from flipwatch.engine.regrade import regrade
from flipwatch.engine.run import continue_run
from flipwatch.engine.skill import agent as agents
from flipwatch.engine.skill.conclusion import result_of
from flipwatch.engine.skill.results import Benchmark, Metadata, Skipped, Triggers
from flipwatch.engine.skill.staging import AGAINST, STAGE
from flipwatch.engine.skill.study import SkillEval, SkillEvals
from flipwatch.engine.skill.target import ToRun
from flipwatch.engine.store import Run, open_run
from flipwatch.graders import parse_grader
from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import ErrorKind, UsageError
from flipwatch.model.options import RunOptions
from flipwatch.sandbox import Stop
from flipwatch.sandbox.files import remove
from flipwatch.suite import Suite
from flipwatch.suite.evals import NOTHING_TO_GRADE
from flipwatch.suite.triggers import UNSEEN, reports_tools


@dataclass(frozen=True)
class SkillRequest:
    agent: str | None = None
    model: str | None = None
    against: str | None = None
    only: list[str] = field(default_factory=list)
    trials: int = 3
    jobs: int | None = None
    timeout: float | None = None
    workspace: Path | None = None
    regrade: str | None = None
    needs_delta: bool = False


def run_skill(
    suite: Suite, target: ToRun, request: SkillRequest, observer: Observer, stop: Stop
) -> tuple[Benchmark | Triggers, Run | None]:
    """Baselines and history are neither read nor written. With nothing to grade, nothing runs."""
    run = open_run(suite.root, request.regrade) if request.regrade else None
    if run and not ((run.folder / STAGE).is_dir() and run.folder.is_relative_to(suite.root)):
        raise UsageError(f"`{request.regrade}` is not a run of `flipwatch skill` in this folder")
    skill_evals = SkillEvals.of(suite, target, run.manifest.options.cases if run else request.only)
    wanted = [item for item in skill_evals.items if item.graders or item.is_query]
    if not wanted:
        skipped = [
            Skipped(eval_id=each.eval.id, reason=NOTHING_TO_GRADE) for each in skill_evals.items
        ]
        return Benchmark(
            metadata=Metadata(skill_name=skill_evals.skill.name), skipped=skipped
        ), None
    if request.needs_delta and all(item.is_query for item in wanted):
        raise UsageError("a trigger set has no delta; gate it with `--min-pass-rate`")

    asked = run.manifest.options.agents[0] if run else request.agent
    suite, selector = agents.with_agent(suite, asked, skill_evals.spec.agents)
    options = run.manifest.options if run else _options(request, selector, wanted)
    column, spec = agents.column_of(suite, options)
    if all(item.is_query for item in wanted) and not reports_tools(spec):
        raise UsageError(f"`{column}`: {UNSEEN}")
    if run is None and any(item.settings.script is None for item in wanted):
        agents.check_login(suite, spec)
    graders = (parse_grader(entry) for item in wanted for entry in item.graders)
    if judged := next((grader for grader in graders if grader.needs_judge), None):
        suite = agents.with_judge(suite, column, judged.label)
        agents.check_judge(suite)
    workspace = (request.workspace or skill_evals.skill.workspace).resolve()
    if any(item.graders for item in wanted):
        _check_writable(workspace)
    skill_evals = replace(skill_evals, answers=[*skill_evals.answers, workspace])

    run = run or _staged_run(suite, skill_evals, options, request.against)
    suite = skill_evals.as_suite(suite, run.folder / STAGE, column, spec)
    if request.regrade:
        regrade(suite, run, workers=request.jobs, stop=stop)
    else:
        continue_run(suite, run, observer=observer, stop=stop)
    _close(run, spec)
    return result_of(skill_evals, run, workspace, sees_tools=reports_tools(spec)), run


def _options(request: SkillRequest, selector: str, wanted: list[SkillEval]) -> RunOptions:
    return RunOptions(
        cases=[item.case_id for item in wanted],
        agents=[selector],
        models=[request.model] if request.model else [],
        trials=request.trials,
        jobs=request.jobs,
        timeout=request.timeout,
        read_only_history=True,
    )


def _check_writable(workspace: Path) -> None:
    nearest = next(each for each in (workspace, *workspace.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write the workspace {workspace}; name another with `--workspace`")


def _staged_run(
    suite: Suite, skill_evals: SkillEvals, options: RunOptions, against: str | None
) -> Run:
    run = Run.create(suite.root, options, last=False)
    try:
        skill_evals.stage(run.folder / STAGE, against)
    except BaseException:
        remove(run.folder)
        raise
    if against:
        (run.folder / STAGE / AGAINST).write_bytes(os.fsencode(against))
    # Beside a suite, `accept` and `publish` must go on meaning the last `run`.
    if not suite.cases:
        run.make_last(suite.root)
    return run


def _close(run: Run, spec: AgentSpec) -> None:
    """These cases are in no suite, so there is nothing for `accept` or `run --case` to do."""
    report = run.report
    for cell in report.cells:
        cell.proposed, cell.needs, cell.reproduce = None, 0, ""
    if spec.cli and any(cell.error and cell.error.kind is ErrorKind.AUTH for cell in report.cells):
        report.notices.append(f"the login was refused: {agents.login_fix(spec.cli)}")
    run.save_report(report)
