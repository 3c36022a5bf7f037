"""What `flipwatch skill PATH` was pointed at."""

from dataclasses import dataclass
from pathlib import Path

from flipwatch.engine.skill.benchmark import benchmark_of
from flipwatch.engine.skill.grading import is_grading, read_object
from flipwatch.engine.skill.results import Benchmark, Metadata
from flipwatch.engine.skill.workspace import (
    holds_runs,
    iterations_in,
    read_iteration,
    read_lone_run,
)
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.skills_folder import evals_file, skill_file

BENCHMARK = "benchmark.json"


@dataclass(frozen=True)
class ToRun:
    skill: Path | None
    evals: Path | None
    """None for the skill's own."""


@dataclass(frozen=True)
class ToSummarise:
    path: Path
    """An iteration's folder, or one grading file."""

    def summary(self) -> Benchmark:
        if self.path.is_file():
            return benchmark_of(read_lone_run(self.path), Metadata())
        return benchmark_of(read_iteration(self.path), self._metadata())

    def _metadata(self) -> Metadata:
        """What the runs cannot tell is taken from the benchmark that is there."""
        stored = stored_metadata(self.path)
        kept = stored.keys() & Metadata.model_fields.keys() - {
            "evals_run",
            "runs_per_configuration",
        }
        texts = {key: value for key in kept if isinstance(value := stored[key], str)}
        name = self.path.parent.name.removesuffix("-workspace")
        return Metadata.model_validate({"skill_name": name} | texts)


def stored_metadata(iteration: Path) -> dict[str, object]:
    try:
        metadata = read_object(iteration / BENCHMARK).get("metadata")
    except UsageError:
        return {}
    return metadata if isinstance(metadata, dict) else {}


def find_target(path: Path, evals: Path | None = None) -> ToRun | ToSummarise:
    if not path.exists():
        raise UsageError(f"`{path}` does not exist; give a skill's folder, evals or workspace")
    if path.is_file() and path.name.lower() in ("skill.md", BENCHMARK):
        path = path.parent
    if path.is_file():
        return ToSummarise(path) if is_grading(path) else ToRun(_skill_near(path), evals or path)
    if skill_file(path):
        return ToRun(path, evals)
    if iterations := iterations_in(path.resolve()):
        return ToSummarise(next(filter(holds_runs, reversed(iterations)), iterations[-1]))
    if found := evals or evals_file(path):
        return ToRun(_skill_near(found), found)
    if path.resolve().name.startswith("iteration-") or holds_runs(path):
        return ToSummarise(path.resolve())
    raise UsageError(Problem("holds no SKILL.md, no evals.json and no graded runs", str(path)))


def _skill_near(file: Path) -> Path | None:
    """The folder above evals/, or the skill beside the workspace that a trigger set is kept in."""
    for folder in file.absolute().parents[:3]:
        beside = folder.parent / folder.name.removesuffix("-workspace")
        if found := next(filter(skill_file, (folder, beside)), None):
            return found
    return None
