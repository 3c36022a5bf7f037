"""An audit of a large setup against the bare CLI, and of a large repository against a small one."""

import json
import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.overhead import probe
from benchmarks.overhead.meter import (
    FLIPWATCH,
    Bench,
    Cost,
    Row,
    cpu_and_wall,
    judged,
    measure,
    medians,
    ratio,
    require,
)
from tests.support.project import Project
from tests.support.releases import CLAUDE


def _page(name: str) -> str:
    body = "".join(f"Step {n} of {name} is told in this line.\n" for n in range(20))
    return f"---\nname: {name}\ndescription: Use it for the work of {name}.\n---\n{body}"


def _setup(bench: Bench, name: str, files: int) -> Project:
    """150 elements, in about the shares of large public setups. A hook's cost is its own."""
    project = bench.project(name)
    for folder in ("", *(f"part{n}/" for n in range(9))):
        project.write(f"{folder}CLAUDE.md", f"These words are for the folder `{folder}` alone.\n")
    for n in range(12):
        project.write(f".claude/skills/skill{n}/SKILL.md", _page(f"skill{n}"))
    for n in range(4):
        project.write(f".claude/commands/command{n}.md", _page(f"command{n}"))
        project.write(f".claude/agents/agent{n}.md", _page(f"agent{n}"))
    rules = {
        "allow": [f"Bash(tool{n} check:*)" for n in range(110)],
        "deny": [f"Bash(tool{n} destroy:*)" for n in range(10)],
    }
    project.write(".claude/settings.json", json.dumps({"permissions": rules}))
    for n in range(files):
        project.write(f"part{n % 9}/module{n % 499}/file{n}.py", f"VALUE = {n}\n")
    project.commit()
    return project


def _audit(project: Project) -> Cost:
    shutil.rmtree(project.root / ".flipwatch", ignore_errors=True)
    cost, said = measure(project, FLIPWATCH, "audit", "--agent", f"claude@{CLAUDE}", "--json")
    cells = json.loads(said)["cells"]
    require(len(cells) > 150 and all(each["observed"] for each in cells), "a fact was not observed")
    return cost


def of_a_large_setup(bench: Bench) -> Iterator[Row]:
    files = bench.sized(50_000)
    small, large = _setup(bench, "small", 50), _setup(bench, "large", files)
    contenders = {
        "bare": partial(probe.bare_trial, bench, probe.install()),
        "small": partial(_audit, small),
        "large": partial(_audit, large),
    }
    bare, few, many = medians(bench.repeats, contenders).values()
    launches = len(list(small.root.glob(".flipwatch/runs/*/evidence/audit/*/*")))
    yield judged("An audit of 150 elements: launches", str(launches), "<= 4", launches <= 4)
    yield ratio("The same against a bare two-turn run: CPU", few.cpu, bare.cpu, 15)
    yield from cpu_and_wall(f"The same among {files:,} files, against 50", many, few)
