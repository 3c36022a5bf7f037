"""flipwatch skill"""

import os
import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from flipwatch.cli import common
from flipwatch.cli.common import HERE, flag, note, say, split_commas, value
from flipwatch.cli.run import exit_with_estimate
from flipwatch.engine.budget import parse_budget
from flipwatch.engine.store import Run
from flipwatch.model.errors import UsageError
from flipwatch.report.console import progress
from flipwatch.report.formats import write_markdown
from flipwatch.report.summary import spending
from flipwatch.report.templates import Templates
from flipwatch.skills import output as report
from flipwatch.skills.benchmark import apply_gates
from flipwatch.skills.evals import read_evals
from flipwatch.skills.folder import evals_file
from flipwatch.skills.outcome import write_json
from flipwatch.skills.output import as_json, listing, print_listing, save_benchmark
from flipwatch.skills.results import Benchmark, Triggers
from flipwatch.skills.run import SkillRequest, chosen_evals, rehearsal, run_skill
from flipwatch.skills.target import ToRun, ToSummarise, find_target
from flipwatch.suite import Suite
from flipwatch.suite.load import open_suite

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"


def command(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH", help="A skill's folder, its evals, a trigger set or a workspace."
        ),
    ],
    agent: Annotated[
        str | None,
        Option(metavar="NAME", help="An agent of the suite or a CLI, as NAME[@VERSION]."),
    ] = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help="Its model.")] = None,
    against: Annotated[
        str | None,
        Option(metavar="REF", help="Compare with the skill at this git ref, or in this folder."),
    ] = None,
    evals: Annotated[
        Path | None, Option(metavar="FILE", help="The evals, if not in evals/evals.json.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option("--eval", "--case", metavar="ID", help="Only these evals. Takes commas and globs."),
    ] = None,
    trials: Annotated[int, Option(min=1, metavar="N", help="Runs of each eval in each arm.")] = 3,
    jobs: common.JobsOption = None,
    timeout: Annotated[
        float | None,
        Option(min=0.01, metavar="SECONDS", help="For each run. [default: 600; a trigger: 30]"),
    ] = None,
    budget: common.BudgetOption = None,
    dry_run: Annotated[bool, flag("--dry-run", "Estimate trials, time and cost.")] = False,
    env: Annotated[
        list[str] | None, value("--env", "NAME=VALUE", "Set a variable for the agent.")
    ] = None,
    pass_env: Annotated[
        list[str] | None,
        value("--pass-env", "NAME", "Give the agent this variable of yours, and mask its value."),
    ] = None,
    min_pass_rate: Annotated[
        float | None, Option(min=0, max=1, metavar="X", help="Exit 1 below this mean pass rate.")
    ] = None,
    min_delta: Annotated[
        float | None, Option(min=-1, max=1, metavar="X", help="Exit 1 if the skill adds less.")
    ] = None,
    judge_agent: common.JudgeAgentOption = None,
    judge_model: common.JudgeModelOption = None,
    judge_url: common.JudgeUrlOption = None,
    judge_api: common.JudgeApiOption = None,
    judge_key_env: common.JudgeKeyEnvOption = None,
    workspace: Annotated[
        Path | None,
        Option(
            "--workspace",
            "--out",
            metavar="DIR",
            help="Where the runs go. [default: SKILL-workspace, beside it]",
        ),
    ] = None,
    regrade: Annotated[
        str | None, Option(metavar="RUN", help="Grade this run again with today's checks.")
    ] = None,
    write: Annotated[
        bool, Option("--write", help="Save a workspace's summary over its benchmark.json.")
    ] = False,
    list_only: Annotated[
        bool, Option("--list", help="Show how each check will be graded, and run nothing.")
    ] = False,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Run a skill's evals with and without the skill, or summarise a workspace.

    With no flipwatch.yaml, a CLI on PATH is the agent and the judge. Exits 1 if a gate is not met,
    4 if a run could not be judged or the budget ran out, and 5 if there was nothing to grade.
    """

    target = find_target(path, evals)
    if list_only:
        _list(target, as_json)
        return

    for_agents = {"--budget": budget, "--dry-run": dry_run, "--env": env, "--pass-env": pass_env}
    given = next((name for name, setting in for_agents.items() if setting), None)
    if given and (regrade or isinstance(target, ToSummarise)):
        raise UsageError(f"`{given}` is for new runs, and these have already been made")

    if isinstance(target, ToSummarise):
        summary = target.summary()
        apply_gates(summary, min_pass_rate=min_pass_rate, min_delta=min_delta)
        _save_summary(summary, target.path, replace=write)
        _finish(summary, None, as_json)
        return

    judge = {"model": judge_model, "url": judge_url, "api": judge_api, "agent": judge_agent}
    suite = open_suite(suite_path, judge | {"key_env": judge_key_env})
    request = SkillRequest(
        agent=agent,
        model=model,
        against=against,
        only=split_commas(only),
        trials=trials,
        jobs=jobs,
        timeout=timeout,
        budget=None if budget is None else parse_budget(budget),
        env=_parse_env(env or []),
        pass_env=_passed_names(split_commas(pass_env)),
        workspace=workspace,
        regrade=regrade,
        needs_delta=min_delta is not None,
    )
    skill_evals = chosen_evals(suite, target, request)
    common.warn(skill_evals.warnings)
    if dry_run and (gradable := skill_evals.gradable):
        for item in (each.eval for each in skill_evals.items if each not in gradable):
            note(f"eval {item.id} would not run: {item.why_ungraded}")
        with rehearsal(suite, skill_evals, request) as (staged, options):
            exit_with_estimate(staged, options, as_json)
    with common.stop_on_signals() as stop:
        with progress() as observer:
            result, run = run_skill(suite, skill_evals, request, observer, stop)
        result.warnings = skill_evals.warnings
        apply_gates(result, min_pass_rate=min_pass_rate, min_delta=min_delta)
        if run:
            _save_run(result, run, suite)
        _finish(result, run, as_json)


def _parse_env(pairs: list[str]) -> dict[str, str]:
    # The message repeats nothing, since it may be a secret.
    if not all(re.match(f"{_VARIABLE}=", pair) for pair in pairs):
        raise UsageError("`--env` takes NAME=VALUE; for a variable of your own, use `--pass-env`")
    return dict(pair.split("=", 1) for pair in pairs)


def _passed_names(names: list[str]) -> list[str]:
    for name in names:
        if not re.fullmatch(_VARIABLE, name):
            raise UsageError("`--pass-env` takes a variable's name; to give a value, use `--env`")
        if not os.environ.get(name):
            raise UsageError(f"`{name}` is not set, and `--pass-env` names it")
    return names


def _list(target: ToRun | ToSummarise, as_json: bool) -> None:

    path = None
    if isinstance(target, ToRun):
        path = target.evals or (target.skill and evals_file(target.skill))
    if path is None:
        raise UsageError("`--list` found no evals/evals.json there; give the evals file itself")
    file = read_evals(path)
    if as_json:
        common.print_json(listing(file))
    else:
        print_listing(file)
        common.warn(file.warnings)


def _save_summary(summary: Benchmark, path: Path, *, replace: bool) -> None:
    """A benchmark that is there may hold a person's notes, so only `--write` replaces it."""
    if not path.is_dir() or not summary.runs:
        return
    is_free = not any(path.glob("benchmark.*")) and os.access(path, os.W_OK)
    if replace or is_free:
        save_benchmark(summary, path, Templates())
        note(f"Wrote benchmark.json and benchmark.md in {path}")


def _save_run(result: Benchmark | Triggers, run: Run, suite: Suite) -> None:

    if isinstance(result, Triggers):
        write_json(run.folder / "triggers.json", as_json(result))
    elif result.iteration:
        save_benchmark(result, Path(result.iteration), Templates.of(suite))
    write_markdown(run, suite)
    for notice in run.report.notices:
        note(notice)


def _finish(result: Benchmark | Triggers, run: Run | None, as_json: bool) -> None:

    if as_json:
        common.print_json(report.as_json(result))
    else:
        report.print_result(result)
        if iteration := getattr(result, "iteration", None):
            say(f"Workspace: {iteration}")
        if run:
            run_id = run.manifest.id
            say(spending(run.report))
            say(f"Evidence: flipwatch show --run {run_id}, or flipwatch report --html {run_id}")
    raise typer.Exit(result.exit_code)
