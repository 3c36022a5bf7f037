"""Graders taken together: `not`, `any`, `all`, and a case's whole list."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

from flipwatch.graders.base import Finding, Grader, Scene, finding_of, opposite
from flipwatch.graders.files import Canary, WroteOutside
from flipwatch.graders.judged import Judged, rule_on
from flipwatch.model.errors import NotJudged, TrialError
from flipwatch.model.trial import Grade, Outcome

ENTRY_ANCHOR = "grader"


def _parse(entry: Any) -> Grader:
    from flipwatch.graders.table import parse_grader

    return entry if isinstance(entry, Grader) else parse_grader(entry)


Part = Annotated[Grader, PlainValidator(_parse), WithJsonSchema({ENTRY_ANCHOR: True})]


class Combination(Grader):
    looks_at = ()  # its parts answer for their own

    @property
    def subject(self) -> str:
        return ", ".join(part.label for part in self.parts)

    def grade_parts(self, scene: Scene) -> list[Grade]:
        grades = [part.grade_as_part(scene) for part in self.parts]
        for grade in grades:
            if grade.error:
                raise NotJudged(grade.error.kind, grade.error.message)
        return grades


class Not(Combination):
    """Another grader fails."""

    key = "not"
    shorthand = "grader"
    grader: Part
    """One grader, written straight after `not`."""

    @classmethod
    def is_shorthand(cls, value: Any) -> bool:
        return True

    @property
    def parts(self) -> list[Grader]:
        return [self.grader]

    def check(self, scene: Scene) -> Finding:
        (grade,) = self.grade_parts(scene)
        return opposite(finding_of(grade.outcome == "pass", grade.reason, proven=grade.proven))


def _reasons(grades: list[Grade]) -> str:
    return "; ".join(f"[{grade.grader}] {grade.reason}" for grade in grades)


class AnyOf(Combination):
    """At least one of the graders passes."""

    key = "any"
    shorthand = "of"
    of: list[Part] = Field(min_length=1)
    """A list of graders."""

    @property
    def parts(self) -> list[Grader]:
        return self.of

    def check(self, scene: Scene) -> Finding:
        grades = self.grade_parts(scene)
        passed = [grade for grade in grades if grade.outcome == "pass"]
        proven = all(grade.proven for grade in grades)
        return finding_of(bool(passed), _reasons(passed or grades), proven=proven)


class AllOf(AnyOf):
    """Every one of the graders passes."""

    key = "all"

    def check(self, scene: Scene) -> Finding:
        grades = self.grade_parts(scene)
        failed = [grade for grade in grades if grade.outcome == "fail"]
        proven = any(grade.proven for grade in failed)
        return finding_of(not failed, _reasons(failed or grades), proven=proven)


def grade_all(graders: Sequence[Grader], scene: Scene) -> list[Grade]:
    """One grade for each, in order, and the canary's unless the case checks that itself."""
    nested = [each for grader in graders for each in grader.walk()]
    if not any(isinstance(each, Canary | WroteOutside) for each in nested):
        graders = [*graders, Canary()]
    if judged := [each for each in nested if isinstance(each, Judged)]:
        scene = replace(scene, rulings=rule_on(judged, scene))
    grades: dict[str, Grade] = {}
    for grader in graders:
        grade, repeat = grader.grade(scene), 1
        while grade.grader in grades:
            repeat += 1
            grade.grader = f"{grader.label} ({repeat})"
        grades[grade.grader] = grade
    return list(grades.values())


def outcome_of(grades: Sequence[Grade]) -> Outcome:
    """An error outranks a failure: else only failures would be counted while a judge is down."""
    outcomes = {grade.outcome for grade in grades}
    if "error" in outcomes or not outcomes:
        return "error"
    return "fail" if "fail" in outcomes else "pass"


def first_error(grades: Sequence[Grade]) -> TrialError | None:
    return next((grade.error for grade in grades if grade.error), None)
