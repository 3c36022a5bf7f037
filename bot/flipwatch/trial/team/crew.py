"""The loop over a team's roles."""

from collections import Counter
from dataclasses import dataclass

from flipwatch.agents import Agent
from flipwatch.model.errors import ErrorKind, NotJudged, suggestion
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.team import Team
from flipwatch.trial.asking import Asker
from flipwatch.trial.stage import Performance, Stage
from flipwatch.trial.team.briefing import Rejection, brief
from flipwatch.trial.team.checks import Inspector
from flipwatch.trial.team.events import EventLog
from flipwatch.trial.team.notebook import Notebook


@dataclass(frozen=True)
class Crew:
    name: str
    team: Team
    agents: dict[str, Agent]
    """By role."""
    notebook: Notebook | None = None

    @property
    def version(self) -> str | None:
        known = {agent.name: agent.version for agent in self.agents.values() if agent.version}
        if len(known) == 1:
            return next(iter(known.values()))
        return ", ".join(f"{name} {version}" for name, version in known.items()) or None

    def perform(self, stage: Stage) -> Performance:
        for name in stage.script if isinstance(stage.script, dict) else []:
            if name not in self.agents:
                cause = f"`{self.name}` has no role `{name}`{suggestion(name, self.agents)}"
                raise NotJudged(ErrorKind.SCRIPT, cause)
        log = EventLog(self.name, stage.folder.name)
        with Asker(stage) as asker:
            grades, failed_role = self._work_through_roles(stage, asker, log)
        log.write(stage.folder, stage.sandbox.secrets)
        if self.notebook and stage.script is None:
            self.notebook.save(stage.sandbox)
        return Performance(asker.transcripts, asker.requests, grades, failed_role)

    def _work_through_roles(
        self, stage: Stage, asker: Asker, log: EventLog
    ) -> tuple[list[Grade], str | None]:
        """The last grades of each role, and the role at which the team stopped short, if it did."""
        roles = self.team.roles
        positions = {role.name: index for index, role in enumerate(roles)}
        inspector = Inspector(self.team, stage)
        grades: dict[str, Grade] = {}
        failures: Counter[str] = Counter()
        rejection: Rejection | None = None
        position = 0
        while position < len(roles):
            role = roles[position]
            log.started(role, failures[role.name], answering=rejection)
            prompt = brief(self.team, role, stage.case.prompt, asker.transcripts, rejection)
            transcripts_before, requests_before = len(asker.transcripts), len(asker.requests or [])
            ending = asker.ask(self.agents[role.name], prompt, role=role.name).ending
            if ending.kind != "finished":
                log.ended(role, "failed", ending.kind)
                return list(grades.values()), role.name
            work = Evidence(
                transcripts=asker.transcripts[transcripts_before:],
                requests=None if asker.requests is None else asker.requests[requests_before:],
            )
            review = inspector.review(role, work)
            log.reviewed(role, review, failures[role.name])
            grades |= {grade.grader: grade for grade in review.grades}
            if review.passed:
                position, rejection = position + 1, None
                continue
            failures[role.name] += 1
            if review.final or failures[role.name] > role.retries:
                return list(grades.values()), role.name
            rejection = Rejection(role.name, review.reasons, work.final_text)
            # A false claim is the role's own to mend, wherever its gate would send the work.
            position = position if review.unverified else positions[role.on_fail or role.name]
        return list(grades.values()), None
