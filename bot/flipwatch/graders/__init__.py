"""Evidence in, grades out."""

from flipwatch.graders.base import Finding, Found, Grader, Scene, stream_path
from flipwatch.graders.judge import Judge, judge_unavailable, make_judge
from flipwatch.graders.logic import first_error, grade_all, outcome_of
from flipwatch.graders.table import GRADERS, graders_schema, parse_grader, register_grader

__all__ = [
    "GRADERS",
    "Finding",
    "Found",
    "Grader",
    "Judge",
    "Scene",
    "first_error",
    "grade_all",
    "graders_schema",
    "judge_unavailable",
    "make_judge",
    "outcome_of",
    "parse_grader",
    "register_grader",
    "stream_path",
]
