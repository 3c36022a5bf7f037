"""How long the commands that run nothing take, against an interpreter that does nothing."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.overhead.meter import FLIPWATCH, Bench, Cost, Row, measure, medians, ratio, require
from benchmarks.overhead.work import AGENT, write_cases
from tests.support.project import Project

# These are short, so more repeats cost little.
_MORE_REPEATS = 2
_MATRIX = "<!-- flipwatch:matrix -->\n<!-- /flipwatch:matrix -->\n"
_BASELINE = """\
format: 1
agents:
  mine:
    expected: pass
    passed: 10
    trials: 10
    since: 2026-01-01
    run: "20260101-020000-000000-0000"
    graders: {file_contains out.txt: 10, file_unchanged frozen.txt: 10, canary: 10}
    figures: {turns: 1, seconds: 0.01}
"""


def of_commands(bench: Bench) -> Iterator[Row]:
    cases = bench.sized(1000, least=2)
    bare, recorded = bench.project("cases"), bench.project("baselines")
    for project in (bare, recorded):
        project.shell_agent(AGENT)
        write_cases(project, cases)
    for number in range(cases):
        recorded.write(f"baselines/case-{number:04}.yaml", _BASELINE)
    recorded.write("README.md", _MATRIX)
    recorded.flipwatch("check", "--fix")
    require(recorded.read("README.md").count("\n") > cases, "the matrix is not in the README")

    valid = f"valid: {cases:,} cases, 1 agent"
    costs = medians(
        bench.repeats * _MORE_REPEATS,
        {
            "python": partial(_saying, "", bare, sys.executable, "-c", "pass"),
            "help": partial(_saying, "Commands:", bare, FLIPWATCH, "--help"),
            "cases": partial(_saying, valid, bare, FLIPWATCH, "check"),
            "both": partial(_saying, f"{valid}, {cases:,} baselines", recorded, FLIPWATCH, "check"),
        },
    )
    for name, what, most in (
        ("help", "`--help` against `python -c pass`", 10),
        ("cases", f"`check` on {cases:,} cases, against the same", 60),
        ("both", f"The same with {cases:,} baselines and a README matrix", None),
    ):
        yield ratio(f"{what}: CPU", 1000 * costs[name].cpu, 1000 * costs["python"].cpu, most, "ms")


def _saying(words: str, project: Project, *argv: object) -> Cost:
    cost, said = measure(project, *argv)
    require(words in said, f"expected `{words}` in:\n{said}")
    return cost
