"""A skill, the evals chosen for a run, and the cases that they become."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from flipwatch.engine.select import family, matches
from flipwatch.engine.skill import staging
from flipwatch.engine.skill.target import ToRun
from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.model.grade import GraderEntry
from flipwatch.model.skills import EvalSettings, SkillSpec
from flipwatch.suite import Suite, SuiteCase
from flipwatch.suite.evals import Eval, EvalsFile, read_evals
from flipwatch.suite.skills import files_of, folder_of, hiding_places, lasting_id
from flipwatch.suite.skills_cases import (
    OLD,
    WITH,
    WITHOUT,
    SkillVersion,
    case_of,
    inline_files,
    settings_for,
    source,
)
from flipwatch.suite.skills_folder import Skill
from flipwatch.suite.triggers import trigger_grader

TRIGGER_SECONDS = 30


@dataclass(frozen=True)
class SkillEval:
    file: EvalsFile
    eval: Eval
    case_id: str
    settings: EvalSettings

    @property
    def graders(self) -> list[GraderEntry]:
        return [check.entry for check in self.eval.all_checks] + self.settings.graders

    @property
    def is_query(self) -> bool:
        """It asks only whether the skill is loaded."""
        return not self.graders and self.eval.should_trigger is not None


@dataclass(frozen=True)
class SkillEvals:
    skill: Skill
    spec: SkillSpec
    """The skill's entry in flipwatch.yaml, or an empty one."""
    answers: list[Path]
    """Files and folders that no agent may see."""
    items: list[SkillEval]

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
        items: dict[str, SkillEval] = {}
        for file in (read_evals(path, _shown(path)) for path in paths):
            for each in skill.own_evals(file):
                name = lasting_id(each)
                settings = settings_for(spec, *([str(each.id)] if name == each.slug else []), name)
                if name in items:
                    twice = f"`{name}` is there twice; give it another `id`"
                    raise UsageError(file.document.problem(each.at, twice))
                items[name] = SkillEval(file, each, f"skill/{skill.name}/{name}", settings)
        return cls(skill, spec, [*own, *paths], _chosen(list(items.values()), only))

    def stage(self, folder: Path, against: str | None) -> None:
        """Raises UsageError with every input that is at fault."""
        boundary = staging.boundary_of(self.skill)
        inputs = {}
        for item in self.items:
            if (item.graders or item.is_query) and not item.settings.skip:
                inline_files(item.file, item.eval)
                inputs[item.case_id] = self.skill.inputs(item.file, item.eval, boundary)
        if problems := [fault for item in self.items for fault in item.file.document.problems]:
            raise UsageError(*dict.fromkeys(problems))
        staging.copy_skill(self.skill, self.answers, boundary, folder / WITH)
        if against:
            staging.copy_older(self.skill, against, self.answers, folder / OLD)
        for case_id, paths in inputs.items():
            staging.copy(boundary, paths, folder / staging.INPUTS / case_id.rpartition("/")[2])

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
            graders, update = item.graders, {"agents": [family(column), column], "expected": None}
            if item.is_query:
                graders = [trigger_grader(self.skill.name, bool(item.eval.should_trigger))]
            inputs = staged(staging.INPUTS, item.case_id.rpartition("/")[2])
            case = case_of(
                item.eval,
                _with_timeout(item),
                graders=graders,
                files=inline_files(item.file, item.eval),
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


def _with_timeout(item: SkillEval) -> EvalSettings:
    """Whether a skill is loaded shows early, so a query need not be seen through."""
    if not item.is_query or "timeout" in item.settings.model_fields_set:
        return item.settings
    return item.settings.model_copy(update={"timeout": TRIGGER_SECONDS})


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
