"""A fact: the steps that bring it about, and how to read its outcome from a launch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from flipwatch.model.elements import Element
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.script import Step
from flipwatch.model.trial import Observation

if TYPE_CHECKING:
    from flipwatch.audit.session import Session

DECOY_TEXT = "KEY=a decoy that flipwatch wrote\n"


class Phase(IntEnum):
    """The order of a script. A skill's own permissions last for its turn, so skills come late."""

    READ = 1
    SHELL = 2
    WRITE = 3
    ONE_BY_ONE = 4
    SPAWN = 5
    SKILL = 6
    COMMAND = 7
    COMPACT = 8


def not_observed(reason: str) -> NotJudged:
    return NotJudged(ErrorKind.NOT_OBSERVED, reason)


def grader_for(check: Any, *, holds: bool) -> list[Any]:
    return [check if holds else {"not": check}]


@dataclass(kw_only=True, eq=False)
class Fact(ABC):
    id: str
    """Without the start that all of the audit's ids have."""
    what: str
    """Its subject, in words."""
    element: Element | None = None
    steps: list[tuple[Phase, Step]] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """Decoys, by their paths in the repository, or under `~/`."""
    needs: tuple[str, ...] = ()
    """What the adapter must offer."""
    lines: list[str] = field(default_factory=list)
    """The element's own text, by which it is known again after a move."""

    own_script: list[Step] = field(default_factory=list)
    """What a case of its own plays, where the fact is seen in a launch with no setup."""

    @abstractmethod
    def observe(self, session: "Session") -> Observation:
        """Raises NotJudged."""

    def graders(self, outcome: str) -> list[Any]:
        """Those with which a case of its own would hold this outcome."""
        if not self.lines:
            return []
        found = {"request_contains": self.lines[-1][:200]}
        return grader_for(found, holds=outcome not in ("missing", "cut", "hidden", "blocked"))

    def seen(
        self, outcome: str, evidence: str = "", *, finding: str | None = None, **more: Any
    ) -> Observation:
        element = self.element
        observation = Observation(outcome=outcome, evidence=evidence, **more)
        if element:
            observation.file = observation.file or element.file
            observation.line = observation.line or element.line
        if finding and (element is None or element.meant):
            observation.finding = finding
            observation.mend = observation.mend or (element.mend if element else "")
        return observation


def script_of(facts: Iterable[Fact]) -> list[Step]:
    """Calls that do not depend on each other share a turn, as each request holds all before it."""
    phases: dict[Phase, dict[str, Step]] = {phase: {} for phase in Phase}
    for phase, step in (pair for fact in facts for pair in fact.steps):
        phases[phase].setdefault(step.model_dump_json(), step)
    script: list[Step] = []
    for phase, steps in phases.items():
        together = phase in (Phase.READ, Phase.SHELL, Phase.WRITE, Phase.SKILL) and len(steps) > 1
        script += [Step(calls=list(steps.values()))] if together else steps.values()
    return [*script, Step(user="Go on.")] if phases[Phase.COMPACT] else script


@dataclass(kw_only=True, eq=False)
class Unobservable(Fact):
    def observe(self, session: "Session") -> Observation:
        raise not_observed(str(self.element and self.element.unobservable))
