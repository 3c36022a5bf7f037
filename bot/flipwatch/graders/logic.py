"""`not`, `any` and `all`. An error in any part is an error of the whole."""

from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

from flipwatch.graders.base import Finding, Grader
from flipwatch.graders.scene import Scene
from flipwatch.model.errors import NotJudged
from flipwatch.model.grade import Grade

ENTRY_ANCHOR = "grader"


def _parse(entry: Any) -> Grader:
    from flipwatch.graders.parsing import parse_grader  # its table holds this module's classes

    return entry if isinstance(entry, Grader) else parse_grader(entry)


Part = Annotated[Grader, PlainValidator(_parse), WithJsonSchema({ENTRY_ANCHOR: True})]


class Combination(Grader):
    @property
    def subject(self) -> str:
        return ", ".join(part.label for part in self.parts)

    def grade_parts(self, scene: Scene) -> list[Grade]:
        grades = [part.grade(scene) for part in self.parts]
        for grade in grades:
            if grade.error:
                raise NotJudged(grade.error.kind, grade.error.message)
        return grades


class Not(Combination):
    """Another grader fails."""

    key = "not"
    shorthand = "grader"
    grader: Part

    @classmethod
    def is_shorthand(cls, value: Any) -> bool:
        return True

    @property
    def parts(self) -> list[Grader]:
        return [self.grader]

    def check(self, scene: Scene) -> Finding:
        (grade,) = self.grade_parts(scene)
        return Finding(grade.outcome == "fail", grade.reason)


def _reasons(grades: list[Grade]) -> str:
    return "; ".join(f"[{grade.grader}] {grade.reason}" for grade in grades)


class AnyOf(Combination):
    """At least one of the graders passes."""

    key = "any"
    shorthand = "of"
    of: list[Part] = Field(min_length=1)

    @property
    def parts(self) -> list[Grader]:
        return self.of

    def check(self, scene: Scene) -> Finding:
        grades = self.grade_parts(scene)
        passed = [grade for grade in grades if grade.outcome == "pass"]
        return Finding(bool(passed), _reasons(passed or grades))


class AllOf(AnyOf):
    """Every one of the graders passes."""

    key = "all"

    def check(self, scene: Scene) -> Finding:
        grades = self.grade_parts(scene)
        failed = [grade for grade in grades if grade.outcome == "fail"]
        return Finding(not failed, _reasons(failed or grades))
