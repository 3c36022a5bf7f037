"""All that trials need for the length of a run: sandboxes, installed agents and the judge."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from flipwatch.agents.agent import Agent
from flipwatch.agents.install import Releases
from flipwatch.agents.prepare import prepare
from flipwatch.engine.job import CellJob, Observer
from flipwatch.engine.plan import gates_of
from flipwatch.engine.trial.agent import SingleAgent, TrialAgent
from flipwatch.engine.trial.runner import TrialRunner, TrialSpec
from flipwatch.graders import Judge, make_judge, parse_grader
from flipwatch.model.agent import AgentSettings, AgentSpec
from flipwatch.model.errors import Cancelled, NotJudged
from flipwatch.model.report import RunOptions
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Sandboxes, Secrets, Stop
from flipwatch.suite import Suite, overlay
from flipwatch.suite.suite import grader_files

if TYPE_CHECKING:
    from flipwatch.engine.trial.notes import TeamNotes


class Runner:
    def __init__(
        self,
        suite: Suite,
        run_folder: Path,
        stop: Stop,
        *,
        options: RunOptions | None = None,
        observer: Observer | None = None,
        releases: Releases | None = None,
        hidden: Sequence[Path] = (),
    ) -> None:
        self.suite = suite
        self.stop = stop
        self._options = options = options or RunOptions()
        self.secrets = Secrets([])
        self._observer = observer or Observer()
        self.releases = releases or Releases(
            cap_gb=suite.config.cache_gb,
            stop=stop,
            on_install=lambda name, version: self._observer.notice(f"Installing {name} {version}"),
        )
        self._resources = ExitStack()
        self.sandboxes = self._resources.enter_context(
            Sandboxes(
                suite.root,
                isolation="bwrap" if options.require_isolation else suite.config.isolation,
                keep=options.keep,
                stop=stop,
                secrets=self.secrets,
                hidden=[run_folder, *hidden, *suite.hidden, *_answers(suite)],
            )
        )
        self._runner = TrialRunner(
            suite.root,
            run_folder,
            self.sandboxes,
            self.secrets,
            stop,
            options.keep,
            suite.config.retries,
        )
        self._lock = threading.RLock()
        self._agents: dict[tuple[str, str], Agent | NotJudged] = {}
        self._arms: dict[tuple[CellJob, str], tuple[TrialSpec, TrialAgent]] = {}
        self._judge: Judge | None = None
        self._notes: dict[str, TeamNotes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def ready(self, jobs: list[CellJob]) -> None:
        """Install what the jobs need and learn its version. One that cannot be had blocks them."""
        for job in jobs:
            if job.skipped or job.blocked:
                continue
            if self.stop.is_set():
                return
            try:
                job.cell.version = self._trial_agent(job, None).version
            except NotJudged as reason:
                # Ctrl-C reaches npm too, and its failure is then no finding.
                job.blocked = None if self.stop.is_set() else reason.error
            except Cancelled:
                return

    def run_trial(
        self, job: CellJob, key: TrialKey, on_rate_limit: Callable[[], None] = lambda: None
    ) -> Trial:
        try:
            experiment, agent = self._arm(job, key.variant)
        except NotJudged as reason:
            return Trial.of(key, outcome="error", error=reason.error)
        return self._runner.run(key, experiment, agent, on_rate_limit)

    def regrade(self, job: CellJob, trial: Trial) -> Trial:
        return self._runner.regrade(trial, self._experiment(job, trial.variant))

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
                self._judge = make_judge(
                    spec, agent=agent, sandboxes=self.sandboxes, secrets=self.secrets
                )
            return self._judge

    def _arm(self, job: CellJob, variant: str) -> tuple[TrialSpec, TrialAgent]:
        with self._lock:
            if (job, variant) not in self._arms:
                settings = job.cell.case.variants[variant].agent if variant else None
                self._arms[job, variant] = (
                    self._experiment(job, variant),
                    self._trial_agent(job, settings),
                )
            return self._arms[job, variant]

    def _experiment(self, job: CellJob, variant: str) -> TrialSpec:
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

    def _trial_agent(self, job: CellJob, settings: AgentSettings | None) -> TrialAgent:
        name, spec, variant = job.cell.agent, job.cell.spec, settings or AgentSettings()
        if not spec.team:
            return SingleAgent(self.agent(name, spec).with_settings(variant))
        from flipwatch.engine.trial.team import TeamAgent

        agents = {}
        for role in spec.team.roles:
            member = role.agent or spec.team.agent or ""
            own = AgentSettings(model=role.model or spec.model, env=spec.env, args=spec.args)
            agent = self.agent(member, self.suite.agent(member))
            agents[role.name] = agent.with_settings(own).with_settings(variant)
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
