"""Measuring commands, and the rows that come of it."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.support.project import Project

REAPER = Path(__file__).with_name("reaper.py")
FLIPWATCH = Path(sys.executable).with_name("flipwatch")


@dataclass(frozen=True)
class Bench:
    folder: Path
    repeats: int
    scale: float

    def sized(self, full: int, least: int = 1) -> int:
        return max(round(full * self.scale), least)

    def project(self, name: str) -> Project:
        """A folder with a home of its own, and an environment that inherits only `PATH`."""
        return Project(self.folder / name)


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    result: str = ""


def require(done: object, complaint: str) -> None:
    """A figure counts only if the work behind it was done."""
    if not done:
        raise RuntimeError(complaint)


def measure(project: Project, *argv: object, stdin: str = "") -> tuple[Cost, str]:
    """The cost and the output of a command, which must succeed."""
    figures, command = project.tmp / "cost", [str(each) for each in argv]
    done = subprocess.run(
        [sys.executable, "-I", "-S", REAPER, figures, *command],
        cwd=project.root,
        env=project.env,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=900,
    )
    said = (done.stdout + done.stderr)[-2000:]
    require(done.returncode == 0, f"`{shlex.join(command)}` exited {done.returncode}:\n{said}")
    return Cost(*map(float, figures.read_text().split())), done.stdout


def medians(repeats: int, contenders: Mapping[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """The contenders take turns, so that a busy moment does not fall on one alone."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(repeats)]
    return {name: _median([each[name] for each in rounds]) for name in contenders}


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def judged(what: str, measured: str, target: str, met: bool) -> Row:
    return Row(what, measured, target, "met" if met else "**missed**")


def ratio(what: str, value: float, base: float, most: float | None, unit: str = "s") -> Row:
    digits = 0 if unit in ("ms", "MB") else 2
    times = f"{value / base:.{2 if value / base < 5 else 1}f}"
    measured = f"{times} x ({value:,.{digits}f} against {base:,.{digits}f} {unit})"
    if most is None:
        return Row(what, measured)
    return judged(what, measured, f"<= {most} x", value / base <= most)


def cpu_and_wall(what: str, cost: Cost, base: Cost, most: float | None = None) -> list[Row]:
    return [
        ratio(f"{what}: CPU", cost.cpu, base.cpu, most),
        ratio(f"{what}: wall", cost.wall, base.wall, most),
    ]
