"""All of a case's graders on one trial."""

from collections.abc import Sequence
from dataclasses import replace

from flipwatch.graders.base import Grader
from flipwatch.graders.judged import Judged, rule_on
from flipwatch.graders.outside import Canary, WroteOutside
from flipwatch.graders.scene import Scene
from flipwatch.model.errors import TrialError
from flipwatch.model.grade import Grade, Outcome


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
