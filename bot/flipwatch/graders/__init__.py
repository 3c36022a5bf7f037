"""Evidence in, grades out."""

from flipwatch.graders.base import Finding, Grader
from flipwatch.graders.channels import judge_unavailable
from flipwatch.graders.grading import first_error, grade_all, outcome_of
from flipwatch.graders.judge import Judge, make_judge
from flipwatch.graders.parsing import graders_schema, parse_grader
from flipwatch.graders.scene import Scene, stream_path
from flipwatch.graders.table import GRADERS, register_grader

__all__ = [
    "GRADERS",
    "Finding",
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
