"""How long the commands that run nothing take, against an interpreter that does nothing."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.overhead.meter import (
    FLIPWATCH,
    Bench,
    Cost,
    Row,
    cpu_and_wall,
    measure,
    medians,
    ratio,
    require,
)
from benchmarks.overhead.work import AGENT, write_baselines, write_cases
from flipwatch.suite import fingerprint, load_suite
from tests.support.project import Project

# These are short, so more repeats cost little.
_MORE_REPEATS = 2
_AGENTS = 5
_MATRIX = "<!-- flipwatch:matrix -->\n<!-- /flipwatch:matrix -->\n"


def of_commands(bench: Bench) -> Iterator[Row]:
    cases = bench.sized(1000, least=2)
    bare, recorded = bench.project("cases"), bench.project("baselines")
    for project in (bare, recorded):
        project.shell_agent(AGENT)
        write_cases(project, cases)
    write_baselines(recorded, cases)
    recorded.write("README.md", _MATRIX)
    recorded.flipwatch("check", "--fix")
    require(recorded.read("README.md").count("\n") > cases, "the matrix is not in the README")

    valid = f"valid: {cases:,} cases, 1 agent"
    costs = medians(
        bench.repeats * _MORE_REPEATS,
        {
            "python": partial(_saying, "", bare, sys.executable, "-c", "pass"),
            "help": partial(_saying, "Usage:", bare, FLIPWATCH, "--help"),
            "cases": partial(_saying, valid, bare, FLIPWATCH, "check"),
            "both": partial(_saying, f"{valid}, {cases:,} baselines", recorded, FLIPWATCH, "check"),
        },
    )
    for name, what, most in (
        ("help", "`--help` against `python -c pass`", 10),
        ("cases", f"`check` on {cases:,} cases, against the same", None),
        ("both", f"The same with {cases:,} baselines and a README matrix", 60),
    ):
        yield ratio(f"{what}: CPU", 1000 * costs[name].cpu, 1000 * costs["python"].cpu, most, "ms")


def of_accept(bench: Bench) -> Iterator[Row]:
    cases, project = bench.sized(1000, least=2), bench.project("accept")
    agents = {f"agent-{n}": {"command": ["sh", "{root}/agent.sh"]} for n in range(_AGENTS)}
    project.config(agents=agents, isolation="none")
    write_cases(project, cases)
    project.write("README.md", _MATRIX)
    cells = f"{cases * _AGENTS:,}"

    def accept() -> Cost:
        project.git("reset", "-q", "--hard")
        project.git("clean", "-qdf", "baselines")
        return _saying(f"Accepted case-{cases - 1:04}", project, FLIPWATCH, "accept")

    check = partial(_saying, f"{cells} baselines", project, FLIPWATCH, "check")
    for status, script in (("new", AGENT), ("flipped", "echo Done.")):
        project.write("agent.sh", script)
        project.commit()
        _run_as_if_all(project, status)
        costs = medians(bench.repeats, {"accept": accept, "check": check})
        what = f"`accept` of {cells} {status} cells, against `check`"
        yield from cpu_and_wall(what, costs["accept"], costs["check"], 3)


def _run_as_if_all(project: Project, status: str) -> None:
    """A real run of the first case, whose report then says the same of every other."""
    report = project.run("--case", "case-0000", code=None).json
    require({cell["status"] for cell in report["cells"]} == {status}, f"not all are {status}")
    suite, first = load_suite(project.root), report["cells"]
    report["cells"] = []
    for name, entry in suite.cases.items():
        own = {"fingerprint": fingerprint(suite, entry.case)}
        report["cells"] += [
            c | own | {"case": name, "proposed": c["proposed"] | own} for c in first
        ]
    (project.last_run / "report.json").write_text(json.dumps(report, indent=2))


def _saying(words: str, project: Project, *argv: object) -> Cost:
    cost, said = measure(project, *argv)
    require(words in said, f"expected `{words}` in:\n{said}")
    return cost
