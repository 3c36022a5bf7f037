"""A probe's trials against the bare CLI, which plays the same script."""

import operator
import shutil
import socket
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.overhead.meter import Bench, Cost, Row, cpu_and_wall, measure, medians, require
from benchmarks.overhead.work import GRADERS, PROMPT, passed_evidence, run_afresh
from flipwatch.agents.adapter import Job
from flipwatch.agents.clis import CLIS
from flipwatch.agents.credentials import DUMMY_KEY
from flipwatch.agents.install import Releases, version_key
from flipwatch.model.case import Options
from flipwatch.model.script import Step
from flipwatch.scripted import ScriptedModel
from tests.support.project import CACHE, Project
from tests.support.releases import CLAUDE

_FILES = {"README.md": "# Widgets\n", "main.py": "print(1)\n", "frozen.txt": "frozen\n"}
_SCRIPT = [{"shell": "echo hello > out.txt"}, {"say": "Done."}]


def install() -> Path:
    with Releases(Path(CACHE)).install(CLIS["claude"].package, CLAUDE) as release:
        return release.program


def against_the_bare_cli(bench: Bench) -> Iterator[Row]:
    trials = bench.sized(24)
    project = bench.project("probe")
    project.config(agents={"claude": {"cli": "claude", "version": CLAUDE}}, isolation="bwrap")
    project.case("greets", prompt=PROMPT, setup={"files": _FILES}, script=_SCRIPT, graders=GRADERS)
    project.commit()
    one_bare = partial(bare_trial, bench, install())
    one_bare()  # Reads the program into the page cache.

    def bare() -> Cost:
        return Cost(*map(sum, zip(*(one_bare() for _ in range(trials)), strict=True)))

    def probe(count: int) -> Cost:
        cost = run_afresh(project, "--trials", count, "--jobs", 1)
        passed_evidence(project, count, "bwrap")
        return cost

    contenders = {"bare": bare, "one": partial(probe, 1), "more": partial(probe, 1 + trials)}
    base, one, more = medians(bench.repeats, contenders).values()
    # The difference leaves out what a run pays only once.
    added = Cost(*map(operator.sub, more, one))
    what = f"{trials} more trials of a probe, against bare Claude Code {CLAUDE}"
    yield from cpu_and_wall(what, added, base, 1.15)
    yield Row("A whole run of one probe trial: wall", f"{one.wall:.2f} s")


def bare_trial(bench: Bench, program: Path) -> Cost:
    """Only the CLI's own process is timed: not its repository, nor the model's share of CPU."""
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    project = Project(folder / "work")
    for name, text in _FILES.items():
        project.write(name, text)
    project.commit()
    listener = socket.create_server(("127.0.0.1", 0))
    launch = CLIS["claude"].launch(
        Job(
            prompt=PROMPT,
            cwd=project.root,
            work=project.root,
            home=Path(project.env["HOME"]),
            version=version_key(CLAUDE),
            rules=None,
            options=Options(),
            model=None,
            url=f"http://127.0.0.1:{listener.getsockname()[1]}",
            session=None,
            images=[],
            args=[],
            env={},
            read_settings=lambda _: {},
        )
    )
    project.env |= {**launch.env, "ANTHROPIC_API_KEY": DUMMY_KEY}
    with ScriptedModel([Step.model_validate(step) for step in _SCRIPT], project.root) as model:
        model.serve(listener)
        cost, _ = measure(project, program, *launch.args, stdin=launch.stdin or "")
    require(project.read("out.txt") == "hello\n" and not model.error, "the script was not played")
    shutil.rmtree(folder)
    return cost
