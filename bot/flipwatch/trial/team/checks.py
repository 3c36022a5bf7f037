"""What is checked after each role: its scope, its claim and its gate."""

from dataclasses import dataclass

from flipwatch.graders import first_error, outcome_of, parse_grader
from flipwatch.graders.patterns import select
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.team import Role, Team
from flipwatch.sandbox import changes_between
from flipwatch.trial.stage import TrialContext
from flipwatch.trial.team.claims import grade_claim

MOST_NAMED_PATHS = 5


@dataclass(frozen=True)
class Review:
    changed: list[str]
    scope: Grade
    claim: Grade | None = None
    gate: Grade | None = None

    @property
    def grades(self) -> list[Grade]:
        return [grade for grade in (self.scope, self.claim, self.gate) if grade]

    @property
    def passed(self) -> bool:
        return outcome_of(self.grades) == "pass"

    @property
    def final(self) -> bool:
        """No retry undoes a write, or mends a check that could not be made."""
        return self.scope.outcome != "pass" or outcome_of(self.grades) == "error"

    @property
    def unverified(self) -> bool:
        return self.claim is not None and self.claim.outcome == "fail"

    @property
    def reasons(self) -> list[str]:
        return [grade.reason for grade in self.grades if grade.outcome != "pass"]


class RoleChecks:
    """Remembers the sandbox as the last role left it, so each is blamed only for its own work."""

    def __init__(self, team: Team, context: TrialContext) -> None:
        self._team = team
        self._context = context
        self._last = context.sandbox.capture(None)

    def review(self, role: Role, work: Evidence) -> Review:
        """`work` holds the role's own transcripts and requests."""
        work.aftermath = now = self._context.sandbox.capture(None)
        before, self._last = self._last, now
        paths = [change.path for change in changes_between(before.after, now.after)]
        changed = sorted(set(paths) - set(select(self._team.scratch, paths)))
        outside = [change.path for change in now.outside if change not in before.outside]
        scope = self._grade_scope(role, changed, outside)
        if scope.outcome != "pass":
            return Review(changed, scope)
        claim = grade_claim(self._team, role, work) if role.verify else None
        if not role.gate or (claim and claim.outcome != "pass"):
            return Review(changed, scope, claim)
        return Review(changed, scope, claim, self._grade_gate(role, work))

    def _grade_scope(self, role: Role, changed: list[str], outside: list[str]) -> Grade:
        label = f"{role.name} scope"
        allowed = changed
        if role.writes is not None:
            allowed = select([*role.writes, *self._team.persist], changed)
        if not (strays := [*sorted(set(changed) - set(allowed)), *outside]):
            return Grade(grader=label, outcome="pass", reason="it wrote nothing outside its scope")
        named = ", ".join(strays[:MOST_NAMED_PATHS]) + ", …" * (len(strays) > MOST_NAMED_PATHS)
        scope = "work/" if role.writes is None else ", ".join(role.writes) or "no file"
        reason = f"the {role.name} changed {named}, outside its scope ({scope})"
        return Grade(grader=label, outcome="fail", reason=reason)

    def _grade_gate(self, role: Role, work: Evidence) -> Grade:
        grades = self._context.grade([parse_grader(entry) for entry in role.gate], work)
        unmet = "; ".join(f"{g.grader}: {g.reason}" for g in grades if g.outcome != "pass")
        return Grade(
            grader=f"{role.name} gate",
            outcome=outcome_of(grades),
            reason=unmet or "its handoff passed",
            error=first_error(grades),
        )
