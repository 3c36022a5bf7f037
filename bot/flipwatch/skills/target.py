"""What `flipwatch skill PATH` was pointed at, and the evals chosen from it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from flipwatch.model.agent import AgentSpec, family
from flipwatch.model.config import SkillSpec
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.skills.benchmark import benchmark_of
from flipwatch.skills.cases import (
    OLD,
    WITH,
    WITHOUT,
    SkillEval,
    SkillVersion,
    evals_of,
    files_of,
    folder_of,
    hiding_places,
    inline_files,
    trigger_grader,
)
from flipwatch.skills.evals import read_evals
from flipwatch.skills.folder import (
    INPUTS,
    Skill,
    boundary_of,
    copy,
    copy_older,
    copy_skill,
    evals_file,
    skill_file,
    source,
)
from flipwatch.skills.results import Benchmark, Metadata
from flipwatch.skills.workspace import (
    BENCHMARK,
    holds_runs,
    is_grading,
    iterations_in,
    read_iteration,
    read_lone_run,
    stored_metadata,
)
from flipwatch.suite import Suite, SuiteCase
from flipwatch.suite.select import matches

TRIGGER_SECONDS = 30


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


@dataclass(frozen=True)
class SkillEvals:
    skill: Skill
    spec: SkillSpec
    """The skill's entry in flipwatch.yaml, or an empty one."""
    answers: list[Path]
    """Files and folders that no agent may see."""
    items: list[SkillEval]
    warnings: list[Problem]

    @classmethod
    def of(cls, suite: Suite, target: ToRun, only: list[str]) -> Self:
        if target.skill is None:
            fix = f"run `flipwatch skill SKILL_FOLDER --evals {target.evals}`"
            raise UsageError(
                Problem(f"no SKILL.md is beside or above it; {fix}", str(target.evals))
            )
        skill = Skill.read(target.skill)
        listed = (s for s in suite.config.skills if folder_of(suite.root, s).samefile(skill.folder))
        spec = next(listed, SkillSpec(path=str(skill.folder)))
        own = files_of(suite.root, spec, skill)
        paths = [target.evals] if target.evals else own
        if not paths:
            fix = "write one, or name another file with `--evals`"
            raise UsageError(Problem(f"there is no evals/evals.json; {fix}", str(target.skill)))
        files = [read_evals(path, _shown(path)) for path in paths]
        items = evals_of(skill, skill.name, spec, files)
        if problems := [problem for file in files for problem in file.document.problems]:
            raise UsageError(*problems)
        warnings = [warning for file in files for warning in file.warnings]
        return cls(skill, spec, [*own, *paths], _chosen(items, only), warnings)

    @property
    def gradable(self) -> list[SkillEval]:
        return [item for item in self.items if item.graders or item.is_query]

    def stage(self, folder: Path, against: str | None) -> None:
        """Raises UsageError with every input that is at fault."""
        boundary = boundary_of(self.skill)
        inputs = {}
        for item in self.gradable:
            if not item.settings.skip:
                inline_files(item.file, item.eval)
                inputs[item.case_id] = self.skill.inputs(item.file, item.eval, boundary)
        if problems := [fault for item in self.items for fault in item.file.document.problems]:
            raise UsageError(*dict.fromkeys(problems))
        copy_skill(self.skill, self.answers, boundary, folder / WITH)
        if against:
            copy_older(self.skill, against, self.answers, folder / OLD)
        for case_id, paths in inputs.items():
            copy(boundary, paths, folder / INPUTS / case_id.rpartition("/")[2])

    def as_suite(self, suite: Suite, stage: Path, column: str, spec: AgentSpec) -> Suite:
        """`suite`'s agents and settings, with these evals as its only cases."""

        def staged(*names: str) -> str:
            return stage.joinpath(*names).relative_to(suite.root).as_posix()

        arms: dict[str, SkillVersion | None] = {
            WITH: SkillVersion(self.skill.name, {staged(WITH): "."})
        }
        if (stage / OLD).exists():
            old_name = Skill.read(stage / OLD).name  # the folder's, if it has none of its own
            arms[OLD] = SkillVersion(
                self.skill.name if old_name == OLD else old_name, {staged(OLD): "."}
            )
        else:
            arms[WITHOUT] = None
        cases = []
        for item in self.items:
            graders = item.graders
            update: dict[str, Any] = {"agents": [family(column), column], "expected": None}
            if item.is_query and "timeout" not in item.settings.model_fields_set:
                update["timeout"] = TRIGGER_SECONDS
            if item.is_query:
                graders = [trigger_grader(self.skill.name, bool(item.eval.should_trigger))]
            inputs = staged(INPUTS, item.case_id.rpartition("/")[2])
            case = item.case(
                graders=graders,
                inputs=[source(inputs, ".")] if (suite.root / inputs).exists() else [],
                arms={WITH: arms[WITH]} if item.is_query else arms,
                clis=[spec.cli],
            )
            if graders:
                cases.append(SuiteCase(item.case_id, case.model_copy(update=update)))
        private = hiding_places(suite.root, self.skill, self.skill.parts(self.answers))
        private += [self.skill.workspace, *(each.resolve() for each in self.answers)]
        hidden = (*suite.hidden, *(each for each in private if not suite.root.is_relative_to(each)))
        return replace(suite, cases={}, baselines={}, hidden=hidden).with_cases(cases)


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _chosen(items: list[SkillEval], only: list[str]) -> list[SkillEval]:
    def names(item: SkillEval) -> list[str]:
        return [str(item.eval.id), item.eval.name, item.case_id]

    def fits(item: SkillEval, patterns: list[str]) -> bool:
        return any(matches(name, patterns) for name in names(item))

    for pattern in only:
        if not any(fits(item, [pattern]) for item in items):
            ids = [str(item.eval.id) for item in items]
            raise UsageError(f"no eval matches `{pattern}`{suggestion(pattern, ids)}")
    return [item for item in items if not only or fits(item, only)]
