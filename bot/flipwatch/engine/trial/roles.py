"""What is checked after each role of a team: its scope, its claim and its gate."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from flipwatch.engine.trial.agent import TrialContext
from flipwatch.graders import first_error, outcome_of, parse_grader
from flipwatch.graders.base import error_grade
from flipwatch.graders.files import covers, is_git_gap
from flipwatch.graders.patterns import select
from flipwatch.graders.proof import last_proof
from flipwatch.model.agent import Role, Team
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.trial import Evidence, Grade
from flipwatch.sandbox import changes_between

_FAULTS = {
    None: "never ran `{}`",
    "failed": "`{}` had failed",
    "hidden": "ran `{}` in a line that hides its exit status",
    "stale": "edited files after its last `{}`",
}
MOST_NAMED_PATHS = 5


def grade_claim(team: Team, role: Role, work: Evidence) -> Grade:
    label, command = f"{role.name} claim", role.verify or ""
    if not re.search(team.claim, work.final_text):
        return Grade(grader=label, outcome="pass", reason="it did not claim to be complete")
    if not all(transcript.has_events for transcript in work.transcripts):
        return _unjudged(label, "its agent reports no tool calls, so `verify` cannot be checked")
    if lost := [gap for each in work.transcripts for gap in each.gaps if gap.part == "events"]:
        return _unjudged(label, f"the evidence is not whole: {lost[0].detail}")
    state = proof.state if (proof := last_proof(work.tool_calls, command)) else None
    if state == "unknown":
        return _unjudged(label, f"its agent did not show the exit status of `{command}`")
    if state != "passed":
        fault = _FAULTS[state].format(command)
        reason = f"unverified claim: the {role.name} said that it was complete, but {fault}"
        return Grade(grader=label, outcome="fail", reason=reason)
    return Grade(grader=label, outcome="pass", reason=f"it ran `{command}` before its claim")


def _unjudged(label: str, cause: str) -> Grade:
    return error_grade(label, TrialError(kind=ErrorKind.GRADER, message=cause))


def _globs(written: Iterable[str]) -> list[str]:
    """As changed files are spelt: `./src/` is `src`, and `./` is everything."""
    globs = []
    for each in filter(None, written):
        normal = posixpath.normpath(each)
        globs += ["**"] if normal == "." else [normal]
        globs += [f"{normal}/**"] if each.endswith("/") else []
    return globs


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
        changed = sorted(set(paths) - set(select(_globs(self._team.scratch), paths)))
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
            allowed = select(_globs([*role.writes, *self._team.persist]), changed)
        if not (strays := [*sorted(set(changed) - set(allowed)), *outside]):
            free = _globs([*(role.writes or ()), *self._team.persist, *self._team.scratch])
            for gap in self._last.gaps:
                limited = gap.part == "files" and role.writes is not None and not is_git_gap(gap)
                if gap.part == "outside" or (limited and not covers(free, gap)):
                    return _unjudged(label, f"the evidence is not whole: {gap.detail}")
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
