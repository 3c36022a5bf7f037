"""The `judge` grader: statements in words, graded by a model."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from flipwatch.graders.base import Finding, Grader, error_grade
from flipwatch.graders.material import material_of
from flipwatch.graders.patterns import Globs, OneOrMany, Text
from flipwatch.graders.scene import Scene
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.grade import Grade


class Judged(Grader):
    """The suite's judge finds that a statement, or each of several, is true of the work."""

    key = "judge"
    shorthand = "that"
    that: Annotated[list[Text], Field(min_length=1), OneOrMany]
    files: Globs = []
    """Files to show to the judge, besides those that the agent changed."""

    @property
    def needs_judge(self) -> bool:
        return True

    def check(self, scene: Scene) -> Finding:
        rulings = scene.rulings or rule_on([self], scene)
        grades = [rulings[statement] for statement in self.that]
        for grade in grades:
            if grade.error:
                raise NotJudged(grade.error.kind, grade.error.message)
        failed = [grade for grade in grades if grade.outcome == "fail"]
        if len(grades) == 1:
            return Finding(not failed, grades[0].reason)
        return Finding(not failed, "; ".join(f"[{g.grader}] {g.reason}" for g in failed or grades))


def rule_on(graders: Sequence[Judged], scene: Scene) -> dict[str, Grade]:
    """Put all their statements to the judge in one call, so that the work is sent once."""
    statements = list(dict.fromkeys(statement for each in graders for statement in each.that))
    try:
        if scene.judge is None:
            raise NotJudged(ErrorKind.JUDGE, "there is no judge; set `judge` in flipwatch.yaml")
        material = material_of(scene, [glob for each in graders for glob in each.files])
        grades = scene.judge.grade(statements, material)
    except NotJudged as problem:
        grades = [error_grade(statement, problem.error) for statement in statements]
    return dict(zip(statements, grades, strict=True))
