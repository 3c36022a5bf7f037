"""Runs a skill's evals on the engine, once it is settled who runs them and who judges."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from flipwatch.agents.clis import CLIS, DEFAULT_CLI
from flipwatch.agents.credentials import missing_credential
from flipwatch.agents.logins import KEY_ENDINGS, with_own_login
from flipwatch.engine.job import CellJob, Observer
from flipwatch.engine.plan import members
from flipwatch.engine.run import ActiveRun, start_run
from flipwatch.engine.store import Run, open_run
from flipwatch.graders import judge_unavailable, parse_grader
from flipwatch.model.agent import AgentSpec, JudgeSpec, covers, family, parse_agent
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError, suggestion
from flipwatch.model.report import Budget, RunOptions
from flipwatch.sandbox import Stop
from flipwatch.sandbox.files import remove
from flipwatch.skills.cases import UNSEEN, SkillEval, reports_tools
from flipwatch.skills.folder import AGAINST, STAGE
from flipwatch.skills.outcome import result_of
from flipwatch.skills.results import Benchmark, Metadata, Skipped, Triggers
from flipwatch.skills.target import SkillEvals, ToRun
from flipwatch.suite import Suite
from flipwatch.suite.load import cli_on_path
from flipwatch.suite.select import one_column


@dataclass(frozen=True)
class SkillRequest:
    agent: str | None = None
    model: str | None = None
    against: str | None = None
    only: list[str] = field(default_factory=list)
    trials: int = 3
    jobs: int | None = None
    timeout: float | None = None
    budget: Budget | None = None
    env: dict[str, str] = field(default_factory=dict)
    pass_env: list[str] = field(default_factory=list)
    workspace: Path | None = None
    regrade: str | None = None
    needs_delta: bool = False


@dataclass(frozen=True)
class _Plan:
    """The suite has the agent and the judge in it, but not yet the evals."""

    suite: Suite
    options: RunOptions
    column: str
    spec: AgentSpec
    needs_judge: bool


def chosen_evals(suite: Suite, target: ToRun, request: SkillRequest) -> SkillEvals:
    run = _run_to_regrade(suite, request)
    return SkillEvals.of(suite, target, run.manifest.options.cases if run else request.only)


def run_skill(
    suite: Suite, skill_evals: SkillEvals, request: SkillRequest, observer: Observer, stop: Stop
) -> tuple[Benchmark | Triggers, Run | None]:
    """Baselines and history are neither read nor written. With nothing to grade, nothing runs."""
    if not (wanted := skill_evals.gradable):
        return nothing_to_grade(skill_evals), None
    run = _run_to_regrade(suite, request)
    plan = _plan(suite, skill_evals, request, run)
    suite, spec = plan.suite, plan.spec
    if run is None and any(item.settings.script is None for item in wanted):
        check_login(suite, spec)
    if plan.needs_judge:
        check_judge(suite)
    workspace = (request.workspace or skill_evals.skill.workspace).resolve()
    if any(item.graders for item in wanted):
        _check_writable(workspace)
    skill_evals = replace(skill_evals, answers=[*skill_evals.answers, workspace])

    run = run or _staged_run(suite, skill_evals, plan.options, request.against)
    suite = skill_evals.as_suite(suite, run.folder / STAGE, plan.column, spec)
    with ActiveRun(suite, run, observer=observer, stop=stop) as active:
        jobs = _regrade(active, request.jobs) if request.regrade else active.run_planned()
        _finish(active, jobs, spec)
    cut_short = {job.cell.id: job.cut_short for job in jobs if job.cut_short}
    sees_tools = reports_tools(spec)
    return result_of(skill_evals, run, workspace, sees_tools=sees_tools, cut_short=cut_short), run


@contextmanager
def rehearsal(
    suite: Suite, skill_evals: SkillEvals, request: SkillRequest
) -> Iterator[tuple[Suite, RunOptions]]:
    """The suite and the options that a run would have. Nothing is left behind."""
    plan = _plan(suite, skill_evals, request, None)
    # A case names its files from the suite's root.
    with tempfile.TemporaryDirectory(prefix=".flipwatch-", dir=suite.root) as name:
        stage = Path(name)
        replace(skill_evals, answers=[*skill_evals.answers, stage]).stage(stage, request.against)
        yield skill_evals.as_suite(plan.suite, stage, plan.column, plan.spec), plan.options


def nothing_to_grade(skill_evals: SkillEvals) -> Benchmark:
    skipped = [
        Skipped(eval_id=each.eval.id, reason=each.eval.why_ungraded) for each in skill_evals.items
    ]
    return Benchmark(metadata=Metadata(skill_name=skill_evals.skill.name), skipped=skipped)


def _run_to_regrade(suite: Suite, request: SkillRequest) -> Run | None:
    run = open_run(suite.root, request.regrade) if request.regrade else None
    if run and not ((run.folder / STAGE).is_dir() and run.folder.is_relative_to(suite.root)):
        raise UsageError(f"`{request.regrade}` is not a run of `flipwatch skill` in this folder")
    return run


def _plan(suite: Suite, skill_evals: SkillEvals, request: SkillRequest, run: Run | None) -> _Plan:
    wanted = skill_evals.gradable
    if request.needs_delta and all(item.is_query for item in wanted):
        raise UsageError("a trigger set has no delta; gate it with `--min-pass-rate`")
    asked = run.manifest.options.agents[0] if run else request.agent
    suite, selector = with_agent(suite, asked, skill_evals.spec.agents)
    options = run.manifest.options if run else _options(request, selector, wanted)
    if request.env or request.pass_env:
        suite = _with_variables(suite, *one_column(suite, options), request)
    column, spec = one_column(suite, options)
    if all(item.is_query for item in wanted) and not reports_tools(spec):
        raise UsageError(f"`{column}`: {UNSEEN}")
    graders = (parse_grader(entry) for item in wanted for entry in item.graders)
    if judged := next((grader for grader in graders if grader.needs_judge), None):
        suite = with_judge(suite, column, judged.label)
    return _Plan(suite, options, column, spec, needs_judge=bool(judged))


def _with_variables(suite: Suite, column: str, spec: AgentSpec, request: SkillRequest) -> Suite:
    """As if the agent, or each member of the team, had them under `env` and `pass_env`."""
    if spec.chat:
        raise UsageError(f"`{column}` is a `chat` agent, which has no variables")
    names = [family(column)]
    if spec.team:
        names += filter(None, (role.agent or spec.team.agent for role in spec.team.roles))
    agents = dict(suite.agents)
    for name, own in suite.agents.items():
        if covers(names, name):
            passed = list(dict.fromkeys([*own.pass_env, *request.pass_env]))
            agents[name] = own.model_copy(update={"env": own.env | request.env, "pass_env": passed})
            if _is_ad_hoc(suite, own):  # A key that is named outranks its user's login file.
                agents[name] = with_own_login(agents[name].model_copy(update={"pass_files": {}}))
    return suite.with_agents(agents)


def _regrade(active: ActiveRun, workers: int | None) -> list[CellJob]:
    """Grading again does not make up for the runs that never started."""
    cut_short = {cell.case for cell in active.run.report.cells if cell.cut_short}
    jobs = active.regrade(workers)
    for job in jobs:
        if job.cell.id in cut_short:
            job.skipped, job.cut_short = None, "the run was cut short"
    return jobs


def _options(request: SkillRequest, selector: str, wanted: list[SkillEval]) -> RunOptions:
    return RunOptions(
        cases=[item.case_id for item in wanted],
        agents=[selector],
        models=[request.model] if request.model else [],
        trials=request.trials,
        jobs=request.jobs,
        timeout=request.timeout,
        budget=request.budget,
        read_only_history=True,
    )


def _check_writable(workspace: Path) -> None:
    nearest = next(each for each in (workspace, *workspace.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write the workspace {workspace}; name another with `--workspace`")


def _staged_run(
    suite: Suite, skill_evals: SkillEvals, options: RunOptions, against: str | None
) -> Run:
    run = start_run(suite, options, last=False)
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


def _finish(active: ActiveRun, jobs: list[CellJob], spec: AgentSpec) -> None:
    """These cases are in no suite, so there is nothing for `accept` or `run --case` to do."""
    cells = active.conclude_jobs(jobs)
    for result in (each.result for each in cells):
        result.proposed, result.needs, result.reproduce = None, 0, ""
    errors = (each.result.error for each in cells)
    if spec.cli and any(error and error.kind is ErrorKind.AUTH for error in errors):
        active.report.notices.append(f"the login was refused: {login_fix(spec.cli)}")
    active.finish(cells)


def with_agent(suite: Suite, asked: str | None, listed: list[str] | None) -> tuple[Suite, str]:
    """The suite with the agent in it, and its selector. `listed`: the skill's own `agents`."""
    if asked is None:
        names = listed or [name for name, spec in suite.agents.items() if not spec.team]
        asked = names[0] if names else _found_on_path()
    name, release = parse_agent(asked, suite.agents)
    if name in suite.agents or name in map(family, suite.agents):
        return suite, asked
    if name not in CLIS:
        raise UsageError(f"unknown agent `{name}`{suggestion(name, {*suite.agents, *CLIS})}")
    if not release and not shutil.which(CLIS[name].package.command):
        raise UsageError(f"`{name}` is not on PATH; install it, or give `--agent {name}@latest`")
    spec = cli_on_path(name, None).model_copy(update={"version": release})
    return suite.with_agents(suite.agents | {name: spec}), asked


