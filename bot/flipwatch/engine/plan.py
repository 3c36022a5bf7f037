"""From a suite and a run's options to jobs, each marked with whatever keeps it from running."""

import datetime
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from flipwatch.agents.clis import CLIS
from flipwatch.agents.credentials import missing_credential
from flipwatch.agents.prepare import unsupported
from flipwatch.decide.kind import CaseCell, CellKey, History, kind_for
from flipwatch.decide.kinds.control import ControlKind
from flipwatch.engine.job import CellJob, needs_judge
from flipwatch.engine.store import history_before, open_run
from flipwatch.graders import judge_unavailable, parse_grader
from flipwatch.model.agent import AgentSpec, at_version
from flipwatch.model.baseline import HistoryEntry, kind_of_id
from flipwatch.model.case import Requires
from flipwatch.model.errors import ErrorKind, TrialError, UsageError
from flipwatch.model.report import RunOptions
from flipwatch.suite import Suite, SuiteCase, fingerprint, overlay, settings_digest, subject_digests
from flipwatch.suite.fingerprints import former_fingerprint
from flipwatch.suite.select import select_cells

_SYSTEM_ALIASES = {"macos": "darwin", "mac": "darwin", "osx": "darwin"}


def plan(
    suite: Suite,
    options: RunOptions,
    history: History | None = None,
    today: datetime.date | None = None,
) -> list[CellJob]:
    """One job for each selected cell. Nothing is installed and nothing is run."""
    today = today or datetime.datetime.now(datetime.UTC).date()
    # The allowance of false alarms is the whole suite's, however little of it runs tonight.
    live_cells = sum(len(suite.agents_for(c)) for c in suite.cases.values() if not c.case.is_probe)
    jobs: list[CellJob] = []
    for case, agent, spec in select_cells(suite, options):
        cell = _cell(suite, options, case, agent, spec, today)
        cell.history = _history_of(suite, history or {}, (case.id, agent))
        cell.live_cells = max(live_cells, 1)
        if options.controls:
            jobs += _control_jobs(suite, cell)
        elif cell.case.is_probe or not options.probes_only:
            jobs.append(CellJob(cell, cell.batch.kind if cell.batch else kind_for(cell.case)))
    if options.shard:
        number, total = options.shard
        jobs = jobs[number - 1 :: total]
    for job in jobs:
        _mark_obstacles(suite, job, options)
    return jobs


def _history_of(suite: Suite, history: History, key: CellKey) -> Sequence[HistoryEntry]:
    """A flip that stood under the cell's old names still stands."""
    if key not in suite.renamed:
        return history.get(key, [])
    both = [*history.get(suite.renamed[key], []), *history.get(key, [])]
    return sorted(both, key=lambda entry: entry.run)


def flipped_cells(suite: Suite) -> list[tuple[str, str]]:
    """The cells that were flipped when last judged, and have not been accepted since."""
    history, _ = history_before(suite.root)
    latest = {key: (runs[-1].run, runs[-1].status) for key, runs in history.items() if runs}
    # The last run may be one that writes no history.
    with suppress(UsageError):
        report = open_run(suite.root).report
        for cell in report.with_status("flipped"):
            key = (cell.case, cell.agent)
            latest[key] = max(latest.get(key, ("", "")), (report.id, cell.status))
    for new, old in suite.renamed.items():
        latest.setdefault(new, latest.get(old, ("", "")))
    cells = []
    for (case, agent), (run, status) in latest.items():
        baseline, kind = suite.baseline(case, agent), kind_of_id(case)
        if status == "flipped" and not (baseline and baseline.run and baseline.run >= run):
            whole_agent = kind and kind.scope == "agent"
            cells += [(each, agent) for each in (suite.cases if whole_agent else [case])]
    return [cell for cell in cells if suite.has_cell(*cell)]


