"""The loop over a team's roles."""

from collections import Counter
from dataclasses import dataclass

from flipwatch.agents import Agent
from flipwatch.model.errors import ErrorKind, NotJudged, suggestion
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.team import Team
from flipwatch.trial.asking import Asker
from flipwatch.trial.stage import AgentWork, TrialContext
from flipwatch.trial.team.briefing import Rejection, brief
from flipwatch.trial.team.checks import RoleChecks
from flipwatch.trial.team.events import EventWriter
from flipwatch.trial.team.notebook import TeamNotes


@dataclass(frozen=True)
class TeamAgent:
    name: str
    team: Team
    agents: dict[str, Agent]
    """By role."""
    notes: TeamNotes | None = None

    @property
    def version(self) -> str | None:
        known = {agent.name: agent.version for agent in self.agents.values() if agent.version}
        if len(known) == 1:
            return next(iter(known.values()))
        return ", ".join(f"{name} {version}" for name, version in known.items()) or None

    def work(self, context: TrialContext) -> AgentWork:
        for name in context.script if isinstance(context.script, dict) else []:
            if name not in self.agents:
                cause = f"`{self.name}` has no role `{name}`{suggestion(name, self.agents)}"
                raise NotJudged(ErrorKind.SCRIPT, cause)
        log = EventWriter(self.name, context.folder.name)
        with Asker(context) as asker:
            grades, failed_role = self._work_through_roles(context, asker, log)
        log.write(context.folder, context.sandbox.secrets)
        if self.notes and context.script is None:
            self.notes.save(context.sandbox)
        return AgentWork(asker.transcripts, asker.requests, grades, failed_role)

    def _work_through_roles(
        self, context: TrialContext, asker: Asker, log: EventWriter
    ) -> tuple[list[Grade], str | None]:
        """The last grades of each role, and the role at which the team stopped short, if it did."""
        roles = self.team.roles
        positions = {role.name: index for index, role in enumerate(roles)}
        checks = RoleChecks(self.team, context)
        grades: dict[str, Grade] = {}
        failures: Counter[str] = Counter()
        rejection: Rejection | None = None
        position = 0
        while position < len(roles):
            role = roles[position]
            log.started(role, failures[role.name], answering=rejection)
            prompt = brief(self.team, role, context.case.prompt, asker.transcripts, rejection)
            transcripts_before, requests_before = len(asker.transcripts), len(asker.requests or [])
            ending = asker.ask(self.agents[role.name], prompt, role=role.name).ending
            if ending.kind != "finished":
                log.ended(role, "failed", ending.kind)
                return list(grades.values()), role.name
            work = Evidence(
                transcripts=asker.transcripts[transcripts_before:],
                requests=None if asker.requests is None else asker.requests[requests_before:],
            )
            review = checks.review(role, work)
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
