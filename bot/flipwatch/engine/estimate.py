"""`run --dry-run`: what a run would take, going by the history."""

from collections.abc import Iterable, Mapping

from pydantic import Field

from flipwatch.agents.logins import describe_login
from flipwatch.decide.flip import PROBE_TRIALS
from flipwatch.decide.kind import enough_trials
from flipwatch.engine.job import CellJob
from flipwatch.engine.plan import plan
from flipwatch.engine.scheduler import default_jobs
from flipwatch.engine.store import history_before
from flipwatch.model.agent import AgentSettings, AgentSpec, overridden, settings_of
from flipwatch.model.base import Record
from flipwatch.model.report import RunOptions
from flipwatch.suite import Suite


class CellEstimate(Record):
    case: str
    agent: str
    trials: float = 0
    seconds: float | None = None
    tokens: float | None = None
    dollars: float | None = None
    not_run: str | None = None


class RunEstimate(Record):
    """A total counts the cells where that figure is known; `unknown` counts the others."""

    format: int = 1
    trials: float = 0
    seconds: float | None = None
    """Of the clock, at the run's `--jobs`."""
    tokens: float | None = None
    dollars: float | None = None
    unknown: dict[str, int] = Field(default_factory=dict)
    cells: list[CellEstimate] = []
    logins: dict[str, str] = {}
    """For each live agent and the judge: its login, and who pays."""


def estimate(suite: Suite, options: RunOptions) -> RunEstimate:
    history, _ = history_before(suite.root)
    jobs = plan(suite, options, history)
    cells = [_estimate_job(job) for job in jobs]
    running = [cell for cell in cells if cell.trials]
    whole = RunEstimate(trials=round(sum(cell.trials for cell in cells), 2), cells=cells)
    for name in ("seconds", "tokens", "dollars"):
        known = [value for cell in running if (value := getattr(cell, name)) is not None]
        setattr(whole, name, sum(known) if known else None)
        whole.unknown[name] = len(running) - len(known)
    if whole.seconds:
        whole.seconds /= max(1, min(options.jobs or default_jobs(), whole.trials))
    whole.logins = logins_of_jobs(suite, jobs)
    return whole


def logins_of_jobs(suite: Suite, jobs: Iterable[CellJob]) -> dict[str, str]:
    running = [job for job in jobs if not (job.skipped or job.blocked)]
    live = {job.cell.agent: job.cell.spec for job in running if not job.scripted}
    return logins_for(suite, live, judged=any(job.asks_judge for job in running))


def logins_for(suite: Suite, agents: Mapping[str, AgentSpec], *, judged: bool) -> dict[str, str]:
    """A line for each of these agents, each role of a team, and with `judged` the judge."""
    lines = {}
    for name, spec in agents.items():
        if not spec.team:
            lines[name] = describe_login(spec, suite.root)
            continue
        for role in spec.team.roles:
            member = suite.agent(str(role.agent or spec.team.agent))
            member = overridden(member, settings_of(role, spec))
            lines[f"{name}'s {role.name}"] = describe_login(member, suite.root)
    if judged and (judge := suite.config.judge):
        on_model = AgentSettings(model=judge.model)
        asked = overridden(suite.agent(judge.agent), on_model) if judge.agent else judge
        lines["the judge"] = describe_login(asked, suite.root)
    return lines


def _estimate_job(job: CellJob) -> CellEstimate:
    cell = job.cell
    if cause := job.skipped or job.blocked:
        return CellEstimate(case=cell.id, agent=cell.agent, not_run=str(cause))
    recent = job.recent
    trials: float = len(job.next_keys())
    quiet = [e.trials for e in recent if e.status in ("same", "suspect") and not e.first_run]
    if quiet and not cell.exact_trials:
        trials = max(trials, round(sum(quiet) / len(quiet), 2))
    if (cell.expected is None or cell.edited) and not cell.exact_trials:
        enough = PROBE_TRIALS if job.scripted else enough_trials(cell.case)
        pooled = sum(entry.trials for entry in recent)
        trials = max(trials, enough * max(len(cell.case.variants), 1) - pooled)
    scaled = {name: value * trials for name, value in job.usual_cost if value is not None}
    return CellEstimate(case=cell.id, agent=cell.agent, trials=trials, **scaled)