def _cell(
    suite: Suite,
    options: RunOptions,
    source: SuiteCase,
    agent: str,
    spec: AgentSpec,
    today: datetime.date,
) -> CaseCell:
    case = source.for_cli(spec.cli)
    baseline = suite.baseline(source.id, agent)
    batch = source.batches.get(agent)
    identity = fingerprint(suite, case)
    if options.timeout:
        case = case.model_copy(update={"timeout": options.timeout})
    if agent not in suite.agents:  # a column made for --model: nothing is expected of it yet
        case = case.model_copy(update={"expected": None})
    if options.reproduce and spec.cli and baseline and baseline.version:
        spec = at_version(spec, baseline.version)
    return CaseCell(
        id=source.id,
        agent=agent,
        case=case,
        spec=spec,
        fingerprint=identity,
        former_fingerprint=former_fingerprint(suite, case),
        today=today,
        baseline=baseline,
        exact_trials=options.trials,
        false_alarms_per_year=suite.config.false_alarms_per_year,
        path=str(source.path) if source.path else None,
        settings=settings_digest(spec),
        launch_revision=len(CLIS[spec.cli].launch_corrections) or None if spec.cli else None,
        subject=batch.subject if batch else subject_digests(suite.root, case, suite.digests),
        batch=batch,
    )


def _control_jobs(suite: Suite, cell: CaseCell) -> list[CellJob]:
    """A job for each control, which stands in for the model and says what must come of it."""
    if not all(spec.takes_scripts for spec in members(suite, cell.spec)):
        return []
    jobs = []
    for name, script in cell.case.controls.items():
        expected = "pass" if name.startswith("pass") else "fail"
        case = cell.case.model_copy(update={"expected": expected})
        control = replace(cell, id=f"{cell.id}#{name}", case=case, baseline=None, history=[])
        jobs.append(CellJob(control, ControlKind(script), control=script))
    return jobs


def _mark_obstacles(suite: Suite, job: CellJob, options: RunOptions) -> None:
    job.skipped = reason_to_skip(suite, job.cell)
    if not job.skipped and (lack := lacking_credential(suite, job.cell, live=not job.scripted)):
        # A cell with a baseline has run before, so its credential was lost, not left out.
        if job.cell.baseline and not options.keyless:
            job.blocked = TrialError(kind=ErrorKind.AUTH, message=lack)
        else:
            job.skipped = lack
    if job.skipped and options.no_skips:
        job.blocked = TrialError(kind=ErrorKind.NOT_RUN, message=job.skipped)
        job.skipped = None


def reason_to_skip(suite: Suite, cell: CaseCell) -> str | None:
    case = cell.case
    if reason := case.skip or unmet_requirement(case.requires):
        return reason
    arms = [overlay(case, variant) for variant in case.variants.values()] or [case]
    if cell.spec.team and any(
        arm.options.follow_ups or any(step.message for step in arm.script or ()) for arm in arms
    ):
        return "a team takes no follow-up prompts"
    graders = (each for entry in case.graders for each in parse_grader(entry).walk())
    needs = [grader.needs for grader in graders if grader.needs]
    reasons = (
        unsupported(spec, arm.options, arm.rules, arm.script, needs)
        for spec in members(suite, cell.spec)
        for arm in arms
    )
    return next(filter(None, reasons), None)


def unmet_requirement(requires: Requires) -> str | None:
    systems = [_SYSTEM_ALIASES.get(name.lower(), name.lower()) for name in requires.os]
    if systems and sys.platform not in systems:
        return f"runs only on {' or '.join(requires.os)}"
    if absent := [name for name in requires.commands if not shutil.which(name)]:
        return f"needs `{absent[0]}`, which is not on PATH"
    if unset := [name for name in requires.env if not os.environ.get(name)]:
        return f"needs `{unset[0]}`, which is not set"
    return None


def lacking_credential(suite: Suite, cell: CaseCell, *, live: bool) -> str | None:
    for spec in members(suite, cell.spec) if live else []:
        if lack := missing_credential(spec, suite.root):
            return lack
    if (judge := suite.config.judge) and needs_judge(cell):
        return judge_unavailable(judge, suite.agents, suite.root)
    return None


def members(suite: Suite, spec: AgentSpec) -> list[AgentSpec]:
    """The agents that do a column's work: a team's, or else the column's own."""
    if not spec.team:
        return [spec]
    names = dict.fromkeys(role.agent or spec.team.agent for role in spec.team.roles)
    return [suite.agent(name) for name in names if name]
