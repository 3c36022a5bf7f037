"""Sets up and runs trials, for every command: sandboxes, installed agents, judge and budget."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from flipwatch.agents.agent import Agent
from flipwatch.agents.install import Releases
from flipwatch.agents.prepare import is_litter, prepare
from flipwatch.agents.prices import Prices
from flipwatch.engine.budget import BudgetTracker
from flipwatch.engine.job import CellJob, Observer, gates_of
from flipwatch.engine.scheduler import Scheduler, default_jobs
from flipwatch.engine.trial.agent import SingleAgent, TrialAgent
from flipwatch.engine.trial.runner import TrialRunner, TrialSpec
from flipwatch.engine.trial.shared import SharedLaunches
from flipwatch.graders import Judge, make_judge, parse_grader
from flipwatch.model.agent import AgentSettings, AgentSpec, at_version, settings_of
from flipwatch.model.case import Case
from flipwatch.model.errors import Cancelled, NotJudged
from flipwatch.model.report import RunOptions
from flipwatch.model.setup import Setup
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Command, Finished, Sandboxes, Secrets, Stop
from flipwatch.suite import Suite, overlay
from flipwatch.suite.suite import grader_files

if TYPE_CHECKING:
    from flipwatch.engine.trial.notes import TeamNotes


class Runner:
    """Its budget and its cache of releases last as long as it does. The rest needs `open`."""

    def __init__(
        self,
        suite: Suite,
        options: RunOptions,
        *,
        stop: Stop | None = None,
        observer: Observer | None = None,
    ) -> None:
        self.suite = suite
        self.stop = stop or Stop()
        self.secrets = Secrets([])
        self.observer = observer or Observer()
        self.warnings: list[str] = []
        """What a person should know of how the agents were run."""
        self.releases = Releases(
            cap_gb=suite.config.cache_gb,
            stop=self.stop,
            on_install=lambda name, version: self.observer.notice(f"Installing {name} {version}"),
            on_held_back=self.warnings.append,
        )
        self._options = options
        self.budget = BudgetTracker(options.budget)
        self._lock = threading.RLock()
        self._notes: dict[str, TeamNotes] = {}

    @contextmanager
    def open(self, folder: Path) -> Iterator[Self]:
        """Make the sandboxes, with evidence going to `folder`. Agents are held to the end."""
        suite, options = self.suite, self._options
        self._agents: dict[tuple[str, str], Agent | NotJudged] = {}
        self._judge: Judge | None = None
        self.sandboxes = Sandboxes(
            suite.root,
            isolation="bwrap" if options.require_isolation else suite.config.isolation,
            keep=options.keep,
            stop=self.stop,
            secrets=self.secrets,
            hidden=[folder, *suite.hidden, *_answers(suite)],
            is_litter=is_litter,
        )
        self._trials = TrialRunner(
            suite.root,
            folder,
            self.sandboxes,
            self.secrets,
            self.stop,
            options.keep,
            suite.config.retries,
        )
        self._shared = SharedLaunches(folder, contained=self.sandboxes.isolation == "bwrap")
        with self.sandboxes, ExitStack() as self._resources:
            yield self

    def ready(self, jobs: list[CellJob]) -> None:
        """Install what the jobs need and learn its version. One that cannot be had blocks them."""
        for job in jobs:
            if job.skipped or job.blocked:
                continue
            if self.stop.is_set():
                return
            try:
                job.cell.version = self._trial_agent(job, "").version
            except NotJudged as reason:
                # Ctrl-C reaches npm too, and its failure is then no finding.
                job.blocked = None if self.stop.is_set() else reason.error
            except Cancelled:
                return

    def run(
        self, jobs: list[CellJob], on_trial: Callable[[Trial], None], *, progress: bool = True
    ) -> None:
        """Give jobs that are `ready` the trials that they want. It may be called again."""

        def run_trial(job: CellJob, key: TrialKey, on_rate_limit: Callable[[], None]) -> Trial:
            try:
                spec, agent = self._spec(job, key.variant), self._trial_agent(job, key.variant)
                if spec.judge:  # No agent is paid for work that could not be graded.
                    spec.judge.require_service()
            except NotJudged as reason:
                trial = Trial.of(key, outcome="error", error=reason.error)
            else:
                if batch := job.cell.batch:
                    trial = self._shared.trial(key, batch, partial(self._play, agent))
                else:
                    trial = self._trials.run(
                        key, spec, agent, on_rate_limit, self.budget.meter(key)
                    )
            on_trial(trial)
            return trial

        self._warn_if_uncontained()
        observer = self.observer if progress else Observer()
        observer.run_started(jobs)
        workers = self._options.jobs
        Scheduler(run_trial, self.stop, workers=workers, budget=self.budget, observer=observer).run(
            jobs
        )

    def _play(self, agent: TrialAgent, key: TrialKey, case: Case) -> Trial:
        options = self._options
        changes: dict[str, object] = {"timeout": options.timeout or case.timeout}
        if options.trusted_config and options.require_isolation:
            # A fork's files would decide what trusted commands do with the runner's network.
            changes["setup"] = case.setup.model_copy(update={"run": []})
        case = case.model_copy(update=changes)
        return self._trials.run(key, TrialSpec(case, [], case.script), agent)

    def regrade(self, jobs: list[CellJob]) -> None:
        """Replace each job's trials with today's grades of their evidence."""

        def grade(job: CellJob, trial: Trial) -> Trial:
            return self._trials.regrade(trial, self._spec(job, trial.variant))

        with ThreadPoolExecutor(self._options.jobs or default_jobs()) as pool:
            regraded = [pool.map(partial(grade, job), job.trials) for job in jobs]
            for job, trials in zip(jobs, regraded, strict=True):
                job.trials = list(trials)

    def _warn_if_uncontained(self) -> None:
        if (notice := self.sandboxes.notice) and notice not in self.warnings:
            self.warnings.append(notice)

    def run_command(self, command: Command) -> Finished:
        """A command of the suite's own, in an empty sandbox."""
        self._warn_if_uncontained()
        with self.sandboxes.create(Setup()) as sandbox:
            return sandbox.run(command)

    def agent(self, name: str, spec: AgentSpec) -> Agent:
        """Prepared once, and held until the run ends so that its release stays in the cache."""
        with self._lock:
            identity = (name, spec.model_dump_json())
            if identity not in self._agents:
                try:
                    self._agents[identity] = self._resources.enter_context(
                        prepare(
                            name,
                            spec,
                            root=self.suite.root,
                            releases=self.releases,
                            prices=self.suite.config.prices,
                            secrets=self.secrets,
                        )
                    )
                except NotJudged as reason:
                    self._agents[identity] = reason
            if isinstance(found := self._agents[identity], NotJudged):
                raise NotJudged(found.error.kind, found.error.message)
            return found

    def judge(self) -> Judge | None:
        with self._lock:
            if self._judge is None and (spec := self.suite.config.judge):
                name = spec.agent
                agent = self.agent(name, self.suite.agent(name)) if name else None
                if agent:
                    self._warn_if_uncontained()
                self._judge = make_judge(
                    spec,
                    agent=agent,
                    sandboxes=self.sandboxes,
                    secrets=self.secrets,
                    prices=Prices(self.suite.config.prices),
                )
            return self._judge

    def _spec(self, job: CellJob, variant: str) -> TrialSpec:
        case = job.cell.case
        if variant:
            case = overlay(case, case.variants[variant])
        if notes := self._team_notes(job):
            case = notes.added_to(case)
        script = case.script if job.control is None else job.control
        if isinstance(script, dict) and variant in script:
            script = script[variant]
        graders = [parse_grader(entry) for entry in case.graders]
        gates = [parse_grader(entry) for entry in gates_of(job.cell.spec)]
        return TrialSpec(
            case=case,
            graders=graders,
            script=script,
            case_dir=self.suite.root / case.folder,
            judge=self.judge() if any(grader.needs_judge for grader in graders + gates) else None,
        )

    def _trial_agent(self, job: CellJob, arm: str) -> TrialAgent:
        name, spec, case = job.cell.agent, job.cell.spec, job.cell.case
        variant = case.variants[arm].agent if arm else AgentSettings()
        if not spec.team:
            own = self.agent(name, spec).with_settings(variant)
            release = (overlay(case, case.variants[arm]) if arm else case).options.first_release
            first = self.agent(name, at_version(spec, release)) if release else None
            return SingleAgent(own, first and first.with_settings(variant))
        from flipwatch.engine.trial.team import TeamAgent

        agents = {}
        for role in spec.team.roles:
            member = role.agent or spec.team.agent or ""
            agent = self.agent(member, self.suite.agent(member))
            agents[role.name] = agent.with_settings(settings_of(role, spec)).with_settings(variant)
        return TeamAgent(name, spec.team, agents, self._team_notes(job))

    def _team_notes(self, job: CellJob) -> "TeamNotes | None":
        """Only live trials get a team's notes: a script must play the same every time."""
        name, team = job.cell.agent, job.cell.spec.team
        if not team or not team.persist or job.scripted:
            return None
        from flipwatch.engine.trial.notes import TeamNotes

        with self._lock:
            if name not in self._notes:
                read_only = not self._options.writes_history
                self._notes[name] = TeamNotes(
                    self.suite.root, name, team.persist, read_only=read_only
                )
            return self._notes[name]


def _answers(suite: Suite) -> list[Path]:
    """Graders and their answers may live anywhere in the repository, and no agent may read them."""
    cases = [
        each.for_cli(cli) for each in suite.cases.values() for cli in [None, *each.case.per_cli]
    ]
    paths = {path for case in cases for path in grader_files(suite.root, case)}
    gates = [parse_grader(entry) for spec in suite.agents.values() for entry in gates_of(spec)]
    paths.update(path for gate in gates for path in gate.source_files())
    # Earlier runs quote them, and outside a git repository nothing else would hide those.
    runs = [*suite.root.glob("*/trials.jsonl"), *suite.root.glob("*/*/trials.jsonl")]
    folders = [path.parent for path in runs if path.with_name("run.json").exists()]
    return [*(suite.root / path for path in sorted(paths)), *folders]