def _found_on_path() -> str:
    found = [name for name, adapter in CLIS.items() if shutil.which(adapter.package.command)]
    if not found:
        raise UsageError(
            f"no agent CLI is on PATH; install one of {', '.join(CLIS)}, "
            f"or have flipwatch fetch one with `--agent {DEFAULT_CLI}@latest`"
        )
    return min(found, key=lambda name: bool(missing_credential(cli_on_path(name, None))))


def with_judge(suite: Suite, column: str, check: str) -> Suite:
    """Where none is set, the agent's CLI judges, on its usual model whatever `--model` says."""
    if suite.config.judge:
        return suite
    name = column if column in suite.agents else family(column)
    if not suite.agent(name).cli:
        raise UsageError(
            f'the check "{check}" needs a judge; '
            "give `--judge-agent` or `--judge-model`, or add `judge:` to flipwatch.yaml"
        )
    return replace(suite, config=suite.config.model_copy(update={"judge": JudgeSpec(agent=name)}))


def check_login(suite: Suite, spec: AgentSpec) -> None:
    for each in members(suite, spec):
        if each.cli and _is_ad_hoc(suite, each):
            # It has no settings that could make a login of any other variable.
            keys = [name for name in each.pass_env if name.endswith(KEY_ENDINGS)]
            if missing_credential(each.model_copy(update={"pass_env": keys}), suite.root):
                cause = f"{CLIS[each.cli].title} is not logged in: {login_fix(each.cli)}"
                raise NotJudged(ErrorKind.AUTH, cause)
        if lack := missing_credential(each, suite.root):
            raise NotJudged(ErrorKind.AUTH, lack)


def _is_ad_hoc(suite: Suite, spec: AgentSpec) -> bool:
    """A CLI that flipwatch.yaml does not define takes its user's login by itself."""
    return bool(spec.cli) and all(own.cli != spec.cli for own in suite.config.agents.values())


def check_judge(suite: Suite) -> None:
    judge = suite.config.judge
    if judge and (lack := judge_unavailable(judge, suite.agents, suite.root)):
        raise NotJudged(ErrorKind.JUDGE, lack)


def login_fix(cli: str) -> str:
    keys = " or ".join(f"`{name}`" for name in CLIS[cli].key_variables[:1])
    return ", or ".join(filter(None, [CLIS[cli].login_hint, keys and f"set {keys}"]))
