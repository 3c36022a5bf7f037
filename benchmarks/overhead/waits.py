"""What a person waits for: a first audit from the install on, and a pull request's check."""

import json
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import yaml

from benchmarks.overhead.meter import REAPER, Bench, Cost, Row, measure, require
from scripts.example_setup import SETUP, unpack
from tests.support.act import ACTION, OFFLINE_PIP, Hosted, copy_sources
from tests.support.gitea import Gitea
from tests.support.project import Project

Phases = dict[str, Cost]
Install = Callable[[Project, Path], tuple[Phases, Path]]

_METERED = [sys.executable, "-I", "-S", str(REAPER)]
_FOR_INSTALLS = re.compile(r"(pip|uv|npm_config|ssl_cert)_.*|.*_(proxy|ca_certs|ca_bundle)", re.I)
_CLI, _WHOLE = "install of the CLI", "**the whole**"


def by_phase(bench: Bench) -> Iterator[Row]:
    with closing(Gitea()) as gitea:
        rounds = [_round(bench, f"round-{number}", gitea) for number in range(bench.repeats)]
    for wait, phases in rounds[0].items():
        for phase in phases:
            cpu, wall, _ = map(median, zip(*(each[wait][phase] for each in rounds), strict=True))
            yield Row(f"{wait}: {phase}", f"{wall:.1f} s, and {cpu:.1f} s of CPU")


def _round(bench: Bench, name: str, gitea: Gitea) -> dict[str, Phases]:
    newcomer, other, team = (_example(bench, f"{name}-{who}") for who in ("pip", "uv", "team"))
    audits = {
        "A first audit, with pip": _first_audit(newcomer, _with_pip),
        "A first audit, with uv": _first_audit(other, _with_uv),
    }

    hosted = Hosted(team, gitea.repository(private=True), _metered_action(team))
    # The baselines are recorded on the newcomer's release, so that the runner's cache stays empty.
    elsewhere = {"FLIPWATCH_CACHE": newcomer.env["FLIPWATCH_CACHE"], "WAITS_COSTS": ""}
    team.flipwatch("init", "--action-ref", ACTION, env=elsewhere)
    team.run("--require-isolation", env=elsewhere)
    team.flipwatch("accept", env=elsewhere)
    hosted.edit("flipwatch-pr", "args: --probes", "args: --probes --require-isolation")
    hosted.push()
    team.write("CLAUDE.md", f"{team.read('CLAUDE.md')}\nKeep each change small.\n")
    hosted.push("change")
    pull = hosted.repo.open_pull("change")["number"]
    return audits | {
        "A pull request, cold": _check(hosted, pull),
        "A pull request, warm": _check(hosted, pull),
    }


def _example(bench: Bench, name: str) -> Project:
    """The example setup, on a machine with empty caches and this one's registries."""
    project = bench.project(name)
    unpack(SETUP["files"], project.root, keep=".git")
    project.commit()
    (project.tmp / "costs").mkdir()
    # An agent's environment lacks the variable, so only flipwatch's own calls are metered.
    npm, meter = shlex.quote(shutil.which("npm")), shlex.join(_METERED)
    (stand_in := project.tmp / "bin/npm").parent.mkdir()
    stand_in.write_text(
        f'#!/bin/sh\n[ "$WAITS_COSTS" ] || exec {npm} "$@"\n'
        f'exec {meter} "$WAITS_COSTS/npm-$$" {npm} "$@"\n'
    )
    stand_in.chmod(0o755)
    project.env |= _registries() | {
        "FLIPWATCH_CACHE": str(project.tmp / "cache"),
        "PATH": f"{stand_in.parent}:{project.env['PATH']}",
        "WAITS_COSTS": str(project.tmp / "costs"),
    }
    return project


def _registries() -> dict[str, str]:
    """Where pip and npm get packages here, which a fresh home would hide."""
    files = {"PIP_CONFIG_FILE": ".config/pip/pip.conf", "npm_config_userconfig": ".npmrc"}
    own = {name: str(Path.home() / path) for name, path in files.items()}
    return own | {name: it for name, it in os.environ.items() if _FOR_INSTALLS.fullmatch(name)}


def _with_pip(project: Project, source: Path) -> tuple[Phases, Path]:
    venv = project.tmp / "venv"
    made, _ = measure(project, sys.executable, "-m", "venv", venv)
    installed, _ = measure(project, venv / "bin/pip", "install", source)
    return {"`python -m venv`": made, "`pip install`": installed}, venv / "bin"


def _with_uv(project: Project, source: Path) -> tuple[Phases, Path]:
    project.env["UV_TOOL_BIN_DIR"] = str(programs := project.tmp / "programs")
    uv = Path(sys.executable).with_name("uv")
    installed, _ = measure(project, uv, "tool", "install", "--python", sys.executable, source)
    return {"`uv tool install`": installed}, programs


def _first_audit(project: Project, install: Install) -> Phases:
    phases, programs = install(project, copy_sources(project.tmp / "source"))
    project.config(agents={}, isolation="bwrap")
    audited, said = measure(project, programs / "flipwatch", "audit", "--json")
    _require_facts(said)
    cli = _taken(project, "npm-*")
    phases |= {_CLI: cli, "the audit": _less(audited, cli)}
    return phases | {_WHOLE: _total(phases.values())}


def _metered_action(project: Project) -> Path:
    """The action, with each step's shell under the meter."""
    file = copy_sources(project.tmp / "action") / "action.yml"
    action = yaml.safe_load(file.read_text())
    for step in action["runs"]["steps"]:
        figures = project.tmp / "costs" / step.get("id", "publish")
        step["shell"] = f"{shlex.join([*_METERED, str(figures)])} bash -eo pipefail {{0}}"
    file.write_text(yaml.safe_dump(action, sort_keys=False))
    return file.parent


def _check(hosted: Hosted, pull: int) -> Phases:
    project, began = hosted.project, time.perf_counter()
    online = {name: _registries().get(name, "") for name in OFFLINE_PIP}
    hosted.on_pull(pull, status="ok", passes=True, env=online)
    wall = time.perf_counter() - began
    _require_facts((hosted.artifacts / "flipwatch-pr/report.json").read_text())
    require(hosted.repo.comments(pull), "the pull request got no comment")
    cli = _taken(project, "npm-*")
    phases = {
        "set-up of flipwatch": _taken(project, "install"),
        "deciding what to run": _taken(project, "plan"),
        _CLI: cli,
        "audit and probes": _less(_taken(project, "run"), cli),
        "publishing": _taken(project, "publish"),
    }
    return phases | {_WHOLE: _total(phases.values())._replace(wall=wall)}


def _require_facts(text: str) -> None:
    report = json.loads(text)
    require(report["isolation"] == "bwrap", "the agent was not contained")
    require(sum(bool(cell["observed"]) for cell in report["cells"]) > 20, "little was observed")


def _taken(project: Project, pattern: str) -> Cost:
    """What the meter has written under these names since the last call."""
    files = list((project.tmp / "costs").glob(pattern))
    require(files, f"nothing was metered as `{pattern}`")
    costs = [Cost(*map(float, file.read_text().split())) for file in files]
    for file in files:
        file.unlink()
    return _total(costs)


def _total(costs: Iterable[Cost]) -> Cost:
    cpu, wall, megabytes = zip(*costs, strict=True)
    return Cost(sum(cpu), sum(wall), max(megabytes))


def _less(whole: Cost, part: Cost) -> Cost:
    return whole._replace(cpu=whole.cpu - part.cpu, wall=whole.wall - part.wall)
